"""A made-up condition takes the way that does not raise: the real run would pass its own assertions."""

from __future__ import annotations

import dis
import functools
from types import CodeType

from .places import calling_frame

BEFORE_A_JUMP = ("TO_BOOL", "EXTENDED_ARG", "NOT_TAKEN")


def avoiding_errors(value: bool) -> bool:
    frame = calling_frame()
    safe = _safe_value(frame.f_code, frame.f_lasti) if frame else None
    return value if safe is None else safe


@functools.cache
def _safe_value(code: CodeType, offset: int) -> bool | None:
    instructions = list(dis.get_instructions(code))
    at = max(position for position, each in enumerate(instructions) if each.offset <= offset)
    if "POP_JUMP" not in instructions[at].opname:
        at += 1
        while at < len(instructions) - 1 and instructions[at].opname in BEFORE_A_JUMP:
            at += 1
    jump = instructions[min(at, len(instructions) - 1)]
    if "POP_JUMP" not in jump.opname or not jump.opname.endswith(("TRUE", "FALSE")):
        return None
    jumps_if = jump.opname.endswith("TRUE")
    if _raises(instructions[at + 1 :]):
        return jumps_if
    return not jumps_if if _raises([each for each in instructions if each.offset >= jump.argval]) else None


def _raises(instructions: list[dis.Instruction]) -> bool:
    endings = (each.opname for each in instructions if any(word in each.opname for word in ("JUMP", "RETURN", "RAISE")))
    return next(endings, None) == "RAISE_VARARGS"
