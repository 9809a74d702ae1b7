"""The line to the parent process, and the ways in which a run ends."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
from typing import Any, NoReturn

from .ledger import LEDGER, Block
from .places import Place, user_place

FACTS: dict[str, Any] = {"reads": {}, "branches": {}, "settled": False, "steps": 0}  # fields of `memory.trace.Trace`
_LOCK = threading.RLock()
_channel, _process = -1, 0


def connect(channel: int) -> None:
    global _channel, _process
    _channel, _process = channel, os.getpid()
    os.set_inheritable(channel, False)


def is_forked() -> bool:
    return os.getpid() != _process


def ask(question: dict[str, Any]) -> Any:
    with _LOCK, open(_channel, "rb", closefd=False) as replies:
        _send(question)
        return json.loads(replies.readline())


def cannot_tell(kind: str, reason: str, place: Place | None = None) -> NoReturn:
    """End the run here. An exception would not do: the script could catch it, and go on along another path."""
    failure = {"kind": kind, "reason": reason, "place": place or user_place()}
    finish(failure=failure, failed_in_model=bool(LEDGER.layers))


def finish(**ending: Any) -> NoReturn:
    with _LOCK:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        trace = {
            **FACTS,
            "reads": list(FACTS["reads"].values()),
            "branches": list(FACTS["branches"].values()),
            "notes": [{"text": text, "place": place} for text, place in list(LEDGER.notes.items())],
            "blocks": [[getattr(block, field) for field in Block.FIELDS] for block in list(LEDGER.blocks)],
            **ending,
        }
        _send({"trace": trace})
        os._exit(0)


def _send(message: dict[str, Any]) -> None:
    with open(_channel, "wb", closefd=False) as channel:
        channel.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")
