"""Makes functions and classes, and applies their decorators."""

from __future__ import annotations

from dataclasses import replace

from msgspec import structs

from torchlint.flow import calls, expressions, names, statements, watch
from torchlint.flow.invocation import Invocation
from torchlint.flow.joins import join
from torchlint.flow.ledgers import Definition
from torchlint.flow.machine import GRAD, Machine
from torchlint.flow.values import (
    Class,
    Const,
    Decorator,
    External,
    Foreign,
    Function,
    GradMode,
    Instance,
    Lazy,
    OneOf,
    Partial,
    Plain,
    Scope,
    Tensor,
    Unknown,
    Value,
    options,
)
from torchlint.knowledge import ecosystem, lookup, pytorch, standard
from torchlint.knowledge.traits import Trait
from torchlint.syntax import ir

_TRANSPARENT = frozenset({Trait.IS_HARMLESS, Trait.RETURNS_PLAIN, Trait.RETURNS_ARGUMENT, Trait.RETURNS_TENSOR})


def make_function(m: Machine, node: ir.Function) -> Function:
    defaults = {p.name: expressions.evaluate(m, p.default) for p in node.parameters if p.default}
    scope = m.scope
    if scope.is_class and scope.parent is not None:
        return Function(node, scope.parent, defaults, scope)
    return Function(node, scope, defaults)


def define_function(m: Machine, node: ir.Function) -> None:
    is_own = m.scope.path == m.run.path
    if _is_accessor(node):
        return
    if is_own or not m.scope.is_class or not m.loaded.namespaces[m.scope.path].scope.is_on_demand:
        value = _decorated_function(m, node)
    else:
        value = names.put_off(m, lambda: _decorated_function(m, node))
    names.store(m, node.name, value)
    if not m.is_lazy and m.project.text(m.scope.path).find("seed(", node.start, node.end) >= 0:
        m.loaded.seeding_functions.add(node.name)
    if is_own:
        m.loaded.definitions.setdefault(node.start, Definition(node, value, m.scope))


def _is_accessor(node: ir.Function) -> bool:
    """Whether this is the setter of a property, which must not replace its getter."""
    return any(isinstance(x, ir.Attribute) and x.name in ("setter", "deleter") for x in node.decorators)


def _decorated_function(m: Machine, node: ir.Function) -> Value:
    decorators = [(expressions.evaluate(m, decorator), decorator) for decorator in node.decorators]
    value: Value = make_function(m, node)
    for decorator, written in reversed(decorators):
        value = decorate(m, decorator, value, Invocation(m.site(written), [value]))
    return value


def decorate(m: Machine, decorator: Value, target: Value, call: Invocation) -> Value:
    if isinstance(decorator, OneOf):
        return join([decorate(m, option, target, call) for option in decorator.options])
    if isinstance(decorator, Decorator):
        return decorator.apply(target)
    if isinstance(target, OneOf):
        return join([decorate(m, decorator, option, structs.replace(call, args=[option])) for option in target.options])
    if isinstance(decorator, Function) and m.project.declared and calls.declared_traits(m, decorator) & _TRANSPARENT:
        return target
    body = decorator.cls.find("__call__") if isinstance(decorator, Instance) else decorator
    if isinstance(body, (Class, Partial, Lazy)) or (isinstance(body, Function) and not body.is_disguised):
        result = calls.call(m, decorator, call)
        usable = [x for x in options(result) if not isinstance(x, (Unknown, Plain, Const, Tensor))]
        if len(usable) == len(options(result)):
            return result
    if not isinstance(target, Function):
        return target
    match decorator:
        case GradMode():
            if decorator.previous is not None:
                m.write(m.state, GRAD, decorator.previous)
            return target if target.node.is_async else replace(target, grad=target.grad or decorator.enabled)
        case External(name=name) if name in standard.BINDINGS:
            return replace(target, binding=standard.BINDINGS[name])
        case External(name=name) if Trait.DISABLES_GRAD in lookup.traits(name) | m.declared(name):
            watch.uncalled_manager.tell(m, name, call.site)
            return replace(target, grad=target.grad or Const(False))
        case External(name="torch.enable_grad"):
            return replace(target, grad=target.grad or Const(True))
        case External(name=name) if name in pytorch.COMPILERS:
            return replace(target, is_compiled=True)
        case External(name=name) if (m.declared(name) or lookup.traits(name)) & _TRANSPARENT:
            return target
        case Unknown(is_from_library=True) | Unknown(holder=Foreign(kind=ecosystem.SACRED_EXPERIMENT)):
            return target
    return replace(target, is_disguised=True)


def define_class(m: Machine, node: ir.Class) -> None:
    decorators = [(expressions.evaluate(m, decorator), decorator) for decorator in node.decorators]
    bases = [options(expressions.evaluate(m, base))[0] for base in node.bases]
    outer = m.scope
    m.scope = scope = Scope(m.time, outer.path, outer)
    scope.is_class = True
    statements.execute(m, node.body)
    m.scope, m.stop = outer, None
    scope.cls = cls = Class(node, scope, bases)
    m.loaded.classes.append(cls)
    for decorator, written in reversed(decorators):
        if isinstance(decorator, (Function, Instance, Partial)) and not outer.is_on_demand:
            calls.call(m, decorator, Invocation(m.site(written), [cls]))  # it may enter the class in a registry
    names.store(m, node.name, cls)
