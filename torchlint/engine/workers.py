"""Work in other processes.

The standard pools give up on all their work when one process dies. libcst can overflow its stack, so here
each worker holds one task at a time, and its death costs only that task.
"""

from __future__ import annotations

import gc
import importlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import cast

from torchlint.engine.lowered import Crashed, lower, pack
from torchlint.engine.stack import ALLOCATIONS_BETWEEN_COLLECTIONS, on_deep_stack

CHARACTERS_PER_WORKER = 100_000
# Each holds its own copy of the modules that most runs load. More would take a million lines past 2 GB.
MOST_WORKERS = 12
CAN_FORK = sys.platform == "linux"

Work = Callable[[bytes], bytes]


def lower_in_workers(texts: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    """Yield each key with its text's packed result, as they come."""
    if multiprocessing.parent_process() and multiprocessing.current_process().daemon:  # it can have no children
        yield from ((key, lower(text)) for key, text in texts.items())
        return
    if CAN_FORK:
        importlib.import_module("torchlint.syntax.parse")  # once here, not once in each worker
    longest_first = {key: texts[key].encode() for key in sorted(texts, key=lambda key: -len(texts[key]))}
    with Pool(_lower, worker_count(sum(map(len, texts.values())))) as pool:
        for key, answer in pool.map(longest_first):
            yield key, pack(Crashed(f"the parser's {answer}")) if isinstance(answer, str) else answer


def _lower(text: bytes) -> bytes:
    return lower(text.decode())


def worker_count(characters: int) -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(1 + characters // CHARACTERS_PER_WORKER, cores, MOST_WORKERS)


class Pool:
    """Only where the workers are forks may `work` be a closure."""

    def __init__(self, work: Work, count: int) -> None:
        self._work = work
        self._count = count
        self._processes: dict[Connection, BaseProcess] = {}
        self._idle: list[Connection] = []

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *details: object) -> None:
        for process in self._processes.values():
            process.kill()
        for pipe, process in self._processes.items():
            process.join()
            pipe.close()

    def map(self, tasks: Mapping[str, bytes]) -> Iterator[tuple[str, bytes | str]]:
        """Yield each key with its task's result as they come or, as text, how its worker died."""
        waiting = list(tasks)[::-1]
        busy: dict[Connection, str] = {}

        def hand_out() -> None:
            while waiting and len(busy) < self._count:
                pipe = self._idle.pop() if self._idle else _start_worker(self._work, self._processes)
                busy[pipe] = waiting.pop()
                with suppress(OSError):  # a dead worker is noticed when its answer is read
                    pipe.send_bytes(tasks[busy[pipe]])

        hand_out()
        while busy:
            pipe = cast(Connection, wait(list(busy))[0])
            key = busy.pop(pipe)
            payload: bytes | str
            try:
                payload = pipe.recv_bytes()
                self._idle.append(pipe)
            except (EOFError, OSError):
                self._processes[pipe].join()
                payload = f"process ended with status {self._processes[pipe].exitcode}"
            hand_out()
            yield key, payload

    def ask_each(self, task: bytes) -> Iterator[bytes]:
        """Give one task to every worker that is still alive, and yield the results of those that survive it."""
        self._count = len(self._idle)
        answers = self.map(dict.fromkeys(map(str, range(self._count)), task))
        return (answer for _, answer in answers if isinstance(answer, bytes))


def _start_worker(work: Work, processes: dict[Connection, BaseProcess]) -> Connection:
    ours, theirs = multiprocessing.Pipe()
    process: BaseProcess
    if CAN_FORK:
        process = multiprocessing.get_context("fork").Process(target=_work, args=(work, theirs, [*processes, ours]))
    else:
        process = multiprocessing.get_context("spawn").Process(target=_work, args=(work, theirs, []))
    process.daemon = True
    process.start()
    theirs.close()
    processes[ours] = process
    return ours


def _work(work: Work, pipe: Connection, inherited: Sequence[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()  # or the collector writes to the pages that are shared with the parent, and so copies them
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS // MOST_WORKERS)
    # With no other copy of the parent's ends open, the pipe closes when the parent dies.
    for end in inherited:
        end.close()

    def serve() -> None:
        with suppress(EOFError, OSError):
            while True:
                pipe.send_bytes(work(pipe.recv_bytes()))

    on_deep_stack(serve)
