"""Forward passes: whether a module's call records a graph, and what it leaves on the GPU."""

from __future__ import annotations

from typing import NamedTuple

from torchlint.findings import Site
from torchlint.flow import attributes, calls, gpu, graphs, modules, tensors, watch
from torchlint.flow.contents import graph_of, leaves, parts
from torchlint.flow.events import Forward, Work, WorkKind
from torchlint.flow.invocation import Invocation
from torchlint.flow.joins import join, join_devices
from torchlint.flow.machine import QUEUE, Machine
from torchlint.flow.values import (
    FALSE,
    FROZEN,
    Const,
    Device,
    Foreign,
    Graph,
    Instance,
    Mapping,
    Object,
    OneOf,
    Operation,
    Parameter,
    Seq,
    Store,
    Tensor,
    Unknown,
    Value,
)
from torchlint.knowledge import layers, pytorch


class Summary(NamedTuple):
    """What one call of a module did, for the next call that is like it."""

    result: Value
    layer: Site | None
    waits: bool
    leaves_work: bool
    output_depends_on_grad: bool
    is_opaque: bool


def call_module(m: Machine, module: Object, call: Invocation, is_inherited: bool = False) -> Value:
    """`is_inherited` runs the `forward` of a library's base class, as `super().forward` does."""
    device = join_devices(gpu.device_of(module), gpu.common_device(call.values()))
    if m.forward:
        result = _run(m, m.forward, module, call, device, is_inherited)
    else:
        result = _run_outermost(m, module, call, device, is_inherited)
    watch.module_call.tell(m, module, call, result)
    return result


def _run_outermost(m: Machine, module: Object, call: Invocation, device: Device | None, is_inherited: bool) -> Value:
    inputs = call.values()
    data = [leaf for value in inputs for leaf in leaves(value, 2) if isinstance(leaf, (Tensor, Object))]
    forward = Forward(call.site, modules.is_training(module), upstream=graph_of(*inputs))
    forward.has_made_up_input = any(isinstance(x, Tensor) and x.is_made_up for x in data)
    forward.has_input_that_wants_grad = any(isinstance(x, Tensor) and x.wants_grad for x in data)
    forward.outlives = m.frame.depth
    m.forward = m.emit(forward)
    m.forwards.append(forward)
    m.forward_count += 1
    forward.is_opaque = m.has_hooks or isinstance(module, Unknown)
    result = _run(m, forward, module, call, device, is_inherited)
    m.forward = None
    forward.is_read = False
    if isinstance(module, Unknown) and call.is_statement:
        graphs.lose(m, forward.upstream)
    is_plain_layer = isinstance(module, Foreign) and not module.kind.endswith("Loss")
    if not forward.layer and not is_plain_layer:
        graphs.mark_read(forward.upstream)
    graph = forward.upstream | {forward} if forward.layer else forward.upstream
    m.activity.append(graph)
    return _carrying(m, result, graph, device)


def _run(
    m: Machine, forward: Forward, module: Object, call: Invocation, device: Device | None, is_inherited: bool
) -> Value:
    if not isinstance(module, Instance) or is_inherited or not module.cls.find("forward"):
        return _run_library_module(m, forward, module, call, device)

    flags = tuple(map(_flag, call.values()))
    key = (module, m.grad, modules.is_training(module), bool(device and device.is_gpu), flags, *call.keywords)
    if summary := m.remembered.summaries.get(key):
        if summary.waits:
            gpu.wait(m)
        if summary.leaves_work:
            gpu.queue(m, call.site, WorkKind.FORWARD, device)
        forward.layer = forward.layer or summary.layer
        forward.output_depends_on_grad |= summary.output_depends_on_grad
        forward.is_opaque |= summary.is_opaque
        graph = graph_of(*call.values())
        return _carrying(m, summary.result, graph | {forward} if summary.layer else graph, device, replaces=True)

    earlier_layer, forward.layer = forward.layer, None
    start, side_effects = m.tick(), m.side_effects
    m.modules_running.append(module)
    result = calls.call(m, attributes.get(m, module, "forward"), call)
    m.modules_running.pop()
    layer, forward.layer = forward.layer, earlier_layer or forward.layer
    if m.side_effects == side_effects:
        leaves_work = any(work.order > forward.order and not _is_paced(work, m) for work in m.state[QUEUE])
        m.remembered.summaries[key] = Summary(
            result, layer, m.latest.wait > start, leaves_work, forward.output_depends_on_grad, forward.is_opaque
        )
    return result


def _flag(argument: Value) -> object:
    """As much of an argument as may change what a pass does."""
    if isinstance(argument, Const) and not argument.origin:
        return argument.value
    return argument if isinstance(argument, Object) and argument.net else type(argument)


def _is_paced(work: Work, m: Machine) -> bool:
    """Whether it is only the last round of a loop that waits in every round."""
    return any(round_.loop.waits for round_ in work.rounds if round_ not in m.rounds)


