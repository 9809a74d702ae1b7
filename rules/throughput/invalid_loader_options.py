from collections.abc import Iterator

from torchlint.api import Finding, Run, Severity, rule
from torchlint.api.throughput import RefusedLoader, reportable


@rule("TL703", severity=Severity.ERROR)
def invalid_loader_options(run: Run) -> Iterator[Finding]:
    """A `DataLoader` is given options that exclude each other.

    ## Why it matters

    It raises a `ValueError`, often only under a flag, or after the job has waited its turn and built its model.

    ## When it is reported

    `shuffle` comes with a sampler; a `batch_sampler` with `batch_size`, `shuffle`, `sampler` or `drop_last`; an
    `IterableDataset` with shuffling or a sampler; or `persistent_workers` or `prefetch_factor` with no workers. The
    values are certain, or are the defaults of command-line options.

    ## Example

    ```python
    import torch
    from torch.utils.data import DataLoader, RandomSampler, TensorDataset

    data = TensorDataset(torch.zeros(100, 8))
    loader = DataLoader(data, shuffle=True, sampler=RandomSampler(data))
    ```

    ## Use instead

    ```python
    import torch
    from torch.utils.data import DataLoader, RandomSampler, TensorDataset

    data = TensorDataset(torch.zeros(100, 8))
    loader = DataLoader(data, sampler=RandomSampler(data))
    ```
    """
    for loader in reportable(run, RefusedLoader):
        origin = loader.origin
        when = f" unless {origin.option} is changed" if origin else ""
        yield Finding(
            loader.site,
            f"this raises a ValueError{when}: {loader.reason}",
            help="leave out one of the two",
            related=[origin.site.note("the value comes from here")] if origin and origin.site else [],
        )
