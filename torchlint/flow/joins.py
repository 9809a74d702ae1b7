"""What a value is after two paths meet."""

from __future__ import annotations

from collections.abc import Iterable

from torchlint.findings import Site
from torchlint.flow.contents import graph_of
from torchlint.flow.invocation import Invocation
from torchlint.flow.values import (
    CHANGEABLE,
    EITHER,
    NONE,
    Clock,
    Const,
    Device,
    OneOf,
    Operation,
    Origin,
    Parameter,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
    options,
)

_MAX_OPTIONS = 32
_MAX_CONSTANTS = 6
_MAX_UNKNOWNS = 3
_MERGE_WINDOW = 8
"""How many of the latest options a new one is compared with. It keeps a join linear."""
_NOWHERE = Site("", 0, 0)


def join(values: Iterable[Value], default: Value | None = None, origin: Origin | None = None) -> Value:
    """A value that stands for any of `values`. `default` is the one on the path taken when nothing is set."""
    values = list(values)
    if len(values) == 1 and not isinstance(values[0], OneOf):
        return values[0]
    distinct: list[Value] = []
    mergeable: list[int] = []
    for option in {id(option): option for value in values for option in options(value)}.values():
        if _can_merge(option):
            for index in mergeable[-_MERGE_WINDOW:]:
                if merged := _merge(distinct[index], option):
                    distinct[index] = merged
                    break
            else:
                mergeable.append(len(distinct))
                distinct.append(option)
        else:
            distinct.append(option)
    if len(distinct) <= 1:
        return distinct[0] if distinct else NONE
    if len(distinct) > _MAX_CONSTANTS and sum(isinstance(x, Const) for x in distinct) > _MAX_CONSTANTS:
        distinct = [*(x for x in distinct if not isinstance(x, Const)), Plain()]
    if len(distinct) > _MAX_OPTIONS:
        return Unknown(0, graph_of(*distinct))
    vague = [x for x in distinct if isinstance(x, Unknown) and not x.net] if len(distinct) > _MAX_UNKNOWNS else ()
    if len(vague) > _MAX_UNKNOWNS:
        distinct = [*(x for x in distinct if x not in vague), Unknown(0, graph_of(*vague))]
    if Tensor in map(type, distinct):
        # A total that starts at 0 or None is a tensor wherever it matters.
        distinct = [x for x in distinct if not isinstance(x, Const)]
    if len(distinct) == 1:
        return distinct[0]
    if isinstance(default, OneOf):
        origin, default = origin or default.origin, default.default
    return OneOf(tuple(distinct), default, origin or CHANGEABLE)


def join_devices(a: Device | None, b: Device | None) -> Device | None:
    """A GPU wins: work that runs there under a flag still has to be waited for."""
    if a and a.is_gpu:
        return b if b and b.is_gpu and (not a.is_certain or a.site is None) else a
    if b and b.is_gpu:
        return b
    return a and b


def _can_merge(value: Value) -> bool:
    if type(value) is Unknown:
        return not value.net and (bool(value.graph) or _is_bare(value))
    if type(value) is Seq:
        return value.is_exact and len(value.items) > 1 and not isinstance(value.items[0], Const)
    return type(value) in (Const, Tensor, Plain, Clock)


def _merge(a: Value, b: Value) -> Value | None:
    """One value for both, if they are alike enough."""
    if isinstance(a, Const):
        is_same = isinstance(b, Const) and a.value == b.value and type(a.value) is type(b.value)
        return (a if a.origin else b) if is_same else None
    if isinstance(a, Tensor):
        return _merge_tensors(a, b)
    if isinstance(b, Tensor):
        return _merge_tensors(b, a)
    if type(a) is not type(b):
        return None
    match a, b:
        case Clock(), Clock():
            return a if a.read.order > b.read.order else b
        case Plain(), Plain():
            return b if b.prefix or b.may_be_array or b.several_when is not None else a
        case Unknown(), Unknown() if _is_bare(a) and _is_bare(b):
            return a if b.graph <= a.graph else Unknown(a.attributes.born, a.graph | b.graph)
        case Seq(), Seq() if len(a.items) == len(b.items):
            pairs = zip(a.items, b.items, strict=True)
            return Seq([x if x is y else _join_items(x, y) for x, y in pairs], origin=a.origin or b.origin)
    return None


def _join_items(a: Value, b: Value) -> Value:
    # Lists can hold themselves, so nested ones are not merged any further.
    return OneOf((a, b), None, CHANGEABLE) if isinstance(a, Seq) and isinstance(b, Seq) else join((a, b))


def _merge_tensors(a: Tensor, b: Value) -> Value | None:
    if isinstance(a, Parameter) or isinstance(b, Parameter):
        return None
    if isinstance(b, Tensor):
        merged = Tensor(a.graph | b.graph, join_devices(a.device, b.device))
        merged.is_mask = a.is_mask or b.is_mask
        merged.is_made_up = a.is_made_up and b.is_made_up
        merged.is_detached = a.is_detached and b.is_detached
        merged.wants_grad = a.wants_grad or b.wants_grad
        merged.operation = a.operation if a.operation is b.operation else _either(a, b)
        return merged
    if type(b) is Plain or (isinstance(b, Unknown) and b.graph and not b.net):
        merged = Tensor(a.graph | b.graph, a.device)
        merged.is_detached = a.is_detached and not b.graph
        merged.operation = _either(a, b)
        return merged
    return None


def on_each_path(value: Value | None) -> list[Value]:
    """What a tensor was on the two paths that met in it. Empty if it is no such tensor."""
    operation = value.operation if isinstance(value, Tensor) else None
    return operation.call.args if operation and operation.name == EITHER else []


def _either(a: Tensor, b: Value) -> Operation:
    return Operation(EITHER, Invocation(_NOWHERE, [a, b]))


def _is_bare(value: Unknown) -> bool:
    return not (value.net or value.attributes or value.holder or value.is_unpickled)
