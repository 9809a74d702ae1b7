from collections.abc import Iterator

from torchlint.api import Finding, Run, rule
from torchlint.api.checkpoints import Load, kept_on_gpu, load_on_cpu, reportable


@rule("TL603")
def checkpoint_kept_alive(run: Run) -> Iterator[Finding]:
    """A checkpoint is loaded onto the GPU, and stays there for the whole of training.

    ## Why it matters

    `load_state_dict` copies the weights into the model, and the loaded ones live as long as a variable holds them.
    A resumed run so needs more memory than the run that it continues, and may no longer fit.

    ## When it is reported

    A file is loaded onto a GPU and goes into a model, and a variable or an attribute still holds it at the first
    backward pass in a loop. An optimizer's state does not count, since the optimizer takes it over without a copy. A
    state that is restored again and again is kept on purpose. If `map_location` is left out and TL602 runs too, that
    rule reports the load instead.

    ## Example

    ```python
    import torch

    model = torch.nn.Linear(8, 1).cuda()
    checkpoint = torch.load("last.pt", map_location="cuda")
    model.load_state_dict(checkpoint["model"])
    for batch in torch.randn(100, 4, 8):
        model(batch.cuda()).sum().backward()
    ```

    ## Use instead

    ```python
    import torch

    model = torch.nn.Linear(8, 1).cuda()
    checkpoint = torch.load("last.pt", map_location="cpu")
    model.load_state_dict(checkpoint["model"])
    for batch in torch.randn(100, 4, 8):
        model(batch.cuda()).sum().backward()
    ```
    """
    for load in reportable(run, Load):
        if notes := kept_on_gpu(run, load):
            yield Finding(
                load.site,
                "this checkpoint stays on the GPU throughout training, as a second copy of the weights",
                help=f"load it onto the CPU, or delete `{load.holder}` once the model is restored",
                related=notes,
                fix=load_on_cpu(run, load),
            )
