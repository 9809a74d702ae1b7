"""What becomes of a recorded graph: it is differentiated, read, kept, or lost from sight."""

from __future__ import annotations

from collections.abc import Sequence

from torchlint.findings import Site
from torchlint.flow import gpu, regions, watch
from torchlint.flow.contents import graph_of, leaves
from torchlint.flow.events import Backward, Forward, Mark, WorkKind
from torchlint.flow.machine import Machine
from torchlint.flow.values import (
    CPU,
    DEVICE,
    Clock,
    Const,
    Function,
    Graph,
    Instance,
    Mapping,
    Object,
    Plain,
    Tensor,
    Unknown,
    Value,
)
from torchlint.syntax import ir
from torchlint.syntax.walk import walk


def is_tensor_like(value: Value) -> bool:
    if isinstance(value, Unknown):
        return not value.net and bool(value.graph or DEVICE in value.attributes)
    return isinstance(value, Tensor)


def is_unknown(value: Value) -> bool:
    return isinstance(value, Unknown) and not value.net


def differentiate(m: Machine, site: Site, outputs: Value) -> None:
    graph = graph_of(outputs)
    has_known_leaf = isinstance(outputs, Tensor) and outputs.wants_grad
    if not (graph or has_known_leaf) or m.has_hooks:
        # We lost track of this loss, so it may come from any pass that is still in reach.
        graph |= {forward for forward in m.forwards if _is_in_reach(m, forward.rounds)}
    graph |= {forward for forward in m.forwards if forward.is_lent and _is_in_reach(m, forward.rounds)}
    if m.forward:
        graph |= {m.forward}
    for forward in graph:
        forward.top.is_differentiated = True
    m.activity.append(Mark.BACKWARD)
    event = m.emit(Backward(site))
    m.latest.backward = event.order
    watch.backward.tell(m, event, outputs)
    m.side_effects += 1
    gpu.start_cuda(m, site, is_query=True)  # the engine looks for devices, even for tensors on the CPU
    gpu.queue(m, site, WorkKind.BACKWARD, gpu.common_device([outputs]))
    if m.has_own_backward:
        gpu.wait(m)


def _is_in_reach(m: Machine, rounds: tuple[object, ...]) -> bool:
    return all(a is b for a, b in zip(rounds, m.rounds, strict=False))


def escape(m: Machine, *values: Value) -> None:
    """Hand values to code that may do anything with them, now or later."""
    for value in values:
        for leaf in leaves(value) if m.forwards else (value,):
            graph = leaf.graph
            if isinstance(leaf, Function) and leaf.closure.parent and m.forwards:
                graph = graph_of(*_captured(leaf))
            elif isinstance(leaf, Instance) and not leaf.net:
                leaf.is_escaped = True
            lose(m, graph)


def return_to_unknown(m: Machine, result: Value, forwards: Sequence[Forward]) -> None:
    """A caller that we cannot see gets a function's result, and whatever its passes left in older objects."""
    escape(m, result)
    for forward in forwards:
        forward.top.escapes |= forward.top.is_stored


def _captured(function: Function) -> list[Value]:
    used = {node.id for node in walk(function.node) if isinstance(node, ir.Name)}
    return [value for name, value in function.closure.items() if name in used]


def lose(m: Machine, graph: Graph) -> None:
    for forward in graph:
        forward.top.escapes = True
        m.side_effects += 1


def lend(graph: Graph) -> None:
    for forward in graph:
        forward.top.is_lent = True


def keep(m: Machine, holder: Value, born: int, value: Value) -> None:
    """Note that a value is stored in a container, an object or an outer variable."""
    if isinstance(value, (Const, Plain)):
        if isinstance(value, Plain) and value.draw and isinstance(holder, (Object, Mapping)):
            value.draw.is_recorded = True
        return
    watch.storing.tell(m, holder, born, value)
    if born < m.activation.start and not m.building and regions.may_have_graph(value):
        m.activity.append(born)
    if not m.forwards:
        return
    regions.note_kept(m, value)
    graph = graph_of(value)
    if isinstance(holder, Object) and (holder.is_escaped or isinstance(holder, Unknown)):
        lose(m, graph)
    for forward in graph:
        if born < forward.order:
            forward.top.stored_since = min(forward.top.stored_since, born)
            m.side_effects += 1


def read(m: Machine, *values: Value, only_shows: bool = False) -> None:
    """Bring values to the host, which waits for any that are on a GPU."""
    for value in values:
        if isinstance(value, Const):
            continue
        for leaf in leaves(value, 2):
            if isinstance(leaf, Clock):
                leaf.read.is_shown |= only_shows
            elif isinstance(leaf, Plain) and leaf.draw:
                leaf.draw.is_recorded |= only_shows
            elif is_tensor_like(leaf):
                watch.host_read.tell(m, leaf)
                graph = (leaf.graph or leaf.history) if isinstance(leaf, Tensor) else leaf.graph
                # Printing the output of a model that is not in eval mode is a smoke test.
                mark_read(frozenset(x for x in graph if x.is_training is False) if only_shows and graph else graph)
                if gpu.device_of(leaf) != CPU:
                    gpu.wait(m)


def mark_read(graph: Graph) -> None:
    for forward in graph:
        forward.top.is_read = True
