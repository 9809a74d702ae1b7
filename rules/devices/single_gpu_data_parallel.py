from collections.abc import Iterator

from torchlint.api import Finding, Run, rule, unwrap
from torchlint.api.devices import idle_wrappers


@rule("TL301")
def single_gpu_data_parallel(run: Run) -> Iterator[Finding]:
    """`nn.DataParallel` runs on one GPU.

    ## Why it matters

    With one device the wrapper runs nothing in parallel. It still passes each batch through its scatter step, hides
    the model's attributes behind `.module`, and puts `module.` in front of every checkpoint key. If several GPUs were
    meant, the others sit idle.

    ## When it is reported

    `device_ids`, or the `CUDA_VISIBLE_DEVICES` that the program or its launch script sets, names one GPU: by a
    literal, a constant or a command-line option. The message says when only a default or a launch makes it so.

    Nothing is reported behind a check for more than one device or a flag that only such a check turns on, when the
    number of GPUs is unknown, when any caller passes several, or when `model = model.module` takes the wrapper off
    before any forward pass. If scripts launch the program, every launch must give it one GPU.

    ## Example

    ```python
    import torch

    model = torch.nn.DataParallel(torch.nn.Linear(8, 2), device_ids=[0])
    ```

    ## Use instead

    ```python
    import torch

    model = torch.nn.Linear(8, 2).cuda()
    ```
    """
    for wrap, devices, for_fix in idle_wrappers(run):
        source = "`device_ids` holds one GPU" if devices is wrap.device_ids else "one GPU is made visible here"
        related = [devices.site.note(source)]
        when = ""
        if run.launches:
            when = " as it is launched"
        elif devices.origin and devices.origin.site:
            when = f" with the default of `{devices.origin.option}`"
            related.append(devices.origin.site.note("the default is set here"))
        yield Finding(
            wrap.site,
            f"DataParallel runs on one GPU{when}: it adds overhead and `module.` checkpoint keys, and no speed",
            help="wrap the model only when there are several GPUs",
            related=[*related, *wrap.route()],
            fix=unwrap(run, wrap, for_fix),
        )
