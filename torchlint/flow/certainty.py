"""Tells what holds in every run from what holds only when the user sets nothing."""

from __future__ import annotations

from torchlint.flow.values import CHANGEABLE, Const, OneOf, Origin, Seq, Value, constant


def is_none(value: Value | None) -> bool:
    """Whether an argument is left out, or is None in every run."""
    return value is None or (isinstance(value, Const) and value.value is None and not value.origin)


def is_always_on(flag: Value | None) -> bool:
    return isinstance(flag, Const) and bool(flag.value) and not flag.origin


def is_always_off(flag: Value | None) -> bool:
    """Whether an argument is left out, or is false in every run."""
    return flag is None or (isinstance(flag, Const) and not flag.value and not flag.origin)


def stays_on(flag: Value | None) -> bool:
    """Whether an argument that is on unless it is given is so here, at least by default."""
    return flag is None or (isinstance(flag, Const) and bool(flag.value))


def is_usually_off(flag: Value | None) -> bool:
    known = constant(flag)
    return known is not None and not known.value


def by_default(value: Value) -> Value:
    if isinstance(value, OneOf) and value.default:
        return soften(value.default, value.origin or CHANGEABLE)
    return value


def soften(value: Value, origin: Origin = CHANGEABLE) -> Value:
    """The same value, as one that may also be something else."""
    if value.origin is None:
        if isinstance(value, Const):
            softened = Const(value.value, origin)
            softened.several_when = value.several_when
            return softened
        if isinstance(value, Seq) and value.is_exact and all(isinstance(x, Const) for x in value.items):
            return Seq([soften(item, origin) for item in value.items], origin=origin)
    return value


def first_origin(*values: Value) -> Origin | None:
    """The origin that a result takes from its operands: an option's, if there is one."""
    found = None
    for value in values:
        if value.origin:
            if value.origin.option:
                return value.origin
            found = value.origin
    return found
