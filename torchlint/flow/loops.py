"""Iteration: how often a loop's body is walked, and with which item."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from torchlint.findings import Site
from torchlint.flow import attributes, calls, containers, functions, tensors
from torchlint.flow.certainty import by_default, soften
from torchlint.flow.contents import graph_of
from torchlint.flow.context import Guard, Loop, Round
from torchlint.flow.events import Mark
from torchlint.flow.invocation import Invocation
from torchlint.flow.joins import join
from torchlint.flow.library import data
from torchlint.flow.machine import PACED_LOOP, Machine
from torchlint.flow.values import (
    Const,
    Enumerated,
    Generator,
    Instance,
    Mapping,
    Object,
    OneOf,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
    options,
)

Visit = Callable[[Value], None]
_MAX_UNROLLED = 4
_MAX_UNROLLED_NESTING = 2
_MAX_UNROLLED_IN_COMPREHENSION = 16


def iterate(m: Machine, loop: Loop, source: Value, visit: Visit) -> None:
    if isinstance(source, OneOf) and isinstance(source.default, Seq) and _is_only_constants(source):
        source = by_default(source)
    if isinstance(source, Mapping):
        source = containers.keys(m, source)
    if isinstance(source, Enumerated):
        iterate(m, loop, source.source, lambda item: visit(Seq([Plain(), item])))
    elif isinstance(source, Generator):
        loop.may_block = True
        functions.resume(m, source, loop.site, lambda item: walk_round(m, Round(loop), lambda: visit(item)))
    elif isinstance(source, Seq) and _is_worth_unrolling(m, loop, source):
        guards = m.guards
        if source.origin:
            m.guards += (Guard(source, True, True, origin=source.origin),)
        for position, item in enumerate(list(source.items)):
            walk_round(m, Round(loop, position), partial(visit, item))
        m.guards = guards
    else:
        loop.may_block = any(isinstance(option, Object) for option in options(source))
        repeat(m, loop, lambda: visit(element(m, source, loop.site)))


def _is_only_constants(choice: OneOf) -> bool:
    return all(isinstance(x, Seq) and all(isinstance(item, Const) for item in x.items) for x in choice.options)


def _is_worth_unrolling(m: Machine, loop: Loop, seq: Seq) -> bool:
    if not (seq.is_exact and seq.items):
        return False
    if loop.is_comprehension and all(isinstance(item, Const) for item in seq.items):
        return len(seq.items) <= _MAX_UNROLLED_IN_COMPREHENSION and not m.building and not m.forward
    is_counting = all(isinstance(item, Const) and type(item.value) in (int, float) for item in seq.items)
    depth = sum(round_.item is not None for round_ in m.rounds)
    return len(seq.items) <= _MAX_UNROLLED and not is_counting and depth < _MAX_UNROLLED_NESTING


def repeat(m: Machine, loop: Loop, body: Callable[[], None]) -> None:
    """Walk a body, and once more if a clock reading or a graph may be carried into the next round."""
    start, first_forward = m.tick(), len(m.forwards)
    walk_round(m, Round(loop), body)
    may_carry_graph = m.latest.backward > start and any(
        forward.layer and not forward.top.may_be_needed for forward in m.forwards[first_forward:]
    )
    if not m.is_repeating and (may_carry_graph or (m.latest.clock_read > start and loop.queues_work)):
        m.is_repeating = True
        walk_round(m, Round(loop), body)
        m.is_repeating = False
    is_long = loop.may_block or m.latest.backward > start
    if is_long and loop.waits and loop.queues_work and not m.forward and not m.activation.is_in_module:
        m.write(m.state, PACED_LOOP, start)


def walk_round(m: Machine, round_: Round, body: Callable[[], None]) -> None:
    activation = m.activation
    outer = m.rounds, m.guards, activation.loop_exits
    m.rounds, activation.loop_exits = (*m.rounds, round_), []
    body()
    m.stop = None  # whatever ended this round, the loop may have run for none
    m.rejoin(activation.loop_exits)
    m.rounds, m.guards, activation.loop_exits = outer


def forget_constants(m: Machine, names: Sequence[str]) -> None:
    """Before a loop: what its body assigns may differ in a later round."""
    for name in names:
        value = m.scope.get(name)
        if isinstance(value, Const):
            m.write(m.scope, name, Plain() if type(value.value) in (int, float) else soften(value))


def element(m: Machine, source: Value, site: Site | None = None) -> Value:
    """Any one item of an iterable."""
    site = site or m.frame.call or Site(m.frame.path, 0, 0)
    match source:
        case Seq():
            item = containers.any_item(m, source)
            return Plain() if isinstance(item, Const) and not source.is_exact else item
        case Mapping() | Plain() | Const():
            return Plain()
        case Tensor():
            return tensors.view(source)
        case Enumerated():
            return Seq([Plain(), element(m, source.source, site)])
        case OneOf():
            return join(
                [element(m, option, site) for option in source.options if not isinstance(option, Const)] or [Plain()]
            )
        case Generator():
            items: list[Value] = []
            functions.resume(m, source, site, items.append)
            return join(items) if items else m.unknown()
        case Object() if data.is_loader(source):
            return data.next_batch(m, source, site)
        case Instance() if source.cls.find("__iter__"):
            iterator = calls.call_method(m, source, "__iter__", Invocation(site))
            if isinstance(iterator, Instance) and iterator.cls.find("__next__"):
                return calls.call_method(m, iterator, "__next__", Invocation(site))
            return m.unknown(graph_of(source)) if isinstance(iterator, Instance) else element(m, iterator, site)
        case Object():
            if not m.forward and _may_be_unseen_generator(source):
                m.activity.append(Mark.UNKNOWN_CODE)
            return attributes.get_item(m, source, Plain(), site)
    return m.unknown()


def _may_be_unseen_generator(source: Object) -> bool:
    """Fetching an item then runs code that we cannot see."""
    return isinstance(source, Unknown) and not (
        source.is_from_library or source.is_unpickled or source.net or source.graph
    )


def unpack(m: Machine, source: Value, count: int) -> list[Value]:
    if isinstance(source, OneOf):
        fitting = [
            option
            for option in source.options
            if not isinstance(option, Const)
            and not (
                isinstance(option, Seq) and option.is_exact and len(option.items) != count and not graph_of(option)
            )
        ]
        rows = [unpack(m, option, count) for option in fitting]
        if rows:
            return [join(column) for column in zip(*rows, strict=True)]
    if isinstance(source, Seq) and source.is_exact and len(source.items) == count:
        return list(source.items)
    if isinstance(source, Tensor):
        return [tensors.view(source) for _ in range(count)]
    if isinstance(source, Object) and not source.contents and not isinstance(source, Instance):
        return [attributes.get_item(m, source, Const(position), Site(m.frame.path, 0, 0)) for position in range(count)]
    item = soften(element(m, source))
    return [Plain() if type(item) is Plain else item for _ in range(count)]
