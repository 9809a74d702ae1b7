from collections.abc import Iterator

from torchlint.api import Finding, Run, Severity, rule
from torchlint.api.outdated import api_uses, deprecation


@rule("TL802", severity=Severity.INFO, opt_in=True)
def deprecated_api(run: Run) -> Iterator[Finding]:
    """An API is used that the project's version of PyTorch deprecates.

    ## Why it matters

    It works today, often with a warning, but it may go in a later release. Some have gone already: the message then
    says in which.

    ## When it is reported

    A function, class, tensor method or argument in the table of outdated APIs is deprecated in the project's version,
    and that version has the replacement. The exceptions are those of `removed-api`.

    A fix is offered only where the replacement gives the same values and dtype. So there is none for `torch.range`,
    `torch.svd` or `weight_norm`.

    ## Example

    ```python
    import torch

    scaler = torch.cuda.amp.GradScaler()
    ```

    ## Use instead

    ```python
    import torch

    scaler = torch.amp.GradScaler("cuda")
    ```
    """
    for use in api_uses(run, "general"):
        yield deprecation(run, use)
