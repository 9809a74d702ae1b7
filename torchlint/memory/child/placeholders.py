"""What the script gets when it reads a value that was never computed, and the record of what it did with it."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Callable
from typing import Any

import torch

from .conditions import avoiding_errors
from .outcome import FACTS
from .places import calling_frame, is_users, user_place
from .storage import memory_of

FRACTION, SHIFTED_FRACTION = 0.5, 0.9
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
LOGIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in COMPARISONS},
    **dict.fromkeys(("mul", "bitwise_and", "logical_and"), lambda a, b: a and b),
    **dict.fromkeys(("add", "bitwise_or", "logical_or"), lambda a, b: a or b),
    **dict.fromkeys(("bitwise_not", "logical_not"), operator.not_),
    **dict.fromkeys(("all", "any", "_to_copy", "clone"), lambda a, *_: a),
    "_is_all_true": lambda a: True,
    "isnan": lambda a: False,
}
FORMATTING_LIBRARIES = tuple(f"{os.sep}{name}{os.sep}" for name in ("tqdm", "rich", "numpy", "tensorboard"))
shift = 0  # a second run adds this to every whole number, to find out whether a shape follows


def record_read(is_whole: bool) -> None:
    """`is_whole`: the script now has a number that could become a size."""
    if place := user_place():
        read = FACTS["reads"].setdefault(place, {"place": place, "could_size": False})
        read["could_size"] |= is_whole


def record_branch() -> None:
    place, frame = user_place(), calling_frame()
    caller = (frame.f_code.co_filename, frame.f_lineno) if frame else None
    if place and caller and not any(library in caller[0] for library in FORMATTING_LIBRARIES):
        FACTS["branches"].setdefault(caller, {"place": place, "inside": None if caller == place else caller})


def plain_value(tensor: torch.Tensor) -> Any:
    if tensor.dtype == torch.bool:
        memory = memory_of(tensor)
        return bool(memory and memory.truth)
    return FRACTION if tensor.is_floating_point() or tensor.is_complex() else 1 + shift


def array_value(tensor: torch.Tensor) -> Any:
    """What an array is filled with. NumPy cannot tell us of its uses, so a second run changes all kinds."""
    value = plain_value(tensor)
    return value if not shift or type(value) is int else not value if type(value) is bool else SHIFTED_FRACTION


def read(tensor: torch.Tensor) -> Any:
    value = plain_value(tensor)
    record_read(type(value) is int)
    if isinstance(value, bool):
        record_branch()
        return avoiding_errors(value)
    return _tracked(value)


def likely_truth(name: str, args: tuple[Any, ...]) -> bool | None:
    """Conditions follow the placeholders, so that an unknown loss is finite and is not NaN."""
    try:
        return bool(LOGIC[name](*[plain_value(each) if isinstance(each, torch.Tensor) else each for each in args]))
    except (KeyError, TypeError):
        return None


class Fraction(float):
    """A placeholder. Arithmetic on it gives another, and comparing it is recorded."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        return float, (float.__float__(self),)

    def __hash__(self) -> int:
        return float.__hash__(self)


class Whole(int):
    def __reduce_ex__(self, protocol: Any) -> Any:
        return int, (int.__int__(self),)

    def __hash__(self) -> int:
        return int.__hash__(self)


def _tracked(value: Any) -> Any:
    return Fraction(value) if type(value) is float else Whole(value) if type(value) is int else value


def _arithmetic(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: _tracked(method(*operands))


def _comparison(method: Callable[..., Any]) -> Callable[..., Any]:
    def compare(*operands: Any) -> Any:
        record_branch()
        result = method(*operands)
        return avoiding_errors(result) if isinstance(result, bool) else result

    return compare


def _rounding(method: Callable[..., Any]) -> Callable[..., Any]:
    def convert(*operands: Any) -> Any:
        result = method(*operands)
        if type(result) is not int:
            return _tracked(result)
        caller = calling_frame()
        record_read(caller is not None and is_users(caller.f_code.co_filename))
        return max(result, 1) + shift if math.isfinite(operands[0]) and result >= 0 else result

    return convert


for _class, _base in ((Fraction, float), (Whole, int)):
    for _name in (*ARITHMETIC, *(f"r{each}" for each in ARITHMETIC), "neg", "abs"):
        setattr(_class, f"__{_name}__", _arithmetic(getattr(_base, f"__{_name}__")))
    for _name in (*COMPARISONS, "bool"):
        setattr(_class, f"__{_name}__", _comparison(getattr(_base, f"__{_name}__")))
for _name in ("int", "round", "floor", "ceil", "trunc"):
    setattr(Fraction, f"__{_name}__", _rounding(getattr(float, f"__{_name}__")))
