"""Creates instances of the project's classes."""

from __future__ import annotations

from msgspec.structs import replace

from torchlint.findings import Site
from torchlint.flow import attributes, calls, containers, graphs, memo, modules, names, watch
from torchlint.flow.contents import graph_of
from torchlint.flow.invocation import Invocation
from torchlint.flow.library import data
from torchlint.flow.machine import Machine
from torchlint.flow.values import Class, Instance, Net, Seq
from torchlint.knowledge import lookup, pytorch, standard
from torchlint.knowledge.traits import Trait
from torchlint.syntax import ir


def is_module_class(cls: Class) -> bool:
    if any(Trait.MAKES_MODULE in lookup.traits(base) or base in pytorch.WRAPPERS for base in cls.library_bases):
        return True
    return has_hidden_base(cls) and cls.find("forward") is not None and not is_autograd_function(cls)


def is_autograd_function(cls: Class) -> bool:
    return "torch.autograd.Function" in cls.library_bases


def has_hidden_base(cls: Class) -> bool:
    """Whether a base class outside the project may call the class's methods, or set its attributes."""
    return any(
        Trait.IS_PLAIN_BASE not in lookup.traits(base) and not base.startswith("torch.nn.")
        for base in cls.library_bases
    )


def construct(m: Machine, cls: Class, call: Invocation) -> Instance:
    instance = Instance(m.time, cls)
    if not is_module_class(cls):
        _initialise(m, instance, call)
        return instance
    # A deep network repeats a few kinds of block, and one of each tells all that we need.
    key = (cls, *map(memo.kind_of, call.args), *((name, memo.kind_of(value)) for name, value in call.keywords.items()))
    if m.building and key in m.remembered.built_parts:
        return m.remembered.built_parts[key]
    instance.net = Net(has_weights=False)
    m.building.append(instance)
    _initialise(m, instance, call)
    m.building.pop()
    if m.building:
        m.remembered.built_parts[key] = instance
    else:
        m.remembered.built_parts.clear()
        m.remembered.part_outcomes.clear()
    return instance


def _initialise(m: Machine, instance: Instance, call: Invocation) -> None:
    if instance.cls.find("__init__"):
        calls.call(m, attributes.get(m, instance, "__init__"), call)
    elif declared := fields(instance.cls):
        instance.attributes.update(zip(declared, call.args, strict=False))
        instance.attributes.update(call.keywords)
        if call.has_more:
            instance.is_blurred, instance.graph = True, graph_of(*call.values())
        if instance.cls.is_record:
            instance.contents = Seq([attributes.get(m, instance, name) for name in declared])
        if instance.cls.find("__post_init__"):
            calls.call_method(m, instance, "__post_init__", Invocation(call.site))
    else:
        initialise_bases(m, instance, call)
    watch.construction.tell(m, instance, call)


def fields(cls: Class) -> dict[str, tuple[Site, ir.AnnAssign]]:
    """The fields of a data class or a named tuple."""
    return {
        statement.target.id: (Site(ancestor.attributes.path, statement.start, statement.end), statement)
        for ancestor in reversed(cls.mro)
        if ancestor.node.decorators or ancestor.is_record
        for statement in ancestor.node.body
        if isinstance(statement, ir.AnnAssign) and isinstance(statement.target, ir.Name)
    }


def initialise_bases(m: Machine, instance: Instance, call: Invocation) -> None:
    """Do what the constructors of the bases outside the project do."""
    for base in instance.cls.library_bases:
        traits = lookup.traits(base)
        if base in pytorch.WRAPPERS:
            _initialise_wrapper(m, instance, base, call)
        elif Trait.MAKES_MODULE in traits:
            modules.initialise(m, instance, base, call)
        elif Trait.MAKES_LOADER in traits:
            data.initialise_loader(instance, call)
        elif base in standard.MAPPINGS:
            instance.contents = mapping = containers.new_mapping(m)
            containers.call_mapping_method(m, mapping, "update", call)
        elif Trait.IS_PLAIN_BASE not in traits:
            if traits:
                calls.call(m, names.external(base), call)
            elif instance.net:
                instance.net.has_weights = True
            graphs.escape(m, *call.values())
            instance.graph |= graph_of(*call.values())


def _initialise_wrapper(m: Machine, instance: Instance, base: str, call: Invocation) -> None:
    instance.attributes["module"] = module = call.get(0, "module") or m.unknown()
    instance.contents = Seq([module])
    if not any(map(instance.cls.find, pytorch.WRAPPER_STAGES)):  # else it is there for more than speed
        calls.call(m, names.external(base), replace(call, node=None))
