"""Records the tensors that a loop adds to a total or appends to a list."""

from __future__ import annotations

from msgspec import Struct

from torchlint.flow import watch
from torchlint.flow.contents import graph_of, leaves
from torchlint.flow.context import Round
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.topics import lineage
from torchlint.flow.topics.gradient_events import Keep
from torchlint.flow.topics.gradient_owners import Cast
from torchlint.flow.values import Mapping, Object, Seq, Tensor, Unknown, Value
from torchlint.knowledge import training
from torchlint.syntax import ir


class _Kept(Struct):
    in_lists: dict[Value, list[Keep]] = {}
    emptied: set[Seq] = set()
    meters: dict[Value, tuple[Round, ...]] = {}
    """The meters of libraries, each with the rounds in which it was made or last reset."""
    in_meters: dict[Value, list[Keep]] = {}
    outputs: set[Value] = set()
    """What modules have returned. Each tensor of a larger result is given its graph, but may not have it."""
    total: tuple[Value, Keep] | None = None
    """The latest total, which is about to be stored."""


def _record(m: Machine, value: Value, holder: Value, outlived: tuple[Round, ...] | None) -> Keep | None:
    if not m.rounds or m.forward or m.building or not m.grad:
        return None
    is_total = not isinstance(holder, Seq)
    sources = lineage.sources(value) if is_total and isinstance(value, Unknown) else lineage.sources_within(value)
    if not sources:
        return None
    token = m.ledger(Cast).token
    graph = graph_of(*m.ledger(_Kept).outputs.intersection(sources))
    keep = Keep(m.here, frozenset(map(token, sources)), token(holder), is_total, outlived, graph)
    keep.is_last_operand = value in sources and not (isinstance(value, Unknown) and value.attributes and not is_total)
    m.note(keep)
    return keep


def _add_to_total(m: Machine, target: ir.Expr, operand: Value, total: Value, is_last_operand: bool = True) -> None:
    if keep := _record(m, operand, total, None if isinstance(target, ir.Name) else ()):
        keep.is_last_operand &= is_last_operand
        m.ledger(_Kept).total = total, keep


@watch.module_call
def _note_output(m: Machine, module: Object, call: Invocation, result: Value) -> None:
    if not m.forward and m.rounds and isinstance(result, Tensor) and not result.is_mask:
        name = lineage.short_name(result.operation) if result.operation else ""
        if name not in training.CUTS_GRAPH:
            m.ledger(_Kept).outputs.add(result)


@watch.accumulation
def _add_in_place(m: Machine, before: Value, operand: Value, after: Value) -> None:
    if isinstance(statement := m.statement, ir.AugAssign) and statement.op == "+":
        _add_to_total(m, statement.target, operand, after)


@watch.arithmetic
def _add_and_assign(m: Machine, result: Tensor) -> None:
    if m.forward or not (m.rounds and isinstance(statement := m.statement, ir.Assign) and result.operation):
        return
    formula, target, call = statement.value, statement.targets[0], result.operation.call
    if not (isinstance(formula, ir.BinOp) and formula.op in ("+", "/") and call.site == m.site(formula)):
        return
    addition, operands = formula, call.args
    if formula.op == "/":  # a running mean
        dividend = operands[0]
        if not (isinstance(formula.left, ir.BinOp) and isinstance(dividend, Tensor) and dividend.operation):
            return
        addition, operands = formula.left, dividend.operation.call.args
    text = m.project.text(m.frame.path)
    left, right = (_has_term(x, text[target.start : target.end], text) for x in (addition.left, addition.right))
    if addition.op == "+" and left != right and len(operands) == 2:
        _add_to_total(m, target, operands[left], result, is_last_operand=left and addition is formula)


def _has_term(formula: ir.Expr, total: str, text: str) -> bool:
    if isinstance(formula, ir.BinOp) and formula.op in ("+", "*"):
        return _has_term(formula.left, total, text) or _has_term(formula.right, total, text)
    match formula:
        case ir.Call(func=ir.Attribute(value=holder, name="get"), args=[key, _]):
            return f"{text[holder.start : holder.end]}[{text[key.start : key.end]}]" == total
    return text[formula.start : formula.end] == total


@watch.storing
def _store_total(m: Machine, holder: Value, born: int, value: Value) -> None:
    if m.rounds and not m.forward and (kept := m.ledger(_Kept)).total and kept.total[0] is value:
        kept.total[1].outlived = tuple(x for x in m.rounds if born < x.loop.start)
        kept.total = None


@watch.method_call("append")
def _append(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if isinstance(receiver, Seq) and len(call.args) == 1:
        _add_to_list(m, receiver, call.args[0])


@watch.storing
def _store_in_container(m: Machine, holder: Value, born: int, value: Value) -> None:
    if m.rounds and isinstance(holder, Mapping) and isinstance(value, Seq) and not value.items:
        _release_lists(m, holder)  # an empty list may take the place of any of them
    statement = m.statement
    is_extended = isinstance(statement, ir.AugAssign) and isinstance(statement.value, ir.Display)
    if is_extended and isinstance(holder, Seq) and (keep := _add_to_list(m, holder, value)):
        keep.is_last_operand = False


def _add_to_list(m: Machine, items: Seq, value: Value) -> Keep | None:
    if not (m.rounds and items.born) or items in (kept := m.ledger(_Kept)).emptied:
        return None
    if keep := _record(m, value, items, tuple(x for x in m.rounds if x not in items.made_in[0])):
        kept.in_lists.setdefault(items, []).append(keep)
    return keep


@watch.method_call("{pop,popleft,clear}")
def _empty(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if m.rounds and isinstance(receiver, (Seq, Mapping)):
        _release_lists(m, receiver)


def _release_lists(m: Machine, holder: Value) -> None:
    for items in leaves(holder, 1):
        _release(m, m.ledger(_Kept).in_lists.get(items, []))


def _release(m: Machine, keeps: list[Keep]) -> None:
    for keep in keeps:
        keep.outlived = tuple(x for x in keep.outlived or () if x not in m.rounds)


@watch.library_call("collections.deque")
def _make_window(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if isinstance(result, Seq) and call.get(1, "maxlen"):
        m.ledger(_Kept).emptied.add(result)


@watch.library_call(training.SUMMING_METERS)
def _make_meter(m: Machine, name: str, call: Invocation, result: Value) -> None:
    m.ledger(_Kept).meters[result] = m.rounds


@watch.method_call("update")
def _add_to_meter(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if m.rounds and call.args and receiver in (kept := m.ledger(_Kept)).meters:
        outlived = tuple(x for x in m.rounds if x not in kept.meters[receiver])
        if keep := _record(m, call.args[0], receiver, outlived):
            keep.is_last_operand = False
            kept.in_meters.setdefault(receiver, []).append(keep)


@watch.method_call("reset")
def _reset_meter(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if receiver in (kept := m.ledger(_Kept)).meters:
        kept.meters[receiver] = m.rounds
        _release(m, kept.in_meters.get(receiver, []))
