"""The places where a file uses an API that is outdated in the project's version."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Literal

from msgspec import Struct

from torchlint.evidence.names import Names, imported_name
from torchlint.evidence.version_guards import is_guarded
from torchlint.findings import Site
from torchlint.flow.record import Run
from torchlint.flow.topics.outdated_methods import OutdatedMethod
from torchlint.knowledge.apis import entries, rows, spellings
from torchlint.knowledge.apis.rows import Api, When
from torchlint.program.document import Document
from torchlint.source.paths import ancestors
from torchlint.syntax import ir
from torchlint.syntax.walk import walk, walk_towards
from torchlint.versions import Target, Version

Kind = Literal["removed", "general", "apex", "private", "pretrained", "transform"]
"""What is removed by the target's version, or else the row's topic."""

_ONLY_WORDS = bytes(byte if chr(byte).isalnum() or byte == ord("_") else ord(" ") for byte in range(256))
_KEEPS_A_DIMENSION = r"zeros|ones|[Tt]ensor|Variable|unsqueeze|view|reshape|keepdim|reduc|\["


class ApiUse(Struct):
    api: Api
    path: str
    node: ir.Node
    """What is reported: a name, a call, an argument or an import."""
    call: ir.Call | None = None
    dependents: list[ApiUse] = []
    """For an import, the uses of the name that it binds."""

    @property
    def site(self) -> Site:
        return Site(self.path, self.node.start, self.node.end)


def version_for(api: Api, target: Target) -> Version:
    return target.torchvision if api.package == "torchvision" else target.torch


def api_uses(run: Run, kind: Kind) -> Iterator[ApiUse]:
    table = _table(run.target, kind)
    found = list(_method_uses(run, table))
    words = run.remember(_words)
    wanted = {word.decode() for word in words & table.needs.keys() if any(x <= words for x in table.needs[word])}
    if wanted and run.project.sources.module(run.path):
        names = Names(Document(run.project, run.path))
        found += [use for use in _Scan(names, table, wanted).uses() if not is_guarded(names, use.node)]
    return (use for use in found if not _is_provided_by_project(run, use))


class _Table:
    def __init__(self, target: Target, kind: Kind) -> None:
        self.by_name: dict[str, list[Api]] = defaultdict(list)
        self.needs: dict[bytes, list[set[bytes]]] = defaultdict(list)
        """For the last part of a name, the sets of words of which a file that uses it has one."""
        for api in (api for row in rows() if _kind(row, target) == kind for api in entries(row)):
            self.by_name[api.name].append(api)
            package, *inner, last = api.name.split(".")
            needed = [package, *(part for part in inner if part.startswith("_"))]
            if api.when and api.when.kind == "indexed":
                needed = ["backward"]
            elif api.is_method:
                continue
            elif api.when and api.when.kind == "passing" and api.when.position is None:
                needed.append(api.when.keyword)
            self.needs[last.encode()].append({word.encode() for word in needed})

    def of_name(self, dotted: str) -> list[Api]:
        return [api for name in spellings(dotted) for api in self.by_name.get(name, ())]

    def outright(self, dotted: str) -> Api | None:
        """The entry for a name itself, or else for the nearest thing that holds it."""
        while dotted:
            if api := next((api for api in self.of_name(dotted) if api.when is None), None):
                return api
            dotted = dotted.rpartition(".")[0]
        return None


_table = lru_cache(maxsize=32)(_Table)


def _kind(row: Api, target: Target) -> Kind | None:
    version = version_for(row, target)
    if row.removed and row.removed <= version:
        return "removed"
    return row.topic if row.deprecated and max(row.deprecated, row.needs or (0, 0)) <= version else None


def _words(run: Run) -> set[bytes]:
    text = run.project.text(run.path)
    words = set(text.encode("ascii", "replace").translate(_ONLY_WORDS).split())
    return words if ".data[0]" in text else words - {b"data"}


class _Scan:
    def __init__(self, names: Names, table: _Table, wanted: set[str]) -> None:
        self.names, self.table = names, table
        self.document, self.path = names.document, names.document.path
        self.wanted = wanted
        """The words that can lead to an entry: the last parts of names, and their aliases."""
        self.imports: dict[ir.Alias, ApiUse] = {}

    def uses(self) -> list[ApiUse]:
        imports = (node for node in self._near("import") if isinstance(node, (ir.Import, ir.ImportFrom)))
        found = [use for node in imports for use in self._import(node)]
        nodes = list(self._near(*self.wanted, "__init__"))
        calls = {node.func: node for node in nodes if isinstance(node, ir.Call)}
        skipped = {target for node in nodes if isinstance(node, ir.Assign) for target in node.targets}
        for node in nodes:
            if isinstance(node, ir.Subscript) and "data" in self.wanted:
                found += self._scalar_index(node)
            elif isinstance(node, ir.Attribute) and node.name == "__init__" and node in calls:
                found += self._base_call(calls[node])
            elif isinstance(node, (ir.Name, ir.Attribute)) and node not in skipped:
                is_wanted = (node.id if isinstance(node, ir.Name) else node.name) in self.wanted
                if is_wanted and (uses := self._mention(node, calls.get(node))) is not None:
                    found += uses
                    skipped.update(x for x in walk(node) if isinstance(x, (ir.Name, ir.Attribute)))
        return found

    def _near(self, *words: str) -> Iterator[ir.Node]:
        patterns = (rf"{re.escape(word)}\b(?<!self\.{re.escape(word)})" for word in words)
        offsets = sorted(match.start() for pattern in patterns for match in re.finditer(pattern, self.document.text))
        return walk_towards(self.document.module, offsets)

    def _import(self, statement: ir.Import | ir.ImportFrom) -> Iterator[ApiUse]:
        by_entry: dict[Api, ApiUse] = {}
        for alias in statement.names:
            name = imported_name(statement, alias)
            if api := self.table.outright(name):
                if api not in by_entry:
                    yield by_entry.setdefault(api, ApiUse(api, self.path, alias))
                self.imports[alias] = by_entry[api]
            if api or alias.name.rpartition(".")[2] in self.wanted:
                self.wanted.add(alias.asname or alias.name.rpartition(".")[2])

    def _mention(self, node: ir.Name | ir.Attribute, call: ir.Call | None) -> list[ApiUse] | None:
        for name, alias in self.names.meanings(node):
            uses = _call_uses(self.table.of_name(name), self.path, call) if call else []
            if not uses and (api := self.table.outright(name)):
                uses = [ApiUse(api, self.path, node, call)]
                if alias in self.imports and alias:
                    self.imports[alias].dependents += uses
                    return []
            if uses:
                return [] if alias and is_guarded(self.names, alias) else uses
        return None

    def _base_call(self, call: ir.Call) -> list[ApiUse]:
        match call.func, [outer for outer in self.names.around(call) if isinstance(outer, ir.Class)]:
            case ir.Attribute(value=ir.Call(func=ir.Name(id="super"))), [*_, ir.Class(bases=[base])]:
                meanings = self.names.meanings(base.value if isinstance(base, ir.Subscript) else base)
                apis = [api for name, _ in meanings for api in self.table.of_name(name)]
                return _call_uses([api for api in apis if api.when and api.when.kind == "passing"], self.path, call)
        return []

    def _scalar_index(self, node: ir.Subscript) -> list[ApiUse]:
        match node:
            case ir.Subscript(value=ir.Attribute(value=ir.Name() as name, name="data"), index=ir.Constant(value=0)):
                made = [x.value for x in self.names.binders(name) if isinstance(x, ir.Assign)]
                if not any(map(self._may_keep_a_dimension, made)) and not self._losses.isdisjoint(self._signs(name)):
                    return [ApiUse(api, self.path, node) for api in self.table.of_name("torch.Tensor.data")]
        return []

    def _may_keep_a_dimension(self, value: ir.Expr) -> bool:
        parts = [value.func, *value.keywords] if isinstance(value, ir.Call) and len(value.args) > 1 else [value]
        return any(re.search(_KEEPS_A_DIMENSION, self.document.source(part)) for part in parts)

    @cached_property
    def _losses(self) -> set[object]:
        """What gets `.backward()` without a gradient is a scalar, and so is what the same criterion gives elsewhere."""
        signs: set[object] = set()
        for node in walk(self.document.module):
            match node:
                case ir.Call(func=ir.Attribute(value=ir.Name() as loss, name="backward"), args=[]):
                    signs.update(self._signs(loss) if all(x.name != "gradient" for x in node.keywords) else ())
        return signs

    def _signs(self, name: ir.Name) -> list[object]:
        """The statements that give a variable its value, and the criteria that they call."""
        binders = self.names.binders(name)
        calls = [x.value for x in binders if isinstance(x, ir.Assign) and isinstance(x.value, ir.Call)]
        criteria = [self.document.source(call.func) for call in calls if len(call.args) == 2]
        return [*((name.id, binder) for binder in binders), *criteria]


def _call_uses(apis: list[Api], path: str, call: ir.Call) -> list[ApiUse]:
    """One for each thing to do. A faulty argument says more than the call does."""
    uses: dict[str, ApiUse] = {}
    for api in apis:
        if api.when and (node := _matching(api, api.when, call)):
            uses.setdefault(api.instead, ApiUse(api, path, node, call))
    return [use for use in uses.values() if use.node is not call] or list(uses.values())


def _matching(api: Api, when: When, call: ir.Call) -> ir.Node | None:
    is_spread = any(isinstance(argument, ir.Starred) for argument in call.args)
    keyword = next((x for x in call.keywords if x.name == when.keyword), None)
    by_position = call.args[when.position : when.position + 1] if when.position is not None else []
    given = keyword or (by_position[0] if by_position and not is_spread else None)
    match when.kind:
        case "passing":
            value = keyword.value if keyword else given
            return None if isinstance(value, ir.Constant) and value.value is None and not api.removed else given
        case "lacking":
            may_be_given = (is_spread and when.position is not None) or any(x.name is None for x in call.keywords)
            return None if given or may_be_given else call
        case "positional":
            return call if len(call.args) == when.position and not is_spread else None
    return call if when.kind == "called" else None


def _method_uses(run: Run, table: _Table) -> Iterator[ApiUse]:
    for site in dict.fromkeys(event.site for event in run.events(OutdatedMethod) if run.stands(event)):
        document = Document(run.project, site.path)
        call = document.node_at(site, ir.Call)
        if call and isinstance(call.func, ir.Attribute):
            apis = table.by_name.get(f"torch.Tensor.{call.func.name}", [])
            outright = [ApiUse(api, site.path, call.func, call) for api in apis if api.when is None]
            if (uses := outright or _call_uses(apis, site.path, call)) and not is_guarded(Names(document), call):
                yield from uses


def _is_provided_by_project(run: Run, use: ApiUse) -> bool:
    """Whether the project is the library itself, has a module of its name, or puts the name back."""
    package, folder = use.api.package, os.path.dirname(use.path)
    resolver = run.project.resolver
    if any(resolver.find_bases([package], [], use.path, [folder], is_library=True)):
        return True
    if any(os.path.basename(x) == package and _is_top_package(x) for x in ancestors(folder)):
        return True
    if use.api.when or not use.api.removed:
        return False
    holder, last = use.api.name.split(".")[-2:]
    patch = re.compile(rf"""\.{last}(?<!self\.{last})\s*=[^=]|modules\[["'][\w.]*\.({last}|{holder})["']\]\s*=[^=]""")
    return any(package in run.project.text(path) for path in run.project.matching(patch, last))


def _is_top_package(folder: str) -> bool:
    is_package = [os.path.isfile(os.path.join(x, "__init__.py")) for x in (folder, os.path.dirname(folder))]
    return is_package == [True, False]
