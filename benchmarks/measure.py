"""Runs one command, and tells its wall time and the peak memory of all its processes."""

from __future__ import annotations

import shlex
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

TORCHLINT = [sys.executable, "-m", "torchlint"]
ARGUMENTS = ["check", "--isolated", "--select", "ALL", "--preview"]
CHECK = [*TORCHLINT, *ARGUMENTS]
SECONDS_BETWEEN_SAMPLES = 0.5


class Measure(NamedTuple):
    seconds: float
    megabytes: float
    """Pages that processes share count once. 0 if the run was too short to sample."""
    was_stopped: bool = False


def measure(command: Sequence[str | Path], folder: Path, limit: float | None = None) -> Measure:
    words = [str(word) for word in command]
    peak, was_stopped, has_ended = 0, False, threading.Event()

    def watch() -> None:
        nonlocal peak, was_stopped
        while not has_ended.wait(SECONDS_BETWEEN_SAMPLES):
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                family = [parent, *parent.children(recursive=True)]
                sizes = [member.memory_full_info() for member in family]
                peak = max(peak, sum(getattr(size, "pss", size.rss) for size in sizes))
                if limit and time.perf_counter() - start > limit:
                    was_stopped = True
                    for member in family:
                        with suppress(psutil.Error):
                            member.kill()

    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(words, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        watcher = threading.Thread(target=watch)
        watcher.start()
        status = process.wait()
        seconds = time.perf_counter() - start
        has_ended.set()
        watcher.join()
        errors.seek(0)
        complaints = errors.read().decode(errors="replace")
        # Linters exit with 1 for findings, but so does Python for a crash, whose time would mean nothing.
        if not was_stopped and (status not in (0, 1) or (not output.tell() and "Traceback" in complaints)):
            sys.exit(f"{shlex.join(words)} exited with {status}: {complaints.strip()[-500:]}")
    return Measure(seconds, peak / 1e6, was_stopped)


def typical(measures: Sequence[Measure]) -> Measure:
    seconds = statistics.median(each.seconds for each in measures)
    return Measure(seconds, max(each.megabytes for each in measures), any(each.was_stopped for each in measures))
