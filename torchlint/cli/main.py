"""The program's entry. It imports the rest only once it is ready for Ctrl-C."""

import gc
import io
import os
import sys
from contextlib import suppress

INTERRUPTED = 130


def main() -> None:
    try:
        from torchlint.engine.stack import ALLOCATIONS_BETWEEN_COLLECTIONS

        # Starting is a good part of a short run, and leaves no garbage worth looking for.
        gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
        status = run()
    except KeyboardInterrupt:
        status = INTERRUPTED
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):  # a closed pipe or a full disk has already set the status
            stream.flush()
    os._exit(status)  # freeing every object first would be a good part of a short run


def run(arguments: list[str] | None = None) -> int:
    """Run the command and give its exit status."""
    try:
        from torchlint.cli.commands import torchlint
        from torchlint.cli.status import exit_status

        _prepare_output()
        return exit_status(torchlint, arguments)
    except KeyboardInterrupt:
        return INTERRUPTED


def _prepare_output() -> None:
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # it was closed, as by `2>&-`
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # the locale may be ASCII while the code is not
