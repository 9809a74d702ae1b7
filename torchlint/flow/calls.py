"""Sends a call to whatever can answer it."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from torchlint.flow import (
    attributes,
    containers,
    definitions,
    forward,
    functions,
    gpu,
    graphs,
    instances,
    modules,
    operators,
    tensors,
    unknown,
    watch,
)
from torchlint.flow.context import Guard
from torchlint.flow.invocation import Invocation
from torchlint.flow.library import dispatch
from torchlint.flow.machine import GRAD, Arm, Machine
from torchlint.flow.values import (
    NONE,
    Class,
    Clock,
    CommandGroup,
    Const,
    Decorator,
    External,
    Foreign,
    Function,
    GradMode,
    Instance,
    Mapping,
    Namespace,
    Object,
    OneOf,
    Partial,
    Plain,
    Seq,
    Super,
    Tensor,
    Unknown,
    Value,
    constant,
)
from torchlint.knowledge import pytorch, standard
from torchlint.knowledge.traits import Trait


def call(m: Machine, callee: Value, invocation: Invocation, name: str = "") -> Value:
    """`name` is what the callee is called at this place, if it is a plain name."""
    match callee:
        case Function():
            if m.project.declared and (declared := declared_traits(m, callee)):
                return dispatch.call_declared(m, callee.node.name, declared, invocation)
            return functions.call(m, callee, invocation)
        case External():
            return dispatch.call(m, callee.name, invocation)
        case Partial():
            bound = invocation.with_first(*callee.args)
            if callee.keywords:
                bound.keywords = {**callee.keywords, **bound.keywords}
            return call(m, callee.callee, bound, name)
        case Class():
            return instances.construct(m, callee, invocation)
        case Instance() if callee.cls.find("__call__"):
            return call_method(m, callee, "__call__", invocation)
        case Instance() if instances.is_autograd_function(callee.cls) and callee.cls.find("forward"):
            return _apply_autograd_function(m, invocation)
        case Object() if callee.net:
            return forward.call_module(m, callee, invocation)
        case Foreign():
            return dispatch.call_object(m, callee, invocation)
        case OneOf():
            return for_each(m, callee, lambda option: call(m, option, invocation, name))
        case CommandGroup():
            nothing = Invocation(invocation.site)
            if callee.function:
                call(m, callee.function, nothing)
            commands = [command for command in callee.commands if command is not callee]
            return m.fork([Arm(partial(call, m, command, nothing)) for command in commands or [NONE]])
        case GradMode() | Unknown(is_from_library=True) if _is_one_function(invocation):
            return definitions.decorate(m, callee, invocation.args[0], invocation)
    return unknown.call_value(m, callee, invocation, name)


def declared_traits(m: Machine, function: Function) -> frozenset[Trait]:
    """A function of the project goes by its module's name as imported, or by its path from the root."""
    path, scope = function.closure.path, function.class_scope
    inner = f"{scope.cls.node.name}.{function.node.name}" if scope and scope.cls else function.node.name
    from_root = os.path.splitext(os.path.relpath(path, m.project.root))[0].replace(os.sep, ".")
    modules = {m.loaded.namespaces[path].name, from_root.removeprefix("src.").removesuffix(".__init__")}
    return frozenset(trait for module in modules for trait in m.declared(f"{module}.{inner}"))


def _apply_autograd_function(m: Machine, invocation: Invocation) -> Value:
    result = tensors.combine(m, invocation.site, invocation.values())
    gpu.wait(m)  # it may run any extension's code, and so may its backward pass
    m.has_own_backward = True
    return result


def _is_one_function(invocation: Invocation) -> bool:
    return len(invocation.args) == 1 and isinstance(invocation.args[0], (Function, OneOf))


def for_each(m: Machine, choice: OneOf, action: Callable[[Value], Value]) -> Value:
    """Do something with whichever value it is. The program would fail on None, so that is left out."""
    usable = [option for option in choice.options if not (isinstance(option, Const) and option.value is None)]
    if len(usable) < 2:
        return action(usable[0] if usable else NONE)
    arms = []
    for option in usable:
        is_default = option is choice.default or None
        arms.append(Arm(partial(action, option), Guard(option, True, is_default, origin=choice.origin)))
    guards = m.guards
    result = m.fork(arms)
    m.guards = guards
    return result


def call_method(m: Machine, receiver: Value, name: str, invocation: Invocation) -> Value:
    result = _call_method(m, receiver, name, invocation)
    for watcher in watch.method_call[name]:
        if not isinstance(receiver, (OneOf, External, Namespace)):
            watcher(m, receiver, name, invocation, result)
    return result


