"""Decides conditions where it can, and walks both ways where it cannot."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from torchlint.flow import count_flags, expressions, graphs, ranks, tensors
from torchlint.flow.certainty import first_origin
from torchlint.flow.context import EVERY_RANK, Guard, SomeRanks
from torchlint.flow.joins import join
from torchlint.flow.machine import GRAD, Arm, Machine
from torchlint.flow.values import (
    CHANGEABLE,
    HAS_GPU,
    Class,
    Const,
    Device,
    Foreign,
    Function,
    GradMode,
    Instance,
    Mapping,
    OneOf,
    Partial,
    Plain,
    Seq,
    Unknown,
    Value,
    constant,
    options,
    text_of,
)
from torchlint.syntax import ir

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "is": lambda a, b: type(a) is type(b) and a == b,
    "is not": lambda a, b: type(a) is not type(b) or a != b,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, whole: item in whole,
    "not in": lambda item, whole: item not in whole,
}
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}
_NEVER_NONE = (Function, Class, Partial, Instance, Foreign, Seq, Mapping, Device, GradMode)


def truth(value: Value) -> Const | None:
    """Whether a value is true: for certain, or with an origin, by default."""
    match value:
        case Const():
            return value if isinstance(value.value, bool) else Const(bool(value.value), value.origin)
        case Seq() if value.is_exact:
            return Const(bool(value.items), value.origin or (None if value.items else CHANGEABLE))
        case Function() | Class() | Partial() | Device() | GradMode():
            return Const(True)
        case OneOf():
            return _decide_each(value, truth)
    return None


def _decide_each(value: OneOf, decide: Callable[[Value], Const | None]) -> Const | None:
    verdicts = [decide(option) for option in value.options]
    first = verdicts[0]
    if first and all(verdict and verdict.value == first.value for verdict in verdicts):
        return Const(first.value, first_origin(*filter(None, verdicts)))
    verdict = decide(value.default) if value.default else None
    return Const(verdict.value, verdict.origin or value.origin or CHANGEABLE) if verdict else None


def branch(
    m: Machine, test: ir.Expr, then: Callable[[], Value | None], otherwise: Callable[[], Value | None]
) -> Value | None:
    while isinstance(test, ir.UnaryOp) and test.op == "not":
        test, then, otherwise = test.operand, otherwise, then
    subject = observe(m, test)
    while subject.opposite:
        subject, then, otherwise = subject.opposite, otherwise, then
    verdict = truth(subject)
    if verdict and verdict.origin is None:
        return then() if verdict.value else otherwise()
    for guard in m.guards:
        if guard.subject is subject:
            return then() if guard.outcome else otherwise()
    holds, fails = _guard(subject, True, verdict), _guard(subject, False, verdict)
    if split := ranks.split_of(m, subject):
        holds, fails = _for_ranks(m, holds, split, test), _for_ranks(m, fails, split, test)
    if holds.implies_several:
        then = partial(count_flags.walk_marking, m, then)
    elif fails.implies_several:
        otherwise = partial(count_flags.walk_marking, m, otherwise)
    return m.fork([Arm(then, holds), Arm(otherwise, fails)])


def _for_ranks(m: Machine, guard: Guard, split: ranks.Split | None, test: ir.Expr) -> Guard:
    mask = split[guard.outcome] if split else EVERY_RANK
    return guard._replace(ranks=SomeRanks(mask, m.site(test), m.frame)) if 0 < mask < EVERY_RANK else guard


def _guard(subject: Value, outcome: bool, verdict: Const | None) -> Guard:
    is_default = verdict.value == outcome if verdict else None
    several_when = count_flags.several_when(subject)
    several = None if several_when is None else several_when == outcome
    return Guard(subject, outcome, is_default, several, verdict.origin if verdict else None)


def observe(m: Machine, test: ir.Expr) -> Value:
    """Evaluate something for its truth, which a tensor must bring to the host."""
    value = expressions.evaluate(m, test)
    if not isinstance(value, (Const, Plain)):
        graphs.read(m, *filter(graphs.is_tensor_like, options(value)))
    if isinstance(test, (ir.Call, ir.Subscript)) and count_flags.is_marked_entry(m, test):
        value = Plain()
        value.several_when = True
    return value


def negate(value: Value) -> Value:
    verdict = truth(value)
    result = Const(not verdict.value, verdict.origin) if verdict else Plain()
    result.opposite = value
    if (several_when := count_flags.several_when(value)) is not None:
        result.several_when = not several_when
    return result


def short_circuit(m: Machine, node: ir.BoolOp) -> Value:
    decides = node.op == "or"
    left = observe(m, node.left)
    verdict = truth(left)
    if verdict and verdict.origin is None:
        return left if verdict.value == decides else expressions.evaluate(m, node.right)
    guards, subject, outcome = m.guards, left, not decides
    if left.opposite:
        subject, outcome = left.opposite, decides
    m.guards += (_for_ranks(m, _guard(subject, outcome, truth(subject)), ranks.split_of(m, subject), node.left),)
    grad = m.state[GRAD]
    right = expressions.evaluate(m, node.right)
    m.doubt_switch(grad)
    m.guards = guards
    second = truth(right)
    if isinstance(right, Const) and right.value is decides and right.origin is None:
        return right
    default: Value | None
    if verdict:
        default = left if verdict.value == decides else right
    else:
        default = right if second and second.value == decides and isinstance(second.value, bool) else None
    origin = first_origin(*filter(None, (verdict, second))) or CHANGEABLE
    several = count_flags.several_when(right)
    if several is None:
        several = count_flags.several_when(left)
    joined = join((left, right), default, origin)
    split = ranks.combine(m, node.op, left, right)
    is_distinct = not isinstance(joined, (Const, Plain, Unknown)) or joined not in (left, right)
    if several is None and split is None and is_distinct:
        return joined
    # A guard on the result says nothing certain about either operand, so it must be a value of its own.
    result = OneOf(options(joined), constant(default), origin)
    result.several_when = several
    if split:
        ranks.note_test(m, result, split)
    return result


def compare(m: Machine, node: ir.Compare) -> Value:
    left = expressions.evaluate(m, node.left)
    rights = [expressions.evaluate(m, comparator) for comparator in node.comparators]
    op, right = node.ops[0], rights[0]
    if op in _MIRRORED:
        if any(graphs.is_tensor_like(option) for value in (left, *rights) for option in options(value)):
            return tensors.mask(m, m.site(node), [left, *rights])
        for value in (left, *rights):
            if isinstance(value, Plain) and value.interval:
                value.interval.is_deadline = True
    if isinstance(left, Unknown) and text_of(right) == "cuda" and getattr(node.left, "name", None) == "type":
        left = Const("cuda", HAS_GPU)
    result = (relate(op, left, right) if len(rights) == 1 else None) or Plain()
    result.several_when = _shows_several(op, left, right)
    if len(rights) == 1 and ranks.is_rank(m, left):
        ranks.note_comparison(m, result, _ORDERINGS[op], right)
    elif len(rights) == 1 and op in _MIRRORED and ranks.is_rank(m, right):
        ranks.note_comparison(m, result, _ORDERINGS[_MIRRORED[op]], left)
    return result


def relate(op: str, left: Value, right: Value) -> Const | None:
    if isinstance(left, OneOf):
        return _decide_each(left, lambda option: relate(op, option, right))
    if isinstance(right, Const) and right.value is None and isinstance(left, _NEVER_NONE) and op in _ORDERINGS:
        return Const(op in ("is not", "!="), right.origin or left.origin)
    if not isinstance(left, Const):
        return None
    other: object
    if known := constant(right):
        other, origin = known.value, first_origin(left, known)
    elif isinstance(right, Seq) and right.is_exact and right.items and op in ("in", "not in"):
        items = [item for item in right.items if isinstance(item, Const)]
        if len(items) < len(right.items):
            return None
        other, origin = [item.value for item in items], first_origin(left, right, *items)
    else:
        return None
    try:
        return Const(_ORDERINGS[op](left.value, other), origin)
    except (TypeError, KeyError):
        return None


def _shows_several(op: str, left: Value, right: Value) -> bool | None:
    """The outcome under which a comparison such as `count > 1` rules out a single device."""
    if op in ("in", "not in"):
        return op == "in" if isinstance(left, Const) and left.value == "," else None
    if isinstance(left, Const) and left.origin is None and not (isinstance(right, Const) and right.origin is None):
        op, right = _MIRRORED.get(op, ""), left
    if op not in _MIRRORED or not isinstance(right, Const) or type(right.value) is not int or right.value < 1:
        return None
    holds_for_one, holds_for_many = _ORDERINGS[op](1, right.value), _ORDERINGS[op](max(right.value, 2) + 1, right.value)
    return not holds_for_one if holds_for_one != holds_for_many or op == "==" else None