def _run_library_module(m: Machine, forward: Forward, module: Object, call: Invocation, device: Device | None) -> Value:
    assert module.net
    if isinstance(module.contents, Seq) and module not in m.modules_running:
        m.modules_running.append(module)
        value = join(call.values()) if call.values() else m.unknown()
        for layer in list(module.contents.items):
            value = calls.call_with(m, layer, call, value)
            if isinstance(value, Tensor) and modules.is_optional(layer, module.contents):
                value = tensors.view(value)
                value.operation = None
        m.modules_running.pop()
        return value
    for kind, inputs in pytorch.FAST_PATH_WITHOUT_GRAD.items():
        if module.net.kind.startswith(kind):
            may_have_mask = len(call.args) > inputs or call.has_more or any("mask" in name for name in call.keywords)
            forward.output_depends_on_grad |= may_have_mask
    result = run_layer(m, module, call, device, module.net.has_weights)
    result.operation = Operation(module.net.kind, call)
    if module.net.waits:
        gpu.wait(m)
    if head := _new_head(module, call):
        return calls.call_with(m, head, call, result)
    return result


def _new_head(model: Object, call: Invocation) -> Object | None:
    """The last part of a library's classifier, if the program has put in its own and the call runs it."""
    assert model.net
    if not model.net.kind.startswith(layers.CLASSIFIERS) or model.net.kind.startswith(layers.NOT_CLASSIFIERS):
        return None
    if call.node and getattr(call.node.func, "name", "").endswith("features"):
        return None
    heads = (model.attributes.get(name) for name in layers.HEADS)
    return next((x for x in heads if isinstance(x, Object) and x.net and not isinstance(x, Unknown)), None)


def run_layer(m: Machine, layer: Object, call: Invocation, device: Device | None, has_weights: bool) -> Tensor:
    """Run a layer that we cannot see into, as a part of the current forward pass."""
    assert m.forward
    if isinstance(layer, Unknown):
        m.forward.is_opaque = True
        watch.unseen_layer.tell(m, layer)
    result = Tensor(graph_of(*call.values()), device)
    if has_weights and m.grad and _has_trainable_weights(m, layer):
        m.forward.layer = m.forward.layer or call.site
        result.graph |= {m.forward}
    gpu.queue(m, call.site, WorkKind.FORWARD if has_weights else WorkKind.LIGHT, device)
    return result


def _has_trainable_weights(m: Machine, layer: Object) -> bool:
    if (
        isinstance(layer, Unknown)
        and FROZEN not in layer.attributes
        and any(map(modules.may_be_frozen, m.modules_running))
    ):
        return False
    if not modules.may_be_frozen(layer):
        return True
    new_parts = (part for part in parts(layer) if isinstance(part, Object) and part.net and part.net.has_weights)
    return any(part.attributes.get(FROZEN, FALSE) is FALSE and not isinstance(part, Unknown) for part in new_parts)


def use_parameter(m: Machine, weight: Parameter, site: Site) -> None:
    if m.forward and m.grad and not weight.is_frozen:
        m.forward.layer = m.forward.layer or site


def _carrying(
    m: Machine, value: Value, graph: Graph, device: Device | None, replaces: bool = False, depth: int = 3
) -> Value:
    """A module's output, with the graph on every tensor in it: inside, we may have lost track of some."""

    def again(part: Value) -> Value:
        return _carrying(m, part, graph, device, replaces, depth - 1)

    if isinstance(value, Seq) and depth:
        return Seq(
            [again(item) for item in value.items] or [Tensor(graph, device)], value.is_exact and bool(value.items)
        )
    if isinstance(value, OneOf) and depth:
        return join(map(again, value.options))
    if isinstance(value, Mapping) and depth:
        entries = Store(m.time)
        entries.update((key, again(item)) for key, item in value.entries.items())
        mapping = Mapping(entries, value.is_exact)
        mapping.rest.items = [again(item) for item in value.rest.items]
        return mapping
    if isinstance(value, (Tensor, Seq, OneOf, Mapping)) or (isinstance(value, Object) and not value.net):
        own = tensors.as_tensor(value)
        result = Tensor(graph if replaces else graph | own.graph, own.device or device)
        result.is_mask, result.operation = own.is_mask, own.operation
        return result
    return value


def merge_parts(m: Machine, site: Site, first: int, result: Value) -> None:
    """A module's method that returns a graph is one forward pass, however many layers it calls."""
    if m.forward:
        return
    inner = [forward for forward in m.forwards[first:] if forward.whole is None]
    returned = {forward.top for forward in graph_of(result)}
    if not any(forward in returned for forward in inner):
        return
    recording = [forward for forward in inner if forward.layer]
    lead = recording[0] if recording else inner[0]
    whole = m.emit(Forward(site, lead.is_training, lead.has_made_up_input, layer=lead.layer, first_part=lead))
    whole.upstream = frozenset(x for forward in inner for x in forward.upstream if x.order < inner[0].order)
    whole.outlives = m.frame.depth
    for forward in inner:
        forward.whole = whole
        whole.take_over(forward)
    m.forwards[first:] = [whole]
