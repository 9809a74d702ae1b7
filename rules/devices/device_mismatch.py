from collections.abc import Iterator

from torchlint.api import Finding, Run, Severity, rule
from torchlint.api.devices import ArrayFromGpu, copy_to_host, device_mismatches


@rule("TL306", severity=Severity.ERROR)
def device_mismatch(run: Run) -> Iterator[Finding]:
    """A tensor on the CPU meets something on a GPU, or NumPy meets a tensor on one.

    ## Why it matters

    PyTorch moves nothing by itself. The operation raises "Expected all tensors to be on the same device", and only on a
    machine with a GPU, so a test on a laptop passes.

    ## When it is reported

    A tensor was made without a device, or came from a torchvision data set, and nothing on any path has moved it. It
    goes into a layer, a loss, an operator, a product or a concatenation together with something that the program puts
    on a GPU. Or `.numpy()` is called on the output of a model on a GPU.

    Nothing is reported for a tensor that may have no dimensions, under a wrapper or a framework that moves the inputs,
    or if the program sets a default device.

    ## Example

    ```python
    import torch

    model = torch.nn.Linear(8, 2).cuda()
    model(torch.randn(4, 8))
    ```

    ## Use instead

    ```python
    import torch

    model = torch.nn.Linear(8, 2).cuda()
    model(torch.randn(4, 8, device="cuda"))
    ```
    """
    for mismatch in device_mismatches(run):
        if isinstance(mismatch, ArrayFromGpu):
            yield Finding(
                mismatch.site,
                "NumPy cannot read a tensor on the GPU, so this raises an error",
                help="call `.cpu()` first",
                related=[mismatch.made_at.note("the model runs on the GPU here"), *mismatch.route()],
                fix=copy_to_host(run, mismatch.site),
            )
            continue
        related = [mismatch.made_at.note("this gives a tensor on the CPU, and nothing moves it")]
        if mismatch.device.site:
            related.append(mismatch.device.site.note("the other side is put on the GPU here"))
        yield Finding(
            mismatch.site,
            "a tensor on the CPU meets one on the GPU here, which raises an error",
            help="move it with `.to(device)`, or create it there",
            related=[*related, *mismatch.route()],
        )
