"""The program's entry. It imports the rest only once it is ready for Ctrl-C."""

import gc
import io
import os
import sys

INTERRUPTED = 130


def main() -> None:
    try:
        from torchlint.engine.stack import ALLOCATIONS_BETWEEN_COLLECTIONS

        # Starting and ending are a good part of a short run, and leave no garbage worth looking for.
        gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
        status = run()
        gc.freeze()
    except KeyboardInterrupt:
        status = INTERRUPTED
    _drop_unwritable_output()
    sys.exit(status)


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


def _drop_unwritable_output() -> None:
    """After a closed pipe or a full disk, Python would try it again at exit, complain, and change the status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
