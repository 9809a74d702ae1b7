from collections.abc import Iterator

from torchlint.api import Finding, Run, Severity, rule
from torchlint.api.devices import index_origin, missing_gpus


@rule("TL304", severity=Severity.ERROR)
def device_index_out_of_range(run: Run) -> Iterator[Finding]:
    """A GPU is asked for by an index that `CUDA_VISIBLE_DEVICES` has taken away.

    ## Why it matters

    The driver numbers the visible GPUs from 0. With `CUDA_VISIBLE_DEVICES=1`, the only device is `cuda:0`, and `cuda:1`
    fails with "invalid device ordinal".

    ## When it is reported

    The program or its launch command makes a known number of GPUs visible, and a move, `set_device`, `device_ids` or
    `map_location` names a higher index: by a literal, an argument or an option's default. It is also reported when an
    option for the index works for GPU 0 only: it gives the visible GPU too, or the program always leaves just one.

    Nothing is reported behind a check of the number of devices.

    ## Example

    ```python
    import os

    import torch

    os.environ["CUDA_VISIBLE_DEVICES"] = "1"
    x = torch.zeros(8).to("cuda:1")
    ```

    ## Use instead

    ```python
    import os

    import torch

    os.environ["CUDA_VISIBLE_DEVICES"] = "1"
    x = torch.zeros(8).to("cuda:0")
    ```
    """
    for use in missing_gpus(run):
        visible, chosen = use.visible, use.chosen_by
        count = "one GPU is" if visible.count == 1 else f"{visible.count} GPUs are"
        message = f"there is no `cuda:{use.index}`: only {count} visible, and numbers start at 0"
        if use.is_latent and chosen:
            cause = "gives the visible GPUs too" if visible.origin else "gives an index, but one GPU is visible"
            message = f"`{chosen.option}` {cause}, so `{chosen.option} 1` fails with an invalid device ordinal"
        related = [visible.site.note(f"{count} made visible here")]
        if visible.origin and visible.origin.site and visible.origin != chosen:
            related.append(visible.origin.site.note(f"the list comes from `{visible.origin.option}`"))
        help_ = "choose the GPU by CUDA_VISIBLE_DEVICES or by its index, not by both"
        yield Finding(use.site, message, help=help_, related=[*related, *index_origin(run, use), *use.route()])
