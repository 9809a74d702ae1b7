"""Executes statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torchlint.flow import (
    attributes,
    calls,
    conditions,
    containers,
    definitions,
    expressions,
    imports,
    loops,
    managers,
    names,
    operators,
    regions,
    tensors,
    watch,
)
from torchlint.flow.contents import graph_of
from torchlint.flow.context import Guard, Loop
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Arm, Machine, Stop
from torchlint.flow.values import NONE, Clock, Const, External, Mapping, Object, Plain, Seq, Value
from torchlint.syntax import ir


def execute(m: Machine, body: Sequence[ir.Stmt]) -> None:
    if m.frame.function:
        m.budget.spend(m.frame.path, len(body))
    outer = m.statement
    for statement in body:
        m.statement = statement
        forwards, since = m.forward_count, len(m.activity)
        _EXECUTORS[type(statement)](m, statement)
        if m.forward_count != forwards and not isinstance(statement, (ir.Import, ir.ImportFrom)):
            regions.record(m, m.site(statement), since)
        if m.stop:
            break
    m.statement = outer


def assign(m: Machine, target: ir.Expr, value: Value) -> None:
    if isinstance(target, ir.Name):
        names.store(m, target.id, value)
    elif isinstance(target, ir.Attribute):
        holder = expressions.evaluate(m, target.value)
        watch.attribute_write.tell(m, holder, target.name, value, m.site(target))
        attributes.set_(m, holder, target.name, value)
    elif isinstance(target, ir.Subscript):
        holder = expressions.evaluate(m, target.value)
        attributes.set_item(m, holder, expressions.evaluate(m, target.index), value, m.site(target))
    elif isinstance(target, ir.Display):
        if any(isinstance(item, ir.Starred) for item in target.items):
            items = [loops.element(m, value)] * len(target.items)
        else:
            items = loops.unpack(m, value, len(target.items))
        for part, item in zip(target.items, items, strict=True):
            assign(m, part, item)
    elif isinstance(target, ir.Starred):
        assign(m, target.value, containers.new_seq(m, [value], is_exact=False))


def _evaluate(m: Machine, node: ir.Evaluate) -> None:
    if isinstance(node.value, ir.Call):
        expressions.call(m, node.value, is_statement=True)
    elif not isinstance(node.value, (ir.Constant, ir.Opaque)):
        expressions.evaluate(m, node.value)


def _assign(m: Machine, node: ir.Assign) -> None:
    forwards = m.forward_count
    value = expressions.evaluate(m, node.value)
    if m.forward_count != forwards:
        regions.note_kept(m, value)
    for target in node.targets:
        assign(m, target, value)


def _annotated_assign(m: Machine, node: ir.AnnAssign) -> None:
    if node.value:
        _assign(m, ir.Assign(node.start, node.end, [node.target], node.value))


def _augmented_assign(m: Machine, node: ir.AugAssign) -> None:
    forwards = m.forward_count
    before, operand = expressions.evaluate(m, node.target), expressions.evaluate(m, node.value)
    held = before.contents if isinstance(before, Object) and before.net else before
    if isinstance(held, Seq) and node.op == "+":
        more = containers.to_seq(m, operand)
        containers.add_items(m, held, more.items, more.is_exact)
        return
    after = operators.binary(m, m.site(node), node.op, before, operand)
    watch.accumulation.tell(m, before, operand, after)
    tensors.absorb(before, after)
    if m.forward_count != forwards:
        regions.note_kept(m, after)
    is_running_total = isinstance(after, Plain) and not isinstance(after, Clock)
    assign(m, node.target, Plain() if is_running_total or isinstance(after, Const) else after)


def _return(m: Machine, node: ir.Return) -> None:
    forwards = m.forward_count
    value = expressions.evaluate(m, node.value) if node.value else NONE
    if m.forward_count != forwards:
        regions.note_kept(m, value)
    m.activation.returns.append((value, m.guards[m.activation.guard_depth :]))
    m.stop = m.stop or Stop.RETURN


def _stop(reason: Stop) -> Callable[[Machine, ir.Node], None]:
    def stop(m: Machine, node: ir.Node) -> None:
        m.stop = reason

    return stop


def _assert(m: Machine, node: ir.Assert) -> None:
    subject = conditions.observe(m, node.test)
    if subject.several_when:
        m.guards += (Guard(subject, True, None, implies_several=True),)


def _delete(m: Machine, node: ir.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ir.Name) and target.id in m.scope:
            m.write(m.scope, target.id, m.unknown())
        elif isinstance(target, ir.Subscript):
            key = Invocation(m.site(target), [expressions.evaluate(m, target.index)])
            if isinstance(holder := expressions.evaluate(m, target.value), (External, Seq, Mapping)):
                calls.call_method(m, holder, "pop", key)


def _if(m: Machine, node: ir.If) -> None:
    walked: list[Sequence[ir.Stmt]] = []
    start = m.time

    def take(body: Sequence[ir.Stmt]) -> None:
        walked.append(body)
        execute(m, body)

    # Not `partial`: it calls from C, and Python 3.12 allows only some hundred such levels.
    conditions.branch(m, node.test, lambda: take(node.body), lambda: take(node.orelse))
    if len(walked) == 1 and m.frame.function and not m.forward:
        dead = node.orelse if walked[0] is node.body else node.body
        if dead:
            regions.note_dead_branch(m, dead, start)


def _while(m: Machine, node: ir.While) -> None:
    def body() -> None:
        conditions.observe(m, node.test)
        execute(m, node.body)

    loops.forget_constants(m, node.assigned)
    loops.repeat(m, Loop(m.site(node), m.frame), body)
    conditions.observe(m, node.test)
    _after_loop(m, node)


def _for(m: Machine, node: ir.For) -> None:
    def visit(item: Value) -> None:
        assign(m, node.target, item)
        execute(m, node.body)

    source = expressions.evaluate(m, node.iterable)
    loops.forget_constants(m, node.assigned)
    loop = Loop(m.site(node), m.frame, start=0 if m.forward or m.building else m.tick())
    watch.loop_start.tell(m, loop, source)
    loops.iterate(m, loop, source, visit)
    _after_loop(m, node)


def _after_loop(m: Machine, node: ir.For | ir.While) -> None:
    if node.orelse:
        m.fork([Arm(partial(execute, m, node.orelse)), Arm(lambda: None)])


def _with(m: Machine, node: ir.With, position: int = 0) -> None:
    if position == len(node.items):
        execute(m, node.body)
        return
    item = node.items[position]

    def body(entered: Value) -> None:
        if item.target:
            assign(m, item.target, entered)
        _with(m, node, position + 1)

    first_forward = len(m.forwards)
    manager = expressions.evaluate(m, item.manager)
    managers.enter(m, manager, m.site(item.manager), body)
    if len(m.forwards) > first_forward + 1:
        watch.managed_passes.tell(m, manager, m.forwards[first_forward:])


def _try(m: Machine, node: ir.Try) -> None:
    """Handlers start from the end of the body: most of it has run by the time that it is interrupted."""
    guards = m.guards
    execute(m, node.body)
    stop, m.stop = m.stop, None

    def succeed() -> None:
        m.stop = stop
        if not stop:
            execute(m, node.orelse)

    def handle(handler: ir.Handler) -> None:
        if handler.name:
            names.store(m, handler.name, Plain())
        execute(m, handler.body)

    m.guards = guards
    failures = [Arm(partial(handle, handler), Guard(node, False, False)) for handler in node.handlers]
    m.fork([Arm(succeed, Guard(node, True, True)), *failures])
    m.guards = guards
    if node.finalbody:
        stop, m.stop = m.stop, None
        execute(m, node.finalbody)
        m.stop = m.stop or stop


def _match(m: Machine, node: ir.Match) -> None:
    subject = expressions.evaluate(m, node.subject)

    def enter(case: ir.Case) -> None:
        for name in case.captures:
            names.store(m, name, m.unknown(graph_of(subject)))
        if case.guard:
            conditions.observe(m, case.guard)
        execute(m, case.body)

    arms = []
    for case in node.cases:
        verdicts = [conditions.relate("==", subject, expressions.evaluate(m, value)) for value in case.values or ()]
        certain = [bool(verdict.value) for verdict in verdicts if verdict and not verdict.origin]
        if verdicts and len(certain) == len(verdicts) and not any(certain):
            continue
        arms.append(Arm(partial(enter, case), Guard(case, True, None)))
        if any(certain) and not case.guard:
            break
    else:
        arms.append(Arm(lambda: None))
    m.fork(arms)


_EXECUTORS: dict[type, Callable[[Machine, Any], object]] = {
    ir.Function: lambda m, node: definitions.define_function(m, node),
    ir.Class: lambda m, node: definitions.define_class(m, node),
    ir.Evaluate: _evaluate,
    ir.Assign: _assign,
    ir.AnnAssign: _annotated_assign,
    ir.AugAssign: _augmented_assign,
    ir.Return: _return,
    ir.Raise: _stop(Stop.RAISE),
    ir.Break: _stop(Stop.LOOP),
    ir.Continue: _stop(Stop.LOOP),
    ir.Pass: lambda m, node: None,
    ir.Delete: _delete,
    ir.Assert: _assert,
    ir.Declare: lambda m, node: names.declare(m, node),
    ir.Import: lambda m, node: imports.import_modules(m, node),
    ir.ImportFrom: lambda m, node: imports.import_members(m, node),
    ir.If: _if,
    ir.While: _while,
    ir.For: _for,
    ir.With: _with,
    ir.Try: _try,
    ir.Match: _match,
}
