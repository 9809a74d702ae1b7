"""Starts the command under one kind of confinement, and leaves none of its processes behind."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any, NoReturn

from . import landlock, linux, namespaces


def main(order: dict[str, Any]) -> NoReturn:
    try:
        signal.signal(signal.SIGTERM, lambda *_: _end(128 + signal.SIGTERM))
        if sys.platform == "linux":
            linux.control(linux.SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)
            linux.control(linux.SET_SUBREAPER, 1)
        if order["confinement"] == "namespaces":
            namespaces.unshare(order["allow_network"])
            if first := os.fork():
                # `_end` would not find it: its /proc becomes ours. It is reaped only when all the others are gone.
                signal.signal(signal.SIGTERM, lambda *_: os.kill(first, signal.SIGKILL))
                os._exit(_wait_for(first))
            linux.control(linux.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            namespaces.enter_copy(order["scratch"], order["likely_written"])
            linux.drop_privileges()
            if script := os.fork():
                os._exit(_wait_for(script))  # the kernel ends the rest with its first process
        elif script := os.fork():
            _end(_wait_for(script))
        elif order["confinement"] == "landlock":
            linux.drop_privileges()
            landlock.restrict(order["scratch"], order["allow_network"])
    except OSError as error:
        os.write(order["channel"], json.dumps({"unconfined": str(error)}).encode() + b"\n")
        os._exit(1)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(order["command"][0], order["command"])


def _wait_for(child: int) -> int:
    while True:
        ended, status = os.wait()
        if ended == child:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def _end(status: int) -> NoReturn:
    """Orphans become our children, whatever session they made, so this reaches every descendant in turn."""
    if sys.platform != "linux":
        os.killpg(0, signal.SIGKILL)
    while children := _children():
        for child in children:
            os.kill(child, signal.SIGKILL)
        for child in children:
            os.waitpid(child, 0)
    os._exit(status)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if int(Path(f"/proc/{name}/stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found
