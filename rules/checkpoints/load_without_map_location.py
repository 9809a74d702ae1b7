from collections.abc import Iterator

from torchlint.api import Finding, Run, rule
from torchlint.api.checkpoints import Load, load_on_cpu, misplacement, reportable


@rule("TL602")
def load_without_map_location(run: Run) -> Iterator[Finding]:
    """A checkpoint comes back on the GPU that saved it, and the program needs it elsewhere.

    ## Why it matters

    Without `map_location`, each tensor returns to the device that it was saved from, whichever device is current. If
    that GPU is absent, the load raises. If every rank reads the file of rank 0, they all take memory on its GPU.

    ## When it is reported

    The file holds a whole model or goes into a model's `load_state_dict`, and one of these holds:

    - Every rank of a distributed job loads, or Accelerate or Fabric has prepared the model.
    - The program means to run without a GPU too, or puts the model on a chosen one.
    - The loaded tensors are still held when training starts.

    One process that reads back what it has trained is not reported, nor a file that the project saves from the CPU.
    Weights for a library's model, for a part that is being built, or with `strict=False` are taken to be published
    ones on the CPU, unless the project saves them from a GPU.

    ## Example

    ```python
    import torch

    from network import Net

    model = Net().to("cuda" if torch.cuda.is_available() else "cpu")
    model.load_state_dict(torch.load("trained.pt"))
    ```

    ## Use instead

    ```python
    import torch

    from network import Net

    model = Net().to("cuda" if torch.cuda.is_available() else "cpu")
    model.load_state_dict(torch.load("trained.pt", map_location="cpu"))
    ```
    """
    for load in reportable(run, Load):
        if found := misplacement(run, load):
            yield Finding(
                load.site,
                f"without `map_location`, {found.cost}",
                help='pass `map_location="cpu"`; `load_state_dict` copies the weights to where the model is',
                related=[*load.route(), *found.notes],
                fix=load_on_cpu(run, load),
                explains=[("TL603", load.site)],
            )
