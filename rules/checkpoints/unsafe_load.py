from collections.abc import Iterator

from torchlint.api import Finding, Run, rule
from torchlint.api.checkpoints import set_weights_only, unsafe_loads


@rule("TL601")
def unsafe_load(run: Run) -> Iterator[Finding]:
    """`torch.load` unpickles a file without `weights_only`, so the file can run any code.

    ## Why it matters

    Checkpoints are passed around and downloaded, and a pickle may call any function while it is read.
    `weights_only=True` accepts only tensors and plain data. It exists from torch 1.13, and is the default from 2.6.

    ## When it is reported

    For torch 1.13 to 2.5, when the argument is left out. For any torch from 1.13, `weights_only=False` is reported if
    the file was downloaded, or if it is nothing but a model's state. Any other `False` is taken as a decision.

    A file that the same process has just written is trusted. After a save, so is any file that may be the same one.

    ## Example

    ```python
    import torch

    model = torch.nn.Linear(8, 1)
    model.load_state_dict(torch.load("released.pt", weights_only=False))
    ```

    ## Use instead

    ```python
    import torch

    model = torch.nn.Linear(8, 1)
    model.load_state_dict(torch.load("released.pt", weights_only=True))
    ```
    """
    for load, related in unsafe_loads(run):
        how = f"off by default in {run.target}" if load.weights_only is None else "turned off"
        yield Finding(
            load.site,
            f"`weights_only` is {how}, so the file can run any code as it is loaded",
            help="save the model's `state_dict()`, " * bool(load.used_as_model) + "pass `weights_only=True`",
            related=related,
            fix=None if load.used_as_model else set_weights_only(run, load, True),
        )
