from collections.abc import Iterator

from torchlint.api import Finding, Run, rule
from torchlint.api.reproducibility import conflicting_flags, turn_benchmark_off


@rule("TL402")
def conflicting_determinism(run: Run) -> Iterator[Finding]:
    """`cudnn.benchmark` is on in a run that asks for determinism.

    ## Why it matters

    With `benchmark`, cuDNN times its convolution algorithms and takes the fastest. `deterministic` only narrows the
    choice to those that each repeat their own result. Which one wins depends on the timing, so two runs can differ.

    ## When it is reported

    One process turns `benchmark` on, and also sets `cudnn.deterministic`, calls `use_deterministic_algorithms` or
    gives Lightning's `Trainer` `deterministic=True`, in any order. Nothing is reported if the two are alternatives, if
    either is turned off later, or if the user has to ask for `benchmark`. Nor is it if all the models can be seen and
    have no convolution. A process from `mp.spawn` has only those of its parent's settings that are made on import.

    ## Example

    ```python
    import torch

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.benchmark = True
    ```

    ## Use instead

    ```python
    import torch

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.benchmark = False
    ```
    """
    for tuning, request in conflicting_flags(run):
        yield Finding(
            tuning.site,
            "`cudnn.benchmark` may pick other algorithms in each run, which defeats the request for determinism",
            help="leave `benchmark` off in runs that must be repeatable",
            related=[request.site.note("determinism is asked for here"), *tuning.route()],
            fix=turn_benchmark_off(run, tuning, request),
        )
