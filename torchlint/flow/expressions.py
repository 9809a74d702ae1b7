"""Evaluates expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from torchlint.flow import (
    attributes,
    calls,
    conditions,
    containers,
    definitions,
    graphs,
    loops,
    names,
    operators,
    statements,
    tensors,
)
from torchlint.flow.certainty import by_default, first_origin
from torchlint.flow.contents import graph_of
from torchlint.flow.context import Loop
from torchlint.flow.invocation import Invocation
from torchlint.flow.joins import join
from torchlint.flow.machine import Machine
from torchlint.flow.values import NONE, Const, Mapping, Plain, Scope, Seq, Value
from torchlint.syntax import ir


def evaluate(m: Machine, node: ir.Expr) -> Value:
    if type(node) is ir.Name:
        return names.load(m, node.id)
    if type(node) is ir.Attribute:
        return attributes.get(m, evaluate(m, node.value), node.name, node)
    if type(node) is ir.Constant:
        return Const(node.value)
    return _EVALUATORS[type(node)](m, node)


def call(m: Machine, node: ir.Call, is_statement: bool = False) -> Value:
    func = node.func
    if isinstance(func, ir.Attribute):
        receiver = evaluate(m, func.value)
        return calls.call_method(m, receiver, func.name, _arguments(m, node, is_statement))
    callee = evaluate(m, func)
    return calls.call(m, callee, _arguments(m, node, is_statement), func.id if isinstance(func, ir.Name) else "")


def _arguments(m: Machine, node: ir.Call, is_statement: bool) -> Invocation:
    invocation = Invocation(m.site(node), [], {}, None, None, is_statement, node)
    unplaced: list[Value] = []
    for arg in node.args:
        if isinstance(arg, ir.Comprehension):
            (unplaced if unplaced else invocation.args).append(_comprehension(m, arg))
        elif not isinstance(arg, ir.Starred):
            (unplaced if unplaced else invocation.args).append(evaluate(m, arg))
        elif (items := containers.to_seq(m, evaluate(m, arg.value))).is_exact and not unplaced:
            invocation.args += items.items
        else:
            unplaced += items.items or [m.unknown()]
    if unplaced:
        invocation.more_args = join(unplaced)
    for keyword in node.keywords:
        value = evaluate(m, keyword.value)
        if keyword.name:
            invocation.keywords[keyword.name] = value
        elif isinstance(value, Mapping):
            invocation.keywords.update((key, item) for key, item in value.entries.items() if isinstance(key, str))
            if not value.is_exact:
                invocation.more_keywords = m.unknown(graph_of(value.rest, *filter(None, [invocation.more_keywords])))
        else:
            invocation.more_keywords = m.unknown(graph_of(value, *filter(None, [invocation.more_keywords])))
    return invocation


def _subscript(m: Machine, node: ir.Subscript) -> Value:
    value = evaluate(m, node.value)
    index = evaluate(m, node.index)
    if isinstance(node.index, ir.Slice) and isinstance(index, Seq):
        return attributes.get_slice(m, value, index.items, m.site(node))
    return attributes.get_item(m, value, index, m.site(node))


def _slice(m: Machine, node: ir.Slice) -> Value:
    bounds = [evaluate(m, bound) if bound else NONE for bound in (node.lower, node.upper, node.step)]
    graphs.read(m, *bounds)
    return Seq(bounds)


def _unary(m: Machine, node: ir.UnaryOp) -> Value:
    if node.op == "not":
        return conditions.negate(conditions.observe(m, node.operand))
    operand = evaluate(m, node.operand)
    if graphs.is_tensor_like(operand):
        return tensors.view(operand)
    return Plain() if isinstance(operand, Const) else operand


def _if_else(m: Machine, node: ir.IfExp) -> Value:
    return conditions.branch(m, node.test, lambda: evaluate(m, node.body), lambda: evaluate(m, node.orelse)) or NONE


def _display(m: Machine, node: ir.Display) -> Value:
    items: list[Value] = []
    is_exact = True
    for item in node.items:
        if isinstance(item, ir.Starred):
            more = containers.to_seq(m, evaluate(m, item.value))
            items += more.items
            is_exact &= more.is_exact and not more.origin
        else:
            items.append(evaluate(m, item))
    return containers.new_seq(m, items, is_exact)


def _dict(m: Machine, node: ir.Dict) -> Value:
    mapping = containers.new_mapping(m)
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            containers.update(m, mapping, evaluate(m, value))
        else:
            containers.put(m, mapping, evaluate(m, key), evaluate(m, value))
    return mapping


def _maybe_later(m: Machine, node: ir.Comprehension) -> Value:
    """A generator runs when it is consumed, in the grad mode of that time."""
    with m.grad_mode(m.doubt_grad() if node.kind == "generator" else None):
        return _comprehension(m, node)


def _comprehension(m: Machine, node: ir.Comprehension) -> Value:
    result = containers.new_mapping(m) if node.key else containers.new_seq(m, [])
    outer = m.scope
    m.scope = Scope(m.time, outer.path, outer)
    _walk_clause(m, node, result, 0)
    m.scope = outer
    return result


def _walk_clause(m: Machine, node: ir.Comprehension, result: Seq | Mapping, depth: int) -> None:
    if depth == len(node.clauses):
        if isinstance(result, Seq):
            containers.add_items(m, result, [evaluate(m, node.element)])
        elif node.key:
            containers.put(m, result, evaluate(m, node.key), evaluate(m, node.element))
        return
    clause = node.clauses[depth]

    def visit(item: Value) -> None:
        statements.assign(m, clause.target, item)
        _if_all(m, clause.conditions, lambda: _walk_clause(m, node, result, depth + 1))

    source = evaluate(m, clause.iterable)
    loops.iterate(m, Loop(m.site(node), m.frame, is_comprehension=True), source, visit)
    result.origin = first_origin(result, by_default(source))


def _if_all(m: Machine, tests: Sequence[ir.Expr], then: Callable[[], None]) -> None:
    if tests:
        conditions.branch(m, tests[0], lambda: _if_all(m, tests[1:], then), lambda: None)
    else:
        then()


def _yield(m: Machine, node: ir.Yield) -> Value:
    value = evaluate(m, node.value) if node.value else NONE
    on_yield = m.activation.on_yield
    if on_yield and node.delegates:
        loops.iterate(m, Loop(m.site(node), m.frame), value, on_yield)
    elif on_yield:
        on_yield(value)
    return m.unknown()


def _walrus(m: Machine, node: ir.Walrus) -> Value:
    value = evaluate(m, node.value)
    names.store(m, node.name, value)
    return value


def _binary(m: Machine, node: ir.BinOp) -> Value:
    return operators.binary(m, m.site(node), node.op, evaluate(m, node.left), evaluate(m, node.right))


_EVALUATORS: dict[type, Callable[[Machine, Any], Value]] = {
    ir.Opaque: lambda m, node: Plain(),
    ir.FString: lambda m, node: operators.interpolate(m, [evaluate(m, part) for part in node.parts]),
    ir.Subscript: _subscript,
    ir.Slice: _slice,
    ir.Starred: lambda m, node: evaluate(m, node.value),
    ir.Call: call,
    ir.BinOp: _binary,
    ir.UnaryOp: _unary,
    ir.BoolOp: lambda m, node: conditions.short_circuit(m, node),
    ir.Compare: lambda m, node: conditions.compare(m, node),
    ir.IfExp: _if_else,
    ir.Display: _display,
    ir.Dict: _dict,
    ir.Comprehension: _maybe_later,
    ir.Await: lambda m, node: evaluate(m, node.value),
    ir.Yield: _yield,
    ir.Walrus: _walrus,
    ir.Function: lambda m, node: definitions.make_function(m, node),
}
