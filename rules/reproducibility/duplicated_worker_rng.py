from collections.abc import Iterator

from torchlint.api import Finding, Run, rule
from torchlint.api.reproducibility import worker_draws


@rule("TL403", preview=True)
def duplicated_worker_rng(run: Run) -> Iterator[Finding]:
    """Loader workers draw from copies of one generator, so they repeat each other's numbers.

    ## Why it matters

    Each worker starts with a copy of the data set, and torch reseeds only the global generators. A `default_rng`,
    `RandomState`, `Random` or `torch.Generator` gives the same augmentations in every worker and, unless the workers
    persist, in every epoch. Before torch 1.9, so does NumPy's global generator.

    ## When it is reported

    A data set, a transform or a `collate_fn` of a loader with workers draws from a generator that was made before they
    started, or from NumPy's global one after a `worker_init_fn` gave every worker the same seed. Nothing is reported
    if the workers reseed the generator or look at `get_worker_info`, or if the script neither trains nor runs a model.

    ## Example

    ```python
    import numpy as np
    import torch
    from torch.utils.data import DataLoader

    rng = np.random.default_rng(0)
    for batch in DataLoader(range(64), num_workers=4, collate_fn=lambda x: x + rng.normal(size=1)):
        print(torch.nn.LazyLinear(1)(torch.Tensor(batch)))
    ```

    ## Use instead

    ```python
    import numpy as np
    import torch
    from torch.utils.data import DataLoader

    for batch in DataLoader(range(64), num_workers=4, collate_fn=lambda x: x + np.random.normal(size=1)):
        print(torch.nn.LazyLinear(1)(torch.Tensor(batch)))
    ```
    """
    for draw in worker_draws(run):
        related = [draw.site.note("the workers draw from it here"), draw.loader.note("this loader starts them")]
        advice = "seed it from `torch.initial_seed()` in a `worker_init_fn`"
        if draw.made_at:
            site, cause = draw.made_at, "every loader worker gets a copy of this generator"
        elif draw.same_seed:
            site, cause = draw.same_seed, "this gives NumPy the same seed in every loader worker"
            advice = "derive the seed from `torch.initial_seed()`"
        else:
            site, cause = related.pop().site, f"{run.target} does not reseed NumPy's generator in loader workers"
        yield Finding(site, f"{cause}, so the same random numbers come again", help=advice, related=related)
