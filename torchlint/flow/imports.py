"""Imports. A script runs each module when it first imports it, because the order matters.

Any other file takes from a module only the globals that it uses, when it uses them. So does a script once it has
imported very much, but it still runs the statements that look as if they change the state.
"""

from __future__ import annotations

import os
from collections.abc import Sequence

from torchlint.findings import Site
from torchlint.flow import attributes, gpu, names, statements, watch
from torchlint.flow.context import Frame
from torchlint.flow.machine import Activation, Machine
from torchlint.flow.values import Const, External, Namespace, Scope, Seq, Value, text_of
from torchlint.knowledge import ecosystem, lookup
from torchlint.program.effects import Effects
from torchlint.program.resolver import Location
from torchlint.syntax import ir

_ALWAYS_INSTALLED = frozenset({"torch", "numpy"})


def import_modules(m: Machine, node: ir.Import) -> None:
    for alias in node.names:
        chain = import_chain(m, alias.name, (), m.site(node))
        names.store(m, alias.asname or alias.name.partition(".")[0], chain[-1] if alias.asname else chain[0])


def import_members(m: Machine, node: ir.ImportFrom) -> None:
    site = m.site(node)
    source = _source(m, node)
    for alias in node.names:
        if alias.name == "*":
            _import_all(m, source, site)
        else:
            names.store(m, alias.asname or alias.name, _member(m, source, alias.name, site))


def _source(m: Machine, node: ir.ImportFrom) -> Value:
    if node.level:
        return _relative(m, node, m.site(node))
    return import_chain(m, node.module, [alias.name for alias in node.names], m.site(node))[-1]


def import_chain(m: Machine, dotted: str, members: Sequence[str], site: Site) -> list[Value]:
    """The packages on the way to a module, and the module."""
    parts = dotted.split(".")
    base = None if parts[0] in _ALWAYS_INSTALLED else _find_base(m, parts, members)
    if base is not None:
        return _descend(m, Namespace(Scope(0, base, None), "", base), parts, site)
    if parts[0] in ecosystem.START_CUDA_ON_IMPORT:
        gpu.start_cuda(m, site, is_query=True)
    for watcher in watch.library_import[parts[0]]:
        watcher(m, dotted, site)
    chain: list[Value] = []
    name = ""
    for part in parts:
        name = lookup.member(name, part)
        chain.append(names.external(name))
    return chain


def _find_base(m: Machine, parts: Sequence[str], members: Sequence[str]) -> str | None:
    """Of several modules of one name, the first that has what is taken from it."""
    resolver, fallback = m.project.resolver, None
    found = resolver.find_bases(parts, members, m.frame.path, m.loaded.search_path, lookup.is_library(parts[0]))
    if len({base for base, _ in found}) == 1 and not resolver.is_package(found[0][0]):
        return found[0][0]  # whatever its text, on which the run then need not rest
    for base, location in found:
        text = m.project.text(location.file) if location.file and members else ""
        if not members or members[0] in text or members[0] == "*" or "import *" in text:
            return base
        if location.folder and resolver.locate(location.folder, members[0]):
            return base
        fallback = fallback or (None if resolver.is_package(base) else base)
    return fallback


def _relative(m: Machine, node: ir.ImportFrom, site: Site) -> Value:
    folder = m.frame.path.rsplit(os.sep, node.level)[0]
    if not node.module:
        return load(m, m.project.resolver.package(folder), os.path.basename(folder), site)
    return _descend(m, Namespace(Scope(0, folder, None), "", folder), node.module.split("."), site)[-1]


def _descend(m: Machine, package: Namespace, parts: Sequence[str], site: Site) -> list[Value]:
    chain: list[Value] = []
    for part in parts:
        module = _submodule(m, package, part, site)
        if module is None:
            return [*chain, m.unknown()]
        chain.append(package := module)
    return chain


def _submodule(m: Machine, package: Namespace, name: str, site: Site) -> Namespace | None:
    location = m.project.resolver.locate(package.folder, name) if package.folder else None
    if location is None:
        return None
    module = load(m, location, f"{package.name}.{name}" if package.name else name, site)
    package.submodules[name] = module
    return module


