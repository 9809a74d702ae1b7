from collections.abc import Iterator

from torchlint.api import Finding, Run, mismeasurements, rule, synchronize


@rule("TL201")
def unsynchronized_timing(run: Run) -> Iterator[Finding]:
    """A clock is read to measure GPU work that may still be queued.

    ## Why it matters

    A CUDA call returns as soon as its kernels are queued. A clock that is read straight afterwards measures the launch
    and not the work, so the time that is reported can be a small fraction of the real one.

    ## When it is reported

    Two clock readings are subtracted, GPU work is queued between them, and on some path nothing waits for it before
    the second. Any wait counts, in any callee: `synchronize`, `.item()`, `.cpu()`, a blocking copy, printing a tensor,
    branching on one, or indexing with a mask or a tensor on the CPU. A model that waits after its last layer has
    waited for its whole pass.

    Nothing is reported for code that stays on the CPU, for data-loading timers and deadlines, or for epoch and
    progress timers over a loop that waits at some point. A step timer is right, too, if each step waits for its own
    forward pass, and so for the backward pass before it.

    ## Example

    ```python
    import time

    import torch

    a = torch.randn(4096, 4096, device="cuda")
    start = time.perf_counter()
    b = a @ a
    print(time.perf_counter() - start)
    ```

    ## Use instead

    ```python
    import time

    import torch

    a = torch.randn(4096, 4096, device="cuda")
    torch.cuda.synchronize()
    start = time.perf_counter()
    b = a @ a
    torch.cuda.synchronize()
    print(time.perf_counter() - start)
    ```
    """
    for fault in mismeasurements(run):
        work, opening, closing = fault.work, fault.interval.opening, fault.interval.closing
        related = [
            opening.site.note("the clock starts here"),
            *work.route(fault.frame.depth),
            work.site.note(f"this {work.kind.value} is queued on the GPU, and nothing waits for it"),
        ]
        if closing.site != fault.site:
            related.append(closing.site.note("the clock is read here"))
        yield Finding(
            fault.site,
            "the clock stops while the GPU may still be working, so the measured time is too short",
            help="call `torch.cuda.synchronize()` before the clock stops",
            related=related,
            fix=synchronize(run, fault),
        )
