"""Imports: each module of the project runs once, when it is first imported."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial

from torchlint.findings import Site
from torchlint.flow import attributes, definitions, gpu, names, statements
from torchlint.flow.context import Frame
from torchlint.flow.machine import Activation, Machine
from torchlint.flow.values import Const, Namespace, Scope, Seq, Value, text_of
from torchlint.knowledge import ecosystem, lookup
from torchlint.program.resolver import Location
from torchlint.syntax import ir

_ALWAYS_INSTALLED = frozenset({"torch", "numpy"})


def import_modules(m: Machine, node: ir.Import) -> None:
    for alias in node.names:
        top, _, below = alias.name.partition(".")
        name = alias.asname or top
        load = partial(_import_module, m, alias.name, bool(alias.asname), m.site(node))
        is_alone = bool(alias.asname or not below)
        names.store(m, name, names.put_off(m, load) if is_alone and definitions.can_wait(m) else load())


def _import_module(m: Machine, dotted: str, wants_last: bool, site: Site) -> Value:
    chain = import_chain(m, dotted, (), site)
    return chain[-1] if wants_last else chain[0]


def import_members(m: Machine, node: ir.ImportFrom) -> None:
    site = m.site(node)
    members = [alias.name for alias in node.names]
    found: list[Value] = []

    def source() -> Value:
        if not found:
            found.append(_relative(m, node, site) if node.level else import_chain(m, node.module, members, site)[-1])
        return found[0]

    def member(name: str) -> Value:
        return _member(m, source(), name, site)

    for alias in node.names:
        if alias.name == "*":
            _import_all(m, source(), site)
        else:
            value = names.put_off(m, partial(member, alias.name)) if definitions.can_wait(m) else member(alias.name)
            names.store(m, alias.asname or alias.name, value)


def import_chain(m: Machine, dotted: str, members: Sequence[str], site: Site) -> list[Value]:
    """The packages on the way to a module, and the module."""
    parts = dotted.split(".")
    base = None
    if parts[0] not in _ALWAYS_INSTALLED:
        is_library = lookup.is_library(parts[0])
        base = m.project.resolver.find_base(parts, members, m.frame.path, m.search_path, is_library)
    if base is not None:
        return _descend(m, Namespace(Scope(0, base, None), "", base), parts, site)
    if parts[0] in ecosystem.START_CUDA_ON_IMPORT:
        gpu.start_cuda(m, site, is_query=True)
    chain: list[Value] = []
    name = ""
    for part in parts:
        name = lookup.member(name, part)
        chain.append(names.external(name))
    return chain


def _relative(m: Machine, node: ir.ImportFrom, site: Site) -> Value:
    folder = m.frame.path
    for _ in range(node.level):
        folder = os.path.dirname(folder)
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
    package.scope.setdefault(name, module)
    return module


def _member(m: Machine, source: Value, name: str, site: Site) -> Value:
    if isinstance(source, Namespace):
        known = source.scope.get(name)
        if (known is None or definitions.is_pending(known)) and (module := _submodule(m, source, name, site)):
            return module
    return attributes.get(m, source, name)


def _import_all(m: Machine, source: Value, site: Site) -> None:
    if not isinstance(source, Namespace):
        m.scope.star_imports = (*m.scope.star_imports, getattr(source, "name", "?"))
        return
    listed = names.force(m, source.scope.get("__all__", source))
    exported = [text_of(item) for item in listed.items] if isinstance(listed, Seq) and listed.is_exact else []
    for name in filter(None, exported):
        if name not in source.scope:
            _submodule(m, source, name, site)
    for name, value in list(source.scope.items()):
        if name in exported if exported else not name.startswith("_"):
            m.write(m.scope, name, value)
    m.scope.star_imports = tuple(dict.fromkeys((*m.scope.star_imports, *source.scope.star_imports)))


def load(m: Machine, location: Location, name: str, site: Site | None) -> Namespace:
    """Run a module, unless it has run. `site` is the import; the entry file has none."""
    path = location.file or location.folder
    assert path
    if path in m.namespaces:
        return m.namespaces[path]
    scope = Scope(m.time, path, None)
    scope.update({"__name__": Const(name), "__file__": Const(path)})
    namespace = m.namespaces[path] = Namespace(scope, name, location.folder)
    module = m.project.sources.module(path) if location.file else None
    if module:
        m.run.files.add(path)
        m.mutated_attributes.update(module.mutated_attributes)
        m.rebound_names.update(module.rebound_names)
        outer = m.scope, m.frame, m.activation, m.guards
        m.scope, m.frame, m.activation = scope, Frame(m.frame if site else None, site, path, None), Activation()
        statements.execute(m, module.body)
        m.scope, m.frame, m.activation, m.guards = outer
        m.stop = None
    return namespace
