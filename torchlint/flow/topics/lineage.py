"""Follows a loss back through the operations that computed it."""

from __future__ import annotations

from torchlint.flow.contents import parts
from torchlint.flow.values import (
    EITHER,
    Const,
    Instance,
    Mapping,
    OneOf,
    Operation,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
    options,
)
from torchlint.knowledge import training

_MAX_ANCESTORS = 60
_MAX_DEPTH = 8


def short_name(operation: Operation) -> str:
    return operation.name.rpartition(".")[2]


def aliases(value: Value) -> list[Value]:
    """The values that are this one: on one of several paths, or before its use showed it to be a tensor."""
    found = [value]
    for known in found:  # grows as it is read
        if isinstance(known, OneOf):
            found += known.options
        elif isinstance(known, Tensor) and len(found) < _MAX_DEPTH:
            if known.operation and known.operation.name == EITHER:
                found += known.operation.call.args
            elif isinstance(known.base, Unknown):
                found.append(known.base)
    return found


def _inputs(value: Value) -> list[Value]:
    if isinstance(value, Seq):
        return value.items
    if isinstance(value, OneOf):
        return list(value.options)
    if not isinstance(value, Tensor) or value.is_detached:
        return []
    # Two views of one output may be quite different tensors, so the way does not lead to the base of a view.
    inputs = value.operation.call.values() if value.operation else []
    return [*inputs, value.base] if isinstance(value.base, Unknown) else inputs


def ancestors(loss: Value) -> list[Value]:
    """The loss and what it is computed from, nearest first."""
    found, seen = [loss], {id(loss)}
    for value in found:  # grows as it is read
        for part in _inputs(value) if len(found) < _MAX_ANCESTORS else ():
            if id(part) not in seen and isinstance(part, (Tensor, Unknown, Seq, OneOf)):
                seen.add(id(part))
                found.append(part)
    return found


def terms(loss: Value, summands: dict[Value, list[Value]], depth: int = _MAX_DEPTH) -> list[Value]:
    """A loss, and the losses that it is a weighted sum of. They have graphs, even if we saw none recorded."""
    found = aliases(loss)
    for value in list(found) if depth else ():
        args = summands.get(value, [])
        if not args and isinstance(value, (Tensor, Unknown)) and value.operation:
            name, args = short_name(value.operation), value.operation.call.args
            if name == "*":  # a weight is no loss
                factors = [x for x in args if not isinstance(x, (Const, Plain))]
                args = factors if len(factors) == 1 else []
            elif name != "+":
                args = args[:1] if name in ("/", "mean", "sum") else []
        found += [x for arg in args if isinstance(arg, (Tensor, Unknown)) for x in terms(arg, summands, depth - 1)]
        if len(found) > _MAX_ANCESTORS:
            break
    return found


def may_carry_graph(value: Value) -> bool:
    return isinstance(value, Seq) or bool(value.graph)


def sources(value: Value, depth: int = _MAX_DEPTH) -> list[Value]:
    """The value, and those whose graphs it has for certain."""
    if isinstance(value, (Const, Plain, Instance)) or not depth or (isinstance(value, Tensor) and value.is_detached):
        return []
    found = [value]
    if isinstance(value, Tensor) and value.base is not None:
        found += sources(value.base, depth - 1)
    elif isinstance(value, (Tensor, Unknown)) and value.operation and _keeps_graph(short_name(value.operation)):
        found += [x for arg in value.operation.call.args for x in sources(arg, depth - 1)]
    return found


def sources_within(value: Value) -> list[Value]:
    """Those of a tensor, or of the tensors in a tuple, a dictionary or a model's output."""
    held = [value, *parts(value)] if isinstance(value, (Seq, Mapping, OneOf, Unknown)) else [value]
    return [x for part in held if isinstance(part, (Tensor, Unknown)) for x in sources(part)]


def _keeps_graph(operation: str) -> bool:
    return operation in training.KEEPS_GRAPH or operation.endswith(training.LOSS_ENDINGS)


def is_weighted(loss: Value, depth: int = _MAX_DEPTH, names: frozenset[str] = training.WEIGHTING) -> bool:
    """Whether a loss is divided or multiplied at the end, or summed over its batch, on any path."""
    for option in options(loss):
        if isinstance(option, Tensor) and option.operation and depth:
            name, call = short_name(option.operation), option.operation.call
            reduction = call.keywords.get("reduction")
            if name in names or (isinstance(reduction, Const) and reduction.value == "sum"):
                return True
            inner = training.DIVIDING if name == "+" else names
            if name in (EITHER, "+", "mean", "scale") and any(is_weighted(x, depth - 1, inner) for x in call.args):
                return True
    return False
