from collections.abc import Iterator

from torchlint.api import Finding, Run, rule
from torchlint.api.checkpoints import Load, refusal, reportable, set_weights_only


@rule("TL607")
def unloadable_checkpoint(run: Run) -> Iterator[Finding]:
    """A checkpoint holds objects that `weights_only` refuses, so loading it raises.

    ## Why it matters

    From torch 2.6, `torch.load` by default accepts only tensors and plain data. A whole model, an
    `argparse.Namespace` or a NumPy number is still saved without complaint, and the error comes when a run is resumed.

    ## When it is reported

    `weights_only` is on, by the argument or by the version, and either the result is used as a model, or every save
    that may have written the file puts such an object in it. A save matches by its path, or if it holds a model of the
    same class under the same key.

    Nothing is reported in a `try`, or if the program uses `add_safe_globals` or `safe_globals`.

    ## Example

    ```python
    import argparse

    import torch

    args = argparse.ArgumentParser().parse_args()
    model = torch.nn.Linear(8, 1)
    torch.save({"model": model.state_dict(), "args": args}, "last.pt")
    model.load_state_dict(torch.load("last.pt")["model"])
    ```

    ## Use instead

    ```python
    import argparse

    import torch

    args = argparse.ArgumentParser().parse_args()
    model = torch.nn.Linear(8, 1)
    torch.save({"model": model.state_dict(), "args": vars(args)}, "last.pt")
    model.load_state_dict(torch.load("last.pt")["model"])
    ```
    """
    for load in reportable(run, Load):
        if note := refusal(run, load):
            cause = "`weights_only`" if load.weights_only else f"`weights_only`, the default in {run.target},"
            yield Finding(
                load.site,
                f"{cause} refuses what this file holds, so the load raises",
                help="save only state dictionaries and plain values, or pass `weights_only=False` for a trusted file",
                related=[note],
                fix=None if load.weights_only else set_weights_only(run, load, False),
            )
