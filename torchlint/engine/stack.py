"""Room for code that recurses as deeply as the checked code nests."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Address space only: pages are used as the stack grows. Windows allows less than 256 MiB.
STACK_BYTES = (255 if sys.platform == "win32" else 512) * 2**20
RECURSION_LIMIT = 100_000
# Nearly all that is allocated lives to the end, so frequent collections would find nothing.
ALLOCATIONS_BETWEEN_COLLECTIONS = 1_000_000


def on_deep_stack(work: Callable[[], T]) -> T:
    """Call `work` on a thread with a large stack. The calling thread only waits, and so still hears Ctrl-C."""
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    sys.setrecursionlimit(RECURSION_LIMIT)
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    usual_size = threading.stack_size(STACK_BYTES)
    thread = threading.Thread(target=run, name="torchlint", daemon=True)
    thread.start()
    threading.stack_size(usual_size)
    thread.join()
    # Not after Ctrl-C: the thread is then still running, and still needs its limit.
    sys.setrecursionlimit(limit)
    gc.set_threshold(*thresholds)
    if errors:
        raise errors[0]
    return results[0]
