from collections.abc import Iterator

from torchlint.api import Finding, Run, hoist, rule
from torchlint.api.devices import Reader, late_library_variables


@rule("TL303")
def env_after_import(run: Run) -> Iterator[Finding]:
    """An environment variable is set after the library has read it.

    ## Why it matters

    Python reads `PYTHONHASHSEED` when it starts. `import torch` reads `OMP_NUM_THREADS`, `MKL_NUM_THREADS`,
    `TORCH_LOGS`, `PYTORCH_ENABLE_MPS_FALLBACK` and the allocator's back end, and `import transformers` reads `HF_HOME`
    and its kin. The allocator's other settings are read at the first allocation, and `NCCL_*` by the first collective.
    A later write is ignored without a word.

    ## When it is reported

    In the order of execution across imports and calls, the write comes after that moment.

    Nothing is reported if a new process is started afterwards, if the variable was also set in time, if the program
    reads it itself, or if it also calls `torch.set_num_threads`.

    ## Example

    ```python
    import os

    import torch

    os.environ["OMP_NUM_THREADS"] = "1"
    ```

    ## Use instead

    ```python
    import os

    os.environ["OMP_NUM_THREADS"] = "1"
    import torch
    ```
    """
    for late in late_library_variables(run):
        variable, reading, when = late.write.variable, late.reading, late.reader.value
        related = [reading.site.note(f"it is read once, when {when}: here"), *reading.route()] if reading else []
        yield Finding(
            late.site,
            f"setting {variable} here is too late for this process: {late.cost}",
            help="set it in the command that starts Python"
            if late.reader is Reader.PYTHON
            else f"set it before {when}",
            related=[*related, *late.route()],
            fix=hoist(run, late.write, reading, when) if reading else None,
        )
