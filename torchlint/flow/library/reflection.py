"""Built-in functions that reach types, attributes and variables by name."""

from __future__ import annotations

from torchlint.flow import attributes, graphs, imports, names
from torchlint.flow.certainty import soften
from torchlint.flow.contents import graph_of, one_or_many, parts
from torchlint.flow.invocation import Invocation
from torchlint.flow.joins import join
from torchlint.flow.library.handlers import handles
from torchlint.flow.machine import Machine
from torchlint.flow.values import (
    NONE,
    Class,
    Const,
    External,
    Function,
    Instance,
    Namespace,
    Object,
    Plain,
    Seq,
    Super,
    Tensor,
    Value,
    constant,
    text_of,
)

_MAX_CHOICES = 8
_MAX_GLOBALS_TO_CHOOSE_FROM = 32


@handles("builtins.super")
def _super(m: Machine, call: Invocation) -> Value:
    if len(call.args) == 2 and isinstance(call.args[0], Class):
        return Super(call.args[1], call.args[0])
    cls, receiver = m.activation.owner, m.activation.receiver
    return Super(receiver, cls) if cls and receiver else m.unknown()


@handles("builtins.type")
def _type(m: Machine, call: Invocation) -> Value:
    given = call.get(0)
    return given.cls if isinstance(given, Instance) else Plain()


@handles("builtins.isinstance")
def _is_instance(m: Machine, call: Invocation) -> Value:
    value, wanted = call.get(0), call.get(1) or NONE
    kinds = one_or_many(wanted)
    if isinstance(value, Instance) and any(kind in value.cls.mro for kind in kinds):
        return Const(True)
    builtin = {kind.name.removeprefix("builtins.") if isinstance(kind, External) else "?" for kind in kinds}
    if builtin <= {"list", "tuple", "dict", "str", "int", "float"}:
        if isinstance(value, Object) and value.net:
            return Const(False)
        if isinstance(value, Const) and not isinstance(value.value, bool):
            return Const(type(value.value).__name__ in builtin, value.origin)
        if isinstance(value, Seq) and builtin & {"list", "tuple"}:
            return Const(True) if builtin >= {"list", "tuple"} else soften(Const(True))
    return Plain()


@handles("builtins.hasattr")
def _has_attribute(m: Machine, call: Invocation) -> Value:
    if isinstance(call.get(0), Tensor) and text_of(call.get(1)) in ("size", "shape"):
        return Const(True)
    return Plain()


@handles("builtins.getattr")
def _get_attribute(m: Machine, call: Invocation) -> Value:
    holder, name = call.get(0) or NONE, constant(call.get(1))
    if name and isinstance(name.value, str):
        found = attributes.get(m, holder, name.value, call.node)
        if name.origin and (graph := graph_of(holder)):
            return join([found, m.unknown(graph)])
        return found
    if isinstance(holder, External):
        return attributes.get(m, holder, "?")
    if isinstance(holder, Namespace) and (members := _choices_in(m, holder)):
        return join(members)
    scopes = [cls.attributes for cls in holder.cls.mro] if isinstance(holder, Instance) else []
    for scope in [holder.scope] if isinstance(holder, Namespace) else scopes:
        for candidate in scope:
            m.run.note_unresolved(candidate, m)
    result = m.unknown(graph_of(*parts(holder)))
    result.holder = holder if isinstance(holder, Object) else None
    return result


def _choices_in(m: Machine, module: Namespace) -> list[Value]:
    """What a configuration may pick by name from a module: its own classes, or its own functions."""
    known = m.project.bindings(module.scope.path) if module.scope.is_on_demand else module.scope
    if len(known) > _MAX_GLOBALS_TO_CHOOSE_FROM:
        return []
    members = [imports.find(m, module.scope, name) for name in list(known) if not name.startswith("_")]
    home = module.folder or module.scope.path
    classes: list[Value] = [x for x in members if isinstance(x, Class) and x.attributes.path.startswith(home)]
    functions: list[Value] = [x for x in members if isinstance(x, Function) and x.closure.path.startswith(home)]
    return [] if (classes and functions) or len(classes + functions) > _MAX_CHOICES else classes + functions


@handles("builtins.setattr")
def _set_attribute(m: Machine, call: Invocation) -> Value:
    holder, name, value = (call.get(position) or NONE for position in range(3))
    if isinstance(name, Const) and isinstance(name.value, str):
        attributes.set_(m, holder, name.value, value)
    elif isinstance(holder, Object):
        holder.is_blurred = not holder.net
        attributes.set_(m, holder, f"<part {m.tick()}>", value)
    return NONE


@handles("builtins.vars")
def _variables(m: Machine, call: Invocation) -> Value:
    return attributes.get(m, call.args[0], "__dict__") if call.args else _locals(m, call) or NONE


@handles("builtins.locals")
def _locals(m: Machine, call: Invocation) -> Value:
    return m.unknown(graph_of(*m.scope.values()))


@handles("builtins.globals")
def _globals(m: Machine, call: Invocation) -> Value:
    return attributes.get(m, m.loaded.namespaces[m.scope.path], "__dict__")


@handles("builtins.{eval,exec}")
def _run_text(m: Machine, call: Invocation) -> Value:
    name = text_of(call.get(0))
    if name and not call.is_statement and all(map(str.isidentifier, name.split("."))):
        first, *rest = name.split(".")
        value = names.load(m, first)
        for part in rest:
            value = attributes.get(m, value, part)
        return value
    m.scope.is_blurred |= call.is_statement
    graphs.lend(graph_of(*m.scope.values()))
    return m.unknown()


@handles("importlib.import_module builtins.__import__")
def _import_module(m: Machine, call: Invocation) -> Value:
    name = text_of(call.get(0, "name"))
    return imports.import_chain(m, name, (), call.site)[-1] if name and not name.startswith(".") else m.unknown()
