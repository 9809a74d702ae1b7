"""Applies what is known of a library call."""

from __future__ import annotations

import importlib
from functools import cache

from torchlint.flow import calls, definitions, gpu, graphs, modules, operators, randomness, tensors, unknown, watch
from torchlint.flow.contents import graph_of
from torchlint.flow.events import ProcessLaunch, RankSetup, Step, WorkKind
from torchlint.flow.invocation import Invocation
from torchlint.flow.library import data
from torchlint.flow.library.handlers import HANDLERS, Handler
from torchlint.flow.machine import DEFAULT_DEVICE, Machine, Stop
from torchlint.flow.values import (
    CPU,
    FALSE,
    GPU,
    NO_GRAPH,
    NONE,
    Const,
    Foreign,
    Function,
    GradMode,
    Instance,
    Operation,
    Partial,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
    options,
)
from torchlint.knowledge import ecosystem, lookup, pytorch, standard
from torchlint.knowledge.traits import USES_OF_GENERATORS, Trait

WEIGHTS = "<weights>"
_EFFECTS = frozenset(
    {Trait.STARTS_CUDA, Trait.WAITS, Trait.TRAINS, Trait.DIFFERENTIATES, Trait.LAUNCHES_PROCESS, Trait.EXITS}
    | {Trait.CALLS_BACK, Trait.JOINS_RANKS}
    | USES_OF_GENERATORS
)


@cache
def _handlers() -> dict[str, Handler]:
    for name in ("arguments", "environment", "launchers", "python", "pytorch", "reflection"):
        importlib.import_module(f"{__package__}.{name}")
    return HANDLERS


def call(m: Machine, name: str, call: Invocation) -> Value:
    declared = m.declared(name) if m.project.declared else None
    result = call_declared(m, name, declared, call) if declared else _call_undeclared(m, name, call)
    if m.project.declared and isinstance(result, Unknown) and result not in call.values():
        result.made_by = name
    for watcher in watch.library_call[name]:
        watcher(m, name, call, result)
    return result


def _call_undeclared(m: Machine, name: str, call: Invocation) -> Value:
    handler = _handlers().get(name)
    if handler and (result := handler(m, call)):
        return result
    traits = lookup.traits(name)
    if not traits:
        m.run.note_unresolved(name.rpartition(".")[2], m)
        return unknown.call_anything(m, name, call, is_imported=True, is_function=True)
    result = _result(m, name, traits, call)
    if not traits.isdisjoint(_EFFECTS):
        _apply_effects(m, name, traits, call, result)
    return result


def call_declared(m: Machine, name: str, traits: frozenset[Trait], call: Invocation) -> Value:
    """Do what the settings say that a function does. One that seeds may get its seed from anywhere."""
    result = _result(m, name, traits, call)
    _apply_effects(m, name, traits | {Trait.HAS_DEFAULT_SEED}, call, result)
    return result


def call_method(m: Machine, receiver: Foreign, name: str, invocation: Invocation) -> Value:
    qualified = f"{receiver.kind}.{name}"
    if qualified in _handlers():
        return call(m, qualified, invocation.with_first(receiver))
    if _has_own_row(qualified, receiver.kind):
        result = call(m, qualified, invocation)
        if isinstance(result, Tensor) and not invocation.args:
            result.device = gpu.device_of(receiver)
        if isinstance(result, Tensor) and Trait.RETURNS_DETACHED not in lookup.traits(qualified):
            result.graph |= receiver.graph
        return result
    return _harmless(m, invocation, receiver)


def _has_own_row(method: str, kind: str) -> bool:
    """Whether the tables describe the method, and do not just match it with its class's pattern."""
    traits = lookup.traits(method)
    return traits != lookup.traits(kind) and traits != lookup.traits(f"{kind.rpartition('.')[0]}.?")


def call_inherited(m: Machine, instance: Instance, name: str, invocation: Invocation) -> Value | None:
    for base in instance.cls.library_bases:
        if not lookup.traits(f"{base}.{name}").isdisjoint(_EFFECTS):
            return call(m, f"{base}.{name}", invocation)
        if name in ecosystem.LIGHTNING_LOGGERS and base.startswith("lightning."):
            graphs.mark_read(graph_of(*invocation.values()))
            return NONE
    return None


def call_object(m: Machine, callee: Foreign, invocation: Invocation) -> Value:
    if isinstance(callee.contents, Seq) or Trait.DRAWS_WHEN_USED in lookup.traits(callee.kind):
        return data.transform(m, callee, invocation)
    if callee.kind.startswith("torch"):
        return tensors.combine(m, invocation.site, invocation.values())
    return unknown.call_anything(m, callee.kind, invocation, is_imported=False, is_function=False)


