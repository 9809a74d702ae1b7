"""Calls of code that we cannot see. It may do anything with what it gets, so we claim nothing afterwards."""

from __future__ import annotations

from torchlint.flow import calls, containers, forward, gpu, graphs, modules, randomness, tensors, watch
from torchlint.flow.contents import graph_of
from torchlint.flow.events import BlindCall, Mark, Step, WorkKind
from torchlint.flow.invocation import Invocation
from torchlint.flow.joins import join_devices
from torchlint.flow.machine import GRAD, Machine
from torchlint.flow.values import DEVICE, Function, GradMode, Object, Partial, Plain, Tensor, Unknown, Value, options
from torchlint.knowledge import pytorch, reproducibility, standard, training


def call_value(m: Machine, callee: Value, call: Invocation, name: str) -> Value:
    if isinstance(callee, Object):
        device = join_devices(gpu.device_of(callee), gpu.common_device(call.values()))
        if m.forward:
            # Only a module that is switched between modes is known to be a model, and no loss.
            is_part = isinstance(callee, Unknown) and (m.forward.is_training is not None or _is_in_model(callee))
            return forward.run_layer(m, callee, call, device, is_part and any(map(_may_be_tensor, call.values())))
        if isinstance(callee, Unknown) and _is_called_like_model(callee, call):
            modules.recognise(callee)
            return forward.call_module(m, callee, call)
        if DEVICE in callee.attributes:  # what is moved to a device and then called is a module or a loss
            result = tensors.combine(m, call.site, [callee, *call.values()], WorkKind.FORWARD)
            graphs.lend(result.graph)
            return result
    m.run.note_unresolved(name, m)
    if m.grad and call.args:
        m.note(BlindCall(call.site))
    product = call_anything(m, name, call, is_imported=False, is_function=True)
    randomness.note_factory(m, call.site, product)
    return product


def _is_called_like_model(callee: Unknown, call: Invocation) -> bool:
    source = callee
    while isinstance(source.holder, Unknown):
        source = source.holder
    return source.is_unpickled and any(map(_may_be_tensor, call.values()))


def _is_in_model(part: Object | None) -> bool:
    while isinstance(part, Unknown) and not part.net:
        part = part.holder
    return bool(part and part.net and part.net.has_weights)


def _may_be_tensor(value: Value) -> bool:
    return not isinstance(value, (Plain, Function))


def call_method(m: Machine, receiver: Object, name: str, call: Invocation) -> Value:
    if not receiver.net:
        if name in pytorch.MOVING_METHODS or name in pytorch.CONVERTING_METHODS:  # a tensor, or a module
            if name in pytorch.MOVING_METHODS and (target := tensors.move(m, gpu.device_of(receiver), name, call)):
                m.write(receiver.attributes, DEVICE, target)
            return receiver
        if name == "requires_grad_" and not receiver.graph:
            modules.freeze(m, receiver, call.get(0, "requires_grad") or Plain())
            return receiver
        if name == "backward" and call.args and graph_of(call.args[0]) and not receiver.graph:
            graphs.differentiate(m, call.site, call.args[0])
            return Plain()
        is_tensor = name in pytorch.TENSOR_EVIDENCE or (receiver.graph and name not in standard.INERT_METHODS)
        if is_tensor and isinstance(receiver, Unknown):
            m.run.note_unresolved(name, m)
            return tensors.call_method(m, tensors.as_tensor(receiver), name, call)
        if name in standard.INERT_METHODS:
            if name == "format":
                graphs.read(m, *call.values(), only_shows=True)
            return m.unknown(graph_of(receiver, *call.values()))
    m.run.note_unresolved(name, m)
    if name == "step" and m.latest.backward:
        m.emit(Step(call.site))
    if m.forward and receiver.net:
        device = join_devices(gpu.device_of(receiver), gpu.common_device(call.values()))
        return forward.run_layer(m, receiver, call, device, any(map(graphs.is_tensor_like, call.values())))
    graphs.lend(receiver.graph)
    if isinstance(receiver, Unknown) and not receiver.net:
        _blur(receiver)
    is_from_library = isinstance(receiver, Unknown) and receiver.is_from_library
    result = call_anything(m, name, call, is_imported=False, is_function=False, receiver=receiver)
    result.graph |= receiver.graph
    result.is_from_library = is_from_library
    if not call.values() and _is_in_model(receiver):
        result.holder = receiver
    return result


def _blur(settings: Unknown) -> None:
    """A method that we cannot see may replace whatever we saw stored, as a configuration's `merge` does."""
    if not settings.is_blurred:
        settings.is_blurred = True
        for part in settings.attributes.values():
            if isinstance(part, Unknown):
                _blur(part)


def call_anything(
    m: Machine, name: str, call: Invocation, *, is_imported: bool, is_function: bool, receiver: Object | None = None
) -> Unknown:
    watch.unseen_call.tell(m, name, call, receiver)
    is_harmless = isinstance(receiver, Unknown) and receiver.is_from_library
    values = call.values()
    result = m.unknown(graph_of(*values))
    if device := gpu.common_device([value for value in values if isinstance(value, Tensor)]):
        result.attributes[DEVICE] = device
    if m.forward and name not in containers.METHODS and not training.MAY_DIFFERENTIATE.search(name):
        pass  # inside a model, it is one more operation
    elif call.is_statement or is_imported:
        graphs.escape(m, *values)
    else:
        graphs.lend(result.graph)
    graphs.mark_read(result.graph)
    m.has_lost_sight |= bool(m.rounds and values)
    gpu.wait(m)
    m.latest.launch = m.tick()
    if m.forward:
        m.forward.is_opaque = True
    elif not is_harmless or result.graph:
        m.activity.append(Mark.UNKNOWN_CODE)

    is_there_for_effect = call.is_statement and is_function
    may_set_up = is_there_for_effect and not m.rounds and not m.forward
    if (
        may_set_up
        or name.rpartition(".")[2] in m.loaded.seeding_functions
        or (not is_harmless and _mentions_seeding(name, call))
    ):
        randomness.may_seed(m, call.site)
    for value in values:
        for option in options(value):
            if isinstance(option, Object) and option.net and is_there_for_effect:
                modules.freeze(m, option, Plain())
            elif isinstance(option, GradMode):
                m.write(m.state, GRAD, m.doubt_grad())
            elif isinstance(option, (Function, Partial)):
                call_back(m, option, call)
    return result


def _mentions_seeding(name: str, call: Invocation) -> bool:
    given = (value.origin.option or "" for value in call.args if value.origin)
    spelled = (keyword.name or "" for keyword in call.node.keywords) if call.node else ()
    return any(map(reproducibility.MAY_SEED.search, (name, *spelled, *given)))


def call_back(m: Machine, callback: Value, call: Invocation) -> None:
    """Walk a function that unknown code may call, at a time and in a grad mode of its choosing."""
    with gpu.set_aside(m), m.grad_mode(m.doubt_grad()):
        result = calls.call(m, callback, Invocation(call.site, more_args=m.unknown(), more_keywords=m.unknown()))
    graphs.escape(m, result)
