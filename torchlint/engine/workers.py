"""Parsing in other processes.

The standard pools give up on all their work when one process dies. libcst can overflow its stack, so here
each worker holds one text at a time, and its death costs only that text.
"""

from __future__ import annotations

import importlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import cast

from torchlint.engine.lowered import Crashed, lower, pack
from torchlint.engine.stack import on_deep_stack

CHARACTERS_PER_WORKER = 100_000
MOST_WORKERS = 16


def lower_in_workers(texts: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    """Yield each key with its text's packed result, as they come."""
    waiting = sorted(texts, key=lambda key: len(texts[key]))  # taken from the end, so the longest start first
    wanted = 1 + sum(map(len, texts.values())) // CHARACTERS_PER_WORKER
    count = min(wanted, _usable_cores(), MOST_WORKERS)
    processes: dict[Connection, BaseProcess] = {}
    busy: dict[Connection, str] = {}
    idle: list[Connection] = []

    def hand_out() -> None:
        while waiting and len(busy) < count:
            pipe = idle.pop() if idle else _start_worker(processes)
            busy[pipe] = waiting.pop()
            with suppress(OSError):  # a dead worker is noticed when its answer is read
                pipe.send_bytes(texts[busy[pipe]].encode())

    try:
        hand_out()
        while busy:
            pipe = cast(Connection, wait(list(busy))[0])
            key = busy.pop(pipe)
            try:
                payload = pipe.recv_bytes()
                idle.append(pipe)
            except (EOFError, OSError):
                processes[pipe].join()
                payload = pack(Crashed(f"the parser's process ended with status {processes[pipe].exitcode}"))
            hand_out()
            yield key, payload
    finally:
        for pipe, process in processes.items():
            process.kill()
            process.join()
            pipe.close()


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _start_worker(processes: dict[Connection, BaseProcess]) -> Connection:
    ours, theirs = multiprocessing.Pipe()
    process: BaseProcess
    if sys.platform == "linux":
        importlib.import_module("torchlint.syntax.parse")  # once here, not once in each worker
        process = multiprocessing.get_context("fork").Process(target=_work, args=(theirs, [*processes, ours]))
    else:
        process = multiprocessing.get_context("spawn").Process(target=_work, args=(theirs, []))
    process.daemon = True
    process.start()
    theirs.close()
    processes[ours] = process
    return ours


def _work(pipe: Connection, inherited: Sequence[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # With no other copy of the parent's ends open, the pipe closes when the parent dies.
    for end in inherited:
        end.close()

    def serve() -> None:
        with suppress(EOFError, OSError):
            while True:
                pipe.send_bytes(lower(pipe.recv_bytes().decode()))

    on_deep_stack(serve)
