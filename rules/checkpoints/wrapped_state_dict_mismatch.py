from collections.abc import Iterator

from torchlint.api import Finding, Run, rule
from torchlint.api.checkpoints import prefix_mismatches


@rule("TL605")
def wrapped_state_dict_mismatch(run: Run) -> Iterator[Finding]:
    """A state is saved from a wrapped model and loaded into a bare one, or the other way round.

    ## Why it matters

    `DataParallel` and `DistributedDataParallel` put `module.` before every key, and `torch.compile` puts
    `_orig_mod.`. With the prefix on one side only, no key matches. The load raises, or with `strict=False` leaves the
    model as it was.

    ## When it is reported

    A loaded state goes unchanged into a model, and every save that may have written it disagrees with that model about
    the prefix. A save matches if it holds a model of the same class under the same key, in this script or in another
    that uses the class. A wrapper counts even if it is only put on under a condition.

    ## Example

    ```python
    import torch

    model = torch.nn.DataParallel(torch.nn.Linear(8, 1))
    torch.save(model.state_dict(), "trained.pt")

    served = torch.nn.Linear(8, 1)
    served.load_state_dict(torch.load("trained.pt"))
    ```

    ## Use instead

    ```python
    import torch

    model = torch.nn.DataParallel(torch.nn.Linear(8, 1))
    torch.save(model.module.state_dict(), "trained.pt")

    served = torch.nn.Linear(8, 1)
    served.load_state_dict(torch.load("trained.pt"))
    ```
    """
    for restore, prefix, notes in prefix_mismatches(run):
        sides = ("the model's keys", "the saved ones") if restore.model.prefix else ("the saved keys", "the model's")
        outcome = "the load fails" if restore.is_strict else "nothing is loaded"
        yield Finding(
            restore.site,
            f"{sides[0]} start with `{prefix}` and {sides[1]} do not, so {outcome}",
            help=f"save and load the inner model, `.{prefix[:-1]}`, wherever it is wrapped",
            related=notes,
        )
