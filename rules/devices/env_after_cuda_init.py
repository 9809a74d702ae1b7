from collections.abc import Iterator

from torchlint.api import DRIVER_VARIABLES, Finding, Run, Severity, hoist, rule
from torchlint.api.devices import late_driver_variables


@rule("TL302", severity=Severity.ERROR)
def env_after_cuda_init(run: Run) -> Iterator[Finding]:
    """A CUDA variable is set after the driver has read it.

    ## Why it matters

    The driver reads `CUDA_VISIBLE_DEVICES`, `CUDA_DEVICE_ORDER` and `CUDA_LAUNCH_BLOCKING` once, when it starts. A
    later write is ignored without a word, so the job can land on a GPU that someone else is using.

    ## When it is reported

    On some path, in the order of execution across imports and calls, the driver starts before the write. Even
    `torch.cuda.is_available()` starts it; `import torch`, seeding, `torch.device("cuda")` and cuDNN flags do not.

    Nothing is reported if the write is only for a child process, or repeats a value that was set in time.

    ## Example

    ```python
    import os

    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    os.environ["CUDA_VISIBLE_DEVICES"] = "1"
    ```

    ## Use instead

    ```python
    import os

    import torch

    os.environ["CUDA_VISIBLE_DEVICES"] = "1"
    device = "cuda" if torch.cuda.is_available() else "cpu"
    ```
    """
    for write, start in late_driver_variables(run):
        yield Finding(
            write.site,
            f"setting {write.variable} here has no effect: {DRIVER_VARIABLES[write.variable]}",
            help="set it before CUDA starts",
            related=[
                start.site.note("CUDA reads it once, and started here"),
                *(note.site.note(f"{note.message}, which starts CUDA") for note in start.route()),
                *(note.site.note(f"{note.message}, which sets it") for note in write.route()),
            ],
            fix=hoist(run, write),
        )
