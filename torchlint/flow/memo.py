"""Remembers calls that only compute a result from simple arguments, so that they are walked once."""

from __future__ import annotations

from typing import NamedTuple

from torchlint.flow.contents import leaves
from torchlint.flow.machine import Machine
from torchlint.flow.values import (
    Class,
    Const,
    External,
    Function,
    Instance,
    Mapping,
    Object,
    OneOf,
    Plain,
    Scope,
    Seq,
    Unknown,
    Value,
)

_TOO_RICH = object()


class Outcome(NamedTuple):
    result: Value
    waits: bool
    calls_unknown_code: bool


def call_key(m: Machine, function: Function, arguments: Scope) -> object | None:
    """What decides the outcome of a call. None if that is too much to compare."""
    if function.closure.parent is not None or function.class_scope is not None:
        return None
    describe = kind_of if m.building else _exactly
    described = tuple(map(describe, arguments.values()))
    if _TOO_RICH in described or (m.building and any(map(_is_module, arguments.values()))):
        return None
    return id(function.node), function.grad, m.grad, m.is_in_worker, described


def is_repeatable(m: Machine, result: Value) -> bool:
    """Whether a result can serve a second call. Within one model, like layers can."""
    return bool(m.building) or all(
        not leaf.graph and (type(leaf) in (Const, Plain, Seq, Mapping, OneOf) or _is_blank(leaf))
        for leaf in leaves(result)
    )


def kind_of(argument: Value) -> object:
    """What matters of an argument to a model's part: flags, names and other parts, but not sizes."""
    if isinstance(argument, Const):
        return argument.value if not isinstance(argument.value, (int, float)) or isinstance(argument.value, bool) else 0
    if isinstance(argument, Seq):
        return tuple(item for item in argument.items if isinstance(item, Instance))
    if isinstance(argument, Function):
        return id(argument.node)
    return argument if isinstance(argument, (Class, External)) or _is_module(argument) else None


def _exactly(argument: Value) -> object:
    if isinstance(argument, Const):
        return type(argument.value), argument.value, argument.origin
    if type(argument) is Plain:
        return _TOO_RICH if argument.interval else argument.prefix
    if isinstance(argument, OneOf) and all(type(option) in (Const, Plain) for option in argument.options):
        return *map(_exactly, argument.options), argument.default and _exactly(argument.default)
    return Unknown if _is_blank(argument) else _TOO_RICH


def _is_module(value: Value) -> bool:
    return isinstance(value, Object) and value.net is not None


def _is_blank(value: Value) -> bool:
    return isinstance(value, Unknown) and not (value.graph or value.net or value.is_unpickled)
