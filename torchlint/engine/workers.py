"""Work in other processes.

The standard pools give up on all their work when one process dies. libcst can overflow its stack, so here
each worker holds one task at a time, and its death costs only that task.
"""

from __future__ import annotations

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
from torchlint.engine.stack import on_deep_stack

CHARACTERS_PER_WORKER = 100_000
MOST_WORKERS = 16
CAN_FORK = sys.platform == "linux"

Work = Callable[[str], bytes]


def lower_in_workers(texts: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    """Yield each key with its text's packed result, as they come."""
    if CAN_FORK:
        importlib.import_module("torchlint.syntax.parse")  # once here, not once in each worker
    longest_first = dict(sorted(texts.items(), key=lambda item: -len(item[1])))
    for key, answer in in_workers(lower, longest_first, worker_count(sum(map(len, texts.values())))):
        yield key, pack(Crashed(f"the parser's {answer}")) if isinstance(answer, str) else answer


def worker_count(characters: int) -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(1 + characters // CHARACTERS_PER_WORKER, cores, MOST_WORKERS)


def in_workers(work: Work, tasks: Mapping[str, str], count: int) -> Iterator[tuple[str, bytes | str]]:
    """Yield each key with its task's result as they come or, as text, how its worker died.

    Only where the workers are forks may `work` be a closure.
    """
    waiting = list(tasks)[::-1]
    processes: dict[Connection, BaseProcess] = {}
    busy: dict[Connection, str] = {}
    idle: list[Connection] = []

    def hand_out() -> None:
        while waiting and len(busy) < count:
            pipe = idle.pop() if idle else _start_worker(work, processes)
            busy[pipe] = waiting.pop()
            with suppress(OSError):  # a dead worker is noticed when its answer is read
                pipe.send_bytes(tasks[busy[pipe]].encode())

    try:
        hand_out()
        while busy:
            pipe = cast(Connection, wait(list(busy))[0])
            key = busy.pop(pipe)
            payload: bytes | str
            try:
                payload = pipe.recv_bytes()
                idle.append(pipe)
            except (EOFError, OSError):
                processes[pipe].join()
                payload = f"process ended with status {processes[pipe].exitcode}"
            hand_out()
            yield key, payload
    finally:
        for pipe, process in processes.items():
            process.kill()
            process.join()
            pipe.close()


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
    # With no other copy of the parent's ends open, the pipe closes when the parent dies.
    for end in inherited:
        end.close()

    def serve() -> None:
        with suppress(EOFError, OSError):
            while True:
                pipe.send_bytes(work(pipe.recv_bytes().decode()))

    on_deep_stack(serve)
