from collections.abc import Iterator

from torchlint.api import Finding, Run, Severity, rule
from torchlint.api.outdated import api_uses, deprecation


@rule("TL806", severity=Severity.INFO, opt_in=True)
def deprecated_transform(run: Run) -> Iterator[Finding]:
    """A transform is used that the project's version of torchvision deprecates.

    ## Why it matters

    It works today, but torchvision has removed its earlier deprecated transforms, such as `Scale`.

    ## When it is reported

    A transform or an argument of one is deprecated in the project's torchvision. Once it is removed, `removed-api`
    reports it instead. The `ToTensor` of `torchvision.transforms` is not deprecated; only that of `transforms.v2` is.

    ## Example

    ```python
    from torchvision.transforms import v2

    prepare = v2.Compose([v2.ToTensor()])
    ```

    ## Use instead

    ```python
    import torch
    from torchvision.transforms import v2

    prepare = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])
    ```
    """
    for use in api_uses(run, "transform"):
        yield deprecation(run, use)
