"""Arithmetic and string formatting."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from torchlint.findings import Site
from torchlint.flow import containers, gpu, graphs, ranks, tensors
from torchlint.flow.certainty import by_default, first_origin
from torchlint.flow.contents import graph_of, one_or_many
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import Clock, Const, Object, Operation, Plain, Seq, Tensor, Value, constant, options, text_of

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
}
_STRING_METHODS = frozenset(
    {"split", "strip", "lstrip", "rstrip", "lower", "upper", "replace", "startswith", "endswith", "count", "isdigit"}
)
_PLACEHOLDER = re.compile(r"%[sdi]|\{\d?(?::d)?\}")
_MAX_TEXT = 500
_MAX_NUMBER = 2**63


def binary(m: Machine, site: Site, op: str, left: Value, right: Value) -> Value:
    result = _binary(m, site, op, left, right)
    if not m.forward and not isinstance(result, Tensor):
        ranks.note_arithmetic(m, op, left, right, result)
    return result


def _binary(m: Machine, site: Site, op: str, left: Value, right: Value) -> Value:
    if op == "%" and (template := text_of(left)) is not None:
        return _fill(m, template, one_or_many(right))
    both = (*options(left), *options(right))
    if any(isinstance(x, Seq) for x in both) and op in "+*" and not any(isinstance(x, Tensor) for x in both):
        return containers.concatenate(m, left, right, op)
    if any(map(graphs.is_tensor_like, both)):
        if op == "%" and isinstance(left, Plain):
            graphs.read(m, right)
        return tensors.arithmetic(m, site, op, left, right)
    clocks = [next((x for x in options(side) if isinstance(x, Clock)), None) for side in (left, right)]
    if clocks[0] and clocks[1]:
        return gpu.measure(m, site, clocks[0], clocks[1]) if op == "-" else Plain()
    if clock := clocks[0] or clocks[1]:
        return clock
    a, b = constant(left), constant(right)
    if a and b and (folded := _fold(op, a, b)):
        return folded
    if op == "+" and a and isinstance(a.value, str):
        return _starting_with(a.value)
    if all(isinstance(x, (Const, Plain)) for x in both):
        return derived(left, right)
    if op == "%" and isinstance(left, Plain):
        graphs.read(m, right)
        return Plain()
    if not any(isinstance(x, Object) for x in both):
        return Plain()
    result = m.unknown(graph_of(left, right))
    result.operation = Operation(op, Invocation(site, [left, right]))
    return result


def derived(*operands: Value) -> Plain:
    """A number computed from others. It is still the time that one of them measured."""
    result = Plain()
    for operand in operands:
        if isinstance(operand, Plain):
            result.interval = result.interval or operand.interval
            result.may_be_array |= operand.may_be_array
    return result


def _fold(op: str, a: Const, b: Const) -> Const | None:
    value: Any
    if isinstance(a.value, str) and isinstance(b.value, str) and op in "+/":
        value = a.value + b.value if op == "+" else os.path.join(a.value, b.value)
        return Const(value, first_origin(a, b)) if len(value) < _MAX_TEXT else None
    if not (isinstance(a.value, (int, float)) and isinstance(b.value, (int, float)) and op in _ARITHMETIC):
        return None
    if b.value == 0 and op in ("/", "//", "%"):
        return None
    value = _ARITHMETIC[op](a.value, b.value)
    return Const(value, first_origin(a, b)) if abs(value) < _MAX_NUMBER else None


def interpolate(m: Machine, pieces: Sequence[Value]) -> Value:
    """The string that is made of these values."""
    graphs.read(m, *pieces, only_shows=True)
    known = [constant(piece) for piece in pieces]
    if all(known):
        text = "".join(str(piece.value) for piece in known if piece)
        if len(text) < _MAX_TEXT:
            return Const(text, first_origin(*filter(None, known)))
    return _starting_with(str(known[0].value) if known[0] else "")


def _starting_with(prefix: str) -> Plain:
    text = Plain()
    text.prefix = prefix
    return text


def _fill(m: Machine, template: str, values: Sequence[Value]) -> Value:
    literals = _PLACEHOLDER.split(template)
    if len(literals) != len(values) + 1:
        graphs.read(m, *values, only_shows=True)
        return _starting_with(literals[0])
    pieces: list[Value] = [Const(literals[0])]
    for value, literal in zip(values, literals[1:], strict=True):
        pieces += (value, Const(literal))
    return interpolate(m, pieces)


def call_string_method(m: Machine, text: Const, name: str, call: Invocation) -> Value:
    assert isinstance(text.value, str)
    if name == "format":
        return _fill(m, text.value, call.values())
    if name in ("resolve", "absolute", "as_posix"):  # a path is kept as its string
        return text
    if name == "join" and call.args and isinstance(items := by_default(call.args[0]), Seq):
        if not (items.is_exact and items.items):
            return Plain()
        joined = interpolate(m, [piece for item in items.items for piece in (text, item)][1:])
        return Const(joined.value, first_origin(joined, items)) if isinstance(joined, Const) else joined
    args = [constant(arg) for arg in call.args]
    if name not in _STRING_METHODS or not all(args) or call.keywords:
        return Plain()
    origin = first_origin(text, *filter(None, args))
    try:
        result = getattr(text.value, name)(*(arg.value for arg in args if arg))
    except (TypeError, ValueError):
        return Plain()
    if isinstance(result, list):
        return Seq([Const(item, origin) for item in result], origin=origin)
    return Plain() if isinstance(result, str) and len(result) > _MAX_TEXT else Const(result, origin)
