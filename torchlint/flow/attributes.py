"""Reads and writes attributes and items."""

from __future__ import annotations

import os

from torchlint.findings import Site
from torchlint.flow import calls, containers, count_flags, forward, graphs, imports, modules, names, operators, tensors
from torchlint.flow.certainty import by_default, soften
from torchlint.flow.contents import graph_of
from torchlint.flow.events import WrapperUse
from torchlint.flow.invocation import Invocation
from torchlint.flow.joins import join
from torchlint.flow.library import command_line, environment
from torchlint.flow.machine import ENVIRON, Machine
from torchlint.flow.parsers import Arguments
from torchlint.flow.values import (
    FALSE,
    HAS_GPU,
    Class,
    Const,
    Device,
    External,
    Foreign,
    Function,
    Instance,
    Mapping,
    Namespace,
    Object,
    OneOf,
    Parameter,
    Partial,
    Plain,
    Seq,
    Super,
    Tensor,
    Unknown,
    Value,
    constant,
    options,
)
from torchlint.knowledge import lookup
from torchlint.syntax import ir

_ANY_ITEM = "<item>"
_MAX_PARENTS = 6


def get(m: Machine, holder: Value, name: str, node: ir.Node | None = None) -> Value:
    match holder:
        case External():
            qualified = lookup.member(holder.name, name)
            return FALSE if qualified == "typing.TYPE_CHECKING" else names.external(qualified)
        case Object():
            return _get_from_object(m, holder, name, node)
        case Tensor():
            return tensors.get_attribute(m, holder, name)
        case Namespace():
            return _get_from_namespace(m, holder, name)
        case OneOf():
            usable = [x for x in holder.options if not (isinstance(x, Const) and x.value is None)]
            values = [get(m, option, name, node) for option in usable]
            default = values[usable.index(holder.default)] if holder.default in usable else None
            return join(values, default, holder.origin)
        case Class():
            found = holder.find(name)
            return _settled(m, name, _bind(m, names.force(m, found), holder, node)) if found else m.unknown()
        case Super(receiver=receiver):
            cls = receiver.cls if isinstance(receiver, Instance) else holder.after
            found = cls.find(name, holder.after)
            return _bind(m, names.force(m, found), receiver, node) if found else m.unknown()
        case Const(value=str(path)) if name in ("parent", "parents"):  # a path is kept as its string
            parents: list[Value] = [Const(path := os.path.dirname(path), holder.origin) for _ in range(_MAX_PARENTS)]
            return parents[0] if name == "parent" else Seq(parents)
        case Device(is_gpu=True) if name == "type":
            return Const("cuda", HAS_GPU)
        case Plain() | Const() | Device():
            return Plain()
        case Seq() | Mapping():
            return m.unknown(graph_of(holder))
    return m.unknown()


def _get_from_namespace(m: Machine, module: Namespace, name: str) -> Value:
    if value := imports.find(m, module.scope, name) or module.submodules.get(name):
        return soften(value) if name in m.loaded.rebound_names or module.scope.is_blurred else _settled(m, name, value)
    if name == "__dict__":
        return _as_mapping(m, module)
    qualified = lookup.member(module.name, name)
    if lookup.is_library(module.name.partition(".")[0]) and lookup.traits(qualified):
        return names.external(qualified)
    return m.unknown()


def _get_from_object(m: Machine, holder: Object, name: str, node: ir.Node | None) -> Value:
    value: Value | None = holder.attributes.get(name)
    if value is None and isinstance(holder, Instance):
        if found := holder.cls.find(name):
            value = _bind(m, names.force(m, found), holder, node)
        elif name == "__class__":
            return holder.cls
        elif isinstance(holder.contents, Mapping) and name in holder.contents.entries:
            value = holder.contents.entries[name]
    if value is None:
        if name == "__dict__":
            return _as_mapping(m, holder)
        if name == "module" and holder.net and holder.net.wraps and isinstance(node, ir.Attribute):
            m.emit(WrapperUse(m.site(node), holder.net.wraps, _replaces_holder(m, node)))
        if holder.net and (value := modules.get_attribute(m, holder, name)):
            return value
        if graphs.is_tensor_like(holder):
            return tensors.get_attribute(m, tensors.as_tensor(holder), name)
        return _unknown_part(m, holder, name)
    if isinstance(value, Parameter) and m.forward and node:
        forward.use_parameter(m, value, m.site(node))
    if holder.is_blurred and soften(value).origin:
        return Plain()
    return _settled(m, name, value)


def _replaces_holder(m: Machine, node: ir.Attribute) -> bool:
    """Whether the running statement is `model = model.module`."""
    statement = m.statement
    if not (isinstance(statement, ir.Assign) and statement.value is node):
        return False
    return any(_is_same_place(target, node.value) for target in statement.targets)


def _is_same_place(a: ir.Expr, b: ir.Expr) -> bool:
    if isinstance(a, ir.Attribute) and isinstance(b, ir.Attribute):
        return a.name == b.name and _is_same_place(a.value, b.value)
    return isinstance(a, ir.Name) and isinstance(b, ir.Name) and a.id == b.id


def _settled(m: Machine, name: str, value: Value) -> Value:
    """An attribute that some code assigns to may have been changed by a call that we did not follow."""
    return soften(value) if name in m.loaded.mutated_attributes and isinstance(value, Const) else value


