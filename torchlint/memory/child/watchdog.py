"""Keeps a run from waiting: it skips pauses once the peak has settled, and ends at the time limit."""

from __future__ import annotations

import sys
import threading
import time
from collections import Counter
from typing import NoReturn

from . import places
from .ledger import LEDGER
from .outcome import FACTS, finish
from .patching import Function, around
from .progress import PROGRESS

LONGEST_IDLE_WHEN_SETTLED = 10
MOST_SKIPPED_PAUSES = 100
_pauses: Counter[places.Place | None] = Counter()


def start(seconds: float) -> None:
    threading.Thread(target=_watch, args=(time.monotonic() + seconds,), daemon=True).start()
    around(time, "sleep")(_sleep)


def _sleep(sleep: Function, seconds: float) -> None:
    if FACTS["settled"] and seconds >= 1 and threading.current_thread() is threading.main_thread():
        # A pause may lie between two stages. The same pause again and again is a server's or a watcher's.
        _pauses[places.user_place()] += 1
        if _pauses[places.user_place()] > MOST_SKIPPED_PAUSES:
            PROGRESS.stop()
        seconds = 0
    sleep(seconds)


def _watch(deadline: float) -> NoReturn:
    """End the run at the time limit, or when it has settled and then leaves the GPU alone for long."""
    pause, operations, idle_since = threading.Event(), 0, time.monotonic()
    while not pause.wait(0.25) and time.monotonic() < min(deadline, idle_since + LONGEST_IDLE_WHEN_SETTLED):
        if not FACTS["settled"] or PROGRESS.awaits_training or LEDGER.operations != operations:
            operations, idle_since = LEDGER.operations, time.monotonic()
    place = places.user_place(sys._current_frames()[threading.main_thread().ident or 0])
    if FACTS["settled"] and not PROGRESS.awaits_training:
        finish(stopped_at=place)
    finish(failure={"kind": "time-limit", "reason": "the time limit passed before the peak settled", "place": place})