def _apply_effects(m: Machine, name: str, traits: frozenset[Trait], call: Invocation, result: Value) -> None:
    if Trait.STARTS_CUDA in traits:
        gpu.start_cuda(m, call.site, is_query=Trait.RETURNS_PLAIN in traits)
    if Trait.DIFFERENTIATES in traits:
        outputs = call.get(0, "outputs") or next(iter(call.values()), NONE)
        graphs.differentiate(m, call.site, outputs)
    if Trait.TRAINS in traits:
        m.emit(Step(call.site))
    if Trait.WAITS in traits:
        gpu.wait(m)
    if Trait.JOINS_RANKS in traits:
        m.emit(RankSetup(call.site))
    if Trait.LAUNCHES_PROCESS in traits:
        m.emit(ProcessLaunch(call.site))
    if not traits.isdisjoint(USES_OF_GENERATORS) and Trait.MAKES_MODULE not in traits:
        randomness.apply_traits(m, name, traits, call, result)
    if Trait.CALLS_BACK in traits and call.args and isinstance(call.args[0], (Function, Partial)):
        calls.call(m, call.args[0], Invocation(call.site, more_args=m.unknown()))
    if Trait.EXITS in traits:
        m.stop = Stop.RAISE


def _result(m: Machine, name: str, traits: frozenset[Trait], call: Invocation) -> Value:
    values = call.values()
    if Trait.RETURNS_TENSOR in traits:
        result = tensors.combine(m, call.site, values, WorkKind.KERNEL if Trait.IS_HEAVY in traits else WorkKind.LIGHT)
        result.operation = Operation(name, call)
        if "out" in call.keywords:
            tensors.absorb(call.keywords["out"], result)
        return result
    if Trait.RETURNS_PLAIN in traits:
        if Trait.IGNORES_VALUES not in traits:
            graphs.read(m, *values, only_shows=name in standard.SHOWING_FUNCTIONS)
        plain = operators.derived(*values)
        plain.may_be_array = name.startswith(standard.ARRAY_MAKERS)
        plain.is_made_up = Trait.DRAWS_NUMPY in traits
        return plain
    if Trait.RETURNS_NEW_TENSOR in traits:
        return _new_tensor(m, name, traits, call)
    if Trait.RETURNS_DETACHED in traits:
        result = tensors.combine(m, call.site, values)
        if Trait.IGNORES_VALUES not in traits:
            graphs.mark_read(result.graph)
        result.graph, result.wants_grad, result.is_detached = NO_GRAPH, False, True
        result.operation = Operation(name, call)
        return result
    if Trait.RETURNS_MASK in traits:
        return tensors.mask(m, call.site, values)
    if Trait.RETURNS_ARGUMENT in traits and values:
        return values[0]
    if Trait.READS_CLOCK in traits:
        return gpu.read_clock(m, call.site)
    if Trait.DISABLES_GRAD in traits:
        if call.args and isinstance(function := call.args[-1], (Function, Partial)):
            return definitions.decorate(m, GradMode(FALSE), function, call)
        mode = call.get(0, "mode") if name.startswith("torch.") else None
        return GradMode(FALSE if mode is None or (isinstance(mode, Const) and mode.value is True) else m.unknown())
    return _object(m, name, traits, call)


def _object(m: Machine, name: str, traits: frozenset[Trait], call: Invocation) -> Value:
    made = Foreign(m.time, pytorch.OPTIMIZER if Trait.MAKES_OPTIMIZER in traits else name)
    if Trait.MAKES_MODULE in traits:
        modules.initialise(m, made, name, call)
    elif Trait.MAKES_LOADER in traits:
        data.initialise_loader(made, call)
    elif Trait.MAKES_CONTAINER in traits or Trait.RETURNS_OBJECT in traits:
        made.graph = graph_of(*call.values())
        data.initialise_holder(m, made, traits, call)
    elif Trait.MAKES_OPTIMIZER in traits:
        made.attributes[WEIGHTS] = call.get(0, "params") or m.unknown()
    else:
        return _harmless(m, call)
    return made


def _harmless(m: Machine, call: Invocation, *more: Value) -> Value:
    result = m.unknown(graph_of(*call.values(), *more))
    result.is_from_library = True
    if call.is_statement:
        graphs.lend(result.graph)
    if any(isinstance(value, GradMode) for value in call.values()):
        unknown.call_anything(m, "", call, is_imported=True, is_function=False)
    graphs.read(m, *call.values())
    return result


def _new_tensor(m: Machine, name: str, traits: frozenset[Trait], call: Invocation) -> Tensor:
    graphs.read(m, *call.args)
    given = call.keywords.get("device") or m.state.get(DEFAULT_DEVICE)
    device = GPU if name.startswith("torch.cuda.") else CPU
    if given is not None:
        device = tensors.destination("to", Invocation(call.site_of(None, "device"), [given])) or CPU
    if device.is_gpu and device.is_certain:
        gpu.start_cuda(m, call.site, device)
    if device.is_gpu and Trait.MAKES_UP_DATA not in traits and not name.endswith(pytorch.COMPUTED_ON_DEVICE):
        gpu.wait(m)  # its values are copied from the host
    result = Tensor(device=device)
    result.operation = Operation(name, call)
    result.is_made_up = Trait.MAKES_UP_DATA in traits or all(_is_literal(arg) for arg in call.args)
    result.wants_grad = tensors.asks_for_grad(call)
    result.is_detached = not result.wants_grad
    if device.is_gpu:
        m.latest.launch = m.tick()
    return result


def _is_literal(value: Value) -> bool:
    return all(
        isinstance(x, Const)
        or (isinstance(x, Plain) and x.is_made_up)
        or (isinstance(x, Seq) and x.is_exact and all(isinstance(i, (Const, Seq)) for i in x.items))
        for x in options(value)
    )