def _member(m: Machine, source: Value, name: str, site: Site) -> Value:
    is_global = not isinstance(source, Namespace) or find(m, source.scope, name) is not None
    module = None if is_global or not isinstance(source, Namespace) else _submodule(m, source, name, site)
    return module or attributes.get(m, source, name)


def _import_all(m: Machine, source: Value, site: Site) -> None:
    if not isinstance(source, Namespace):
        m.scope.star_imports += (source.name if isinstance(source, External) else "?",)
    elif m.scope.is_on_demand or source.scope.is_on_demand:
        m.scope.star_modules += (source.scope,)
    else:
        listed = source.scope.get("__all__")
        exported = [text_of(item) for item in listed.items] if isinstance(listed, Seq) and listed.is_exact else []
        for name in filter(None, exported):
            if name not in source.scope:
                _submodule(m, source, name, site)
        for name, value in {**source.submodules, **source.scope}.items():
            if name in exported if exported else not name.startswith("_"):
                m.write(m.scope, name, value)
        m.scope.star_modules += source.scope.star_modules
        m.scope.star_imports = tuple(dict.fromkeys((*m.scope.star_imports, *source.scope.star_imports)))


def load(m: Machine, location: Location, name: str, site: Site | None) -> Namespace:
    """`site` is the import; the entry file has none."""
    path = location.file or location.folder
    assert path
    if path in m.loaded.namespaces:
        return m.loaded.namespaces[path]
    scope = Scope(m.time, path, None)
    scope.update({"__name__": Const(name), "__file__": Const(path)})
    namespace = m.loaded.namespaces[path] = Namespace(scope, name, location.folder)
    scope.is_on_demand = location.file is not None and (m.is_lazy or not m.budget.may_import_whole())
    if not location.file or (m.is_lazy and site):
        return namespace
    content = m.project.effects(path) if scope.is_on_demand and not m.is_lazy else m.project.sources.module(path)
    if content:
        _note_loaded(m, path, content)
        outer = m.scope, m.frame, m.activation, m.guards
        m.scope, m.frame, m.activation = scope, Frame(m.frame if site else None, site, path, None), Activation()
        if isinstance(content, Effects):
            _run_for_effects(m, content)
        elif m.is_lazy:
            statements.execute(m, [x for x in content.body if not isinstance(x, (ir.Import, ir.ImportFrom))])
        else:
            m.budget.spend_on_import(len(content.body))
            statements.execute(m, content.body)
        m.scope, m.frame, m.activation, m.guards = outer
        m.stop = None
    return namespace


def _run_for_effects(m: Machine, effects: Effects) -> None:
    for statement in effects.statements:
        if not isinstance(statement, ir.ImportFrom):
            statements.execute(m, [statement])
        elif isinstance(source := _source(m, statement), Namespace) and source.folder:
            for alias in statement.names:
                _submodule(m, source, alias.name, m.site(statement))


def _note_loaded(m: Machine, path: str, content: ir.Module | Effects) -> None:
    if path not in m.run.files:
        m.run.files.add(path)
        m.loaded.mutated_attributes.update(content.mutated_attributes)
        m.loaded.rebound_names.update(content.rebound_names)


def find(m: Machine, scope: Scope, name: str) -> Value | None:
    """A module's global, which is computed now if that was put off."""
    if name in scope or not (scope.is_on_demand or scope.star_modules) or (scope.path, name) in m.loaded.demanded:
        return scope.get(name)
    m.loaded.demanded.add((scope.path, name))
    text = m.project.text(scope.path)
    if scope.is_on_demand and (name in text or "import *" in text) and (module := m.project.sources.module(scope.path)):
        _note_loaded(m, scope.path, module)
        bindings = m.project.bindings(scope.path)
        wanted = name if name in bindings else "*"
        if name in bindings or (wanted in bindings and (scope.path, wanted) not in m.loaded.demanded):
            m.loaded.demanded.add((scope.path, wanted))
            names.run_apart(m, scope, lambda: statements.execute(m, bindings[wanted]))
    for source in reversed(scope.star_modules) if name not in scope else ():
        if found := find(m, source, name):
            scope[name] = found
            break
    return scope.get(name)
