from collections.abc import Iterator

from torchlint.api import Finding, Run, Severity, rule
from torchlint.api.devices import training_wrappers


@rule("TL312", severity=Severity.INFO, opt_in=True)
def prefer_ddp(run: Run) -> Iterator[Finding]:
    """A model trains under `nn.DataParallel`.

    ## Why it matters

    `DataParallel` drives all GPUs from one Python process, copies the model to each in every step, and gathers the
    outputs on the first. `DistributedDataParallel` runs a process for each GPU and only exchanges gradients, which
    PyTorch recommends even on one machine.

    ## When it is reported

    The wrapper may have several GPUs, and a backward pass follows. Nothing is reported if the program can also use
    `DistributedDataParallel`.

    ## Example

    ```python
    import torch

    model = torch.nn.DataParallel(torch.nn.Linear(8, 2))
    model(torch.randn(4, 8)).sum().backward()
    ```

    ## Use instead

    ```python
    import os

    import torch

    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("nccl")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 2).cuda())
    model(torch.randn(4, 8).cuda()).sum().backward()
    ```
    """
    for wrap in training_wrappers(run):
        yield Finding(
            wrap.site,
            "DataParallel copies the model in every step and drives all GPUs from one process",
            help="use DistributedDataParallel, with one process for each GPU",
            related=wrap.route(),
        )