def _unknown_part(m: Machine, holder: Object, key: object) -> Value:
    """What an object has under a name that we never saw set. It is the same each time, so evidence adds up."""
    part: Value | None = holder.attributes.get(key)
    if part is None:
        part = holder.attributes[key] = Unknown(holder.attributes.born, holder.graph)
        part.holder = holder
        part.is_from_library = isinstance(holder, Unknown) and holder.is_from_library
    return part


def _bind(m: Machine, found: Value, receiver: Value, node: ir.Node | None) -> Value:
    if isinstance(found, OneOf):
        return join([_bind(m, option, receiver, node) for option in found.options], constant(found), found.origin)
    if not isinstance(found, Function) or found.binding == "static":
        return found
    if found.binding == "class":
        return Partial(found, [receiver.cls if isinstance(receiver, Instance) else receiver])
    if isinstance(receiver, Class):
        return found
    if found.binding == "property":
        return calls.call(m, found, Invocation(m.site(node or found.node), [receiver])) if node else m.unknown()
    return Partial(found, [receiver])


def _as_mapping(m: Machine, holder: Object | Namespace) -> Mapping:
    mapping = Mapping(holder.scope if isinstance(holder, Namespace) else holder.attributes, is_exact=False)
    mapping.owner = holder if isinstance(holder, Object) else None
    return mapping


def set_(m: Machine, holder: Value, name: str, value: Value) -> None:
    value = count_flags.stored(m, value)
    for target in options(holder):
        if isinstance(target, Tensor):
            tensors.set_attribute(m, target, name, value)
        elif isinstance(target, Unknown) and name == "requires_grad":
            modules.freeze_unknown_weight(m, target, value)
        elif isinstance(target, Object):
            graphs.keep(m, target, target.attributes.born, value)
            m.write(target.attributes, name, value)
            if name == "weight" and isinstance(target, Foreign) and isinstance(value, Parameter):
                modules.replace_weight(m, target, value)
        elif isinstance(target, (Class, Namespace)):
            store = target.attributes if isinstance(target, Class) else target.scope
            graphs.keep(m, target, store.born, value)
            m.write(store, name, value)
        elif not isinstance(target, Const):
            graphs.lose(m, graph_of(value))


def get_item(m: Machine, holder: Value, index: Value, site: Site) -> Value:
    match holder:
        case Tensor():
            return tensors.index(m, holder, index)
        case Seq():
            graphs.read(m, index)
            return containers.index_seq(m, holder, index)
        case Mapping():
            return containers.look_up(m, holder, index)
        case Instance() if holder.cls.find("__getitem__"):
            return calls.call_method(m, holder, "__getitem__", Invocation(site, [index]))
        case Object() if holder.contents is not None:
            item = get_item(m, holder.contents, index, site)
            for weight in options(item):
                if isinstance(weight, Parameter):
                    forward.use_parameter(m, weight, site)
            return item
        case Instance():
            return m.unknown(graph_of(holder))
        case Object():
            if graphs.is_tensor_like(holder) or any(isinstance(x, Tensor) for x in options(index)):
                return tensors.index(m, tensors.as_tensor(holder), index)
            key = constant(index)
            return _unknown_part(m, holder, (_ANY_ITEM, key.value if key and not key.origin else _ANY_ITEM))
        case OneOf():
            if isinstance(holder.default, (Seq, Const)) and not graph_of(holder):
                return get_item(m, by_default(holder), index, site)
            return calls.for_each(m, holder, lambda option: get_item(m, option, index, site))
        case External() if holder.name.endswith(".__dict__"):
            return names.external(f"{holder.name.removesuffix('__dict__')}{getattr(constant(index), 'value', '?')}")
        case External() if holder.name == ENVIRON:
            return environment.get(m, index)
        case External() if holder.name != "sys.argv":
            return holder if holder.name.startswith("typing.") else m.unknown()
        case Class():
            return holder
    graphs.read(m, index)
    return operators.derived(holder)


def get_slice(m: Machine, holder: Value, bounds: list[Value], site: Site) -> Value:
    if isinstance(holder, External) and holder.name == "sys.argv" and command_line.is_tail(bounds):
        return Arguments()
    if isinstance(holder, Seq):
        return containers.slice_seq(m, holder, bounds)
    if isinstance(holder, Object) and isinstance(holder.contents, Seq):
        return holder
    if isinstance(holder, OneOf):
        return calls.for_each(m, holder, lambda option: get_slice(m, option, bounds, site))
    return get_item(m, holder, Plain(), site)


def set_item(m: Machine, holder: Value, index: Value, value: Value, site: Site) -> None:
    value = count_flags.stored(m, value)
    count_flags.note_entry(m, holder, index, value)
    for target in options(holder):
        match target:
            case Mapping():
                containers.put(m, target, index, value)
            case Seq():
                containers.add_items(m, target, [value], is_exact=False)
            case Tensor():
                tensors.assign_into(m, target, index, value)
            case External() if target.name == ENVIRON:
                environment.write(m, site, index, value)
            case Instance() if target.cls.find("__setitem__"):
                calls.call_method(m, target, "__setitem__", Invocation(site, [index, value]))
            case Object() if target.contents is not None:
                set_item(m, target.contents, index, value, site)
            case Object():
                graphs.lose(m, graph_of(value))
                if isinstance(index, Const) and not index.origin:
                    m.write(target.attributes, (_ANY_ITEM, index.value), soften(value))
            case Plain():
                graphs.read(m, index, value)
                graphs.lend(graph_of(value))
            case _:
                graphs.lose(m, graph_of(value))