def _call_method(m: Machine, receiver: Value, name: str, invocation: Invocation) -> Value:
    match receiver:
        case Tensor():
            return tensors.call_method(m, receiver, name, invocation)
        case Instance():
            if name == "forward" and receiver.net and receiver not in m.modules_running:
                return forward.call_module(m, receiver, invocation)
            if name in receiver.attributes or receiver.cls.find(name):
                return call(m, attributes.get(m, receiver, name), invocation, name)
            return _call_inherited(m, receiver, name, invocation)
        case Object():
            return _call_on_object(m, receiver, name, invocation)
        case Seq():
            return containers.call_seq_method(m, receiver, name, invocation)
        case Mapping():
            return containers.call_mapping_method(m, receiver, name, invocation)
        case Const(value=str()):
            return operators.call_string_method(m, receiver, name, invocation)
        case Plain() | Const():
            return _call_on_plain(m, receiver, name, invocation)
        case OneOf():
            if (known := constant(receiver)) and isinstance(known.value, str):
                return call_method(m, known, name, invocation)
            return for_each(m, receiver, lambda option: call_method(m, option, name, invocation))
        case Super(receiver=Instance() as instance) if not instance.cls.find(name, receiver.after):
            return _call_inherited(m, instance, name, invocation)
        case Class() if name == "apply" and instances.is_autograd_function(receiver):
            return _apply_autograd_function(m, invocation)
        case CommandGroup() if name in ("command", "add_command"):
            return Decorator(receiver.add) if name == "command" else receiver.add(invocation.get(0) or NONE)
        case GradMode() if name in ("__enter__", "__exit__"):
            m.write(m.state, GRAD, receiver.enabled if name == "__enter__" else m.unknown())
            return NONE
    return call(m, attributes.get(m, receiver, name), invocation, name)


def _call_inherited(m: Machine, instance: Instance, name: str, invocation: Invocation) -> Value:
    """Call a method that the project's classes do not define."""
    if name == "__init__":
        instances.initialise_bases(m, instance, invocation)
        return NONE
    if instance.net and name in ("forward", "__call__"):
        return forward.call_module(m, instance, invocation, is_inherited=name == "forward")
    if instance.net and (result := modules.call_method(m, instance, name, invocation)):
        return result
    if instance.contents is not None and name in containers.METHODS:
        return call_method(m, instance.contents, name, invocation)
    if result := dispatch.call_inherited(m, instance, name, invocation):
        return result
    if not instance.net:
        graphs.escape(m, instance)
    return unknown.call_method(m, instance, name, invocation)


def _call_on_object(m: Machine, receiver: Object, name: str, invocation: Invocation) -> Value:
    if m.project.declared:
        qualified = f"{receiver.kind if isinstance(receiver, Foreign) else getattr(receiver, 'made_by', '')}.{name}"
        if declared := m.declared(qualified):
            return dispatch.call_declared(m, qualified, declared, invocation)
    stored = receiver.attributes.get(name)
    if stored is not None and not (isinstance(stored, Unknown) and stored.holder and not stored.net):
        return call(m, stored, invocation, name)
    if isinstance(receiver, Unknown) and not receiver.net and modules.is_evidence(receiver, name, invocation):
        modules.recognise(receiver)
    if receiver.net and (result := modules.call_method(m, receiver, name, invocation)):
        if isinstance(receiver, Unknown):
            m.run.note_unresolved(name, m)
        return result
    if receiver.contents is not None and name in containers.METHODS:
        return call_method(m, receiver.contents, name, invocation)
    if isinstance(receiver, Foreign) and not receiver.net:
        return dispatch.call_method(m, receiver, name, invocation)
    return unknown.call_method(m, receiver, name, invocation)


def _call_on_plain(m: Machine, receiver: Value, name: str, invocation: Invocation) -> Value:
    if name in pytorch.TENSOR_ONLY_METHODS:  # so it was no plain value after all
        return unknown.call_method(m, m.unknown(), name, invocation)
    if name in ("append", "extend", "put", "add") and isinstance(receiver, Const):
        graphs.escape(m, *invocation.values())
    graphs.read(m, *invocation.values(), only_shows=name in standard.SHOWING_METHODS)
    if isinstance(receiver, Clock) and name == "timestamp":
        return receiver
    return operators.derived(receiver)


def call_with(m: Machine, callee: Value, like: Invocation, *args: Value) -> Value:
    """Call something with these arguments, on behalf of another call."""
    return call(m, callee, replace(like, args=list(args), keywords={}, more_args=None, more_keywords=None, node=None))
