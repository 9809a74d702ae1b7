"""Replaces a use of an outdated API as its row in the tables says."""

from __future__ import annotations

from torchlint.evidence.api_uses import ApiUse, version_for
from torchlint.evidence.names import Names, imported_name
from torchlint.findings import Edit, Fix
from torchlint.flow.record import Run
from torchlint.knowledge.apis import spellings
from torchlint.knowledge.apis.rows import LONG_AGO, Mend
from torchlint.program.document import Document
from torchlint.repair.arguments import add_argument
from torchlint.repair.expressions import contains, is_simple
from torchlint.repair.imports import Imports
from torchlint.repair.layout import insert_after, merged, remove
from torchlint.syntax import ir
from torchlint.syntax.walk import walk
from torchlint.versions import dotted

_STANDARD_LIBRARY = ("math.", "itertools.", "collections.")
# What these versions have, any project is taken to have.
_OLDEST_TORCH, _OLDEST_TORCHVISION = (1, 0), (0, 2)


class _NotMechanical(Exception):
    """The use is written in a way that a person has to replace."""


def replace_api(run: Run, use: ApiUse) -> Fix | None:
    api, is_vision = use.api, use.api.package == "torchvision"
    since = api.needs or api.deprecated or api.removed or LONG_AGO
    if api.mend is None or version_for(api, run.target) < since:
        return None
    repair = _Repair(Document(run.project, use.path), use, api.mend, len(run.project.importers(use.path)) > 1)
    try:
        edits = repair.edits()
    except _NotMechanical:
        return None
    risk = repair.risk
    if not run.target.is_assumed:
        if api.mend.keyword == "" and api.removed and api.removed <= version_for(api, run.target):
            risk = None  # an argument that raises has no effect to lose
    elif not api.mend.to.startswith(_STANDARD_LIBRARY) and since > (
        _OLDEST_TORCHVISION if is_vision else _OLDEST_TORCH
    ):
        risk = risk or f"it may need {'torchvision' if is_vision else 'torch'} {dotted(since)}, and no version is set"
    return Fix(repair.message(), merged(edits), risk)


class _Repair:
    def __init__(self, document: Document, use: ApiUse, mend: Mend, is_imported: bool) -> None:
        self.document, self.use, self.mend, self.is_imported = document, use, mend, is_imported
        self.names = Names(document)
        self.risk = mend.risk
        self.import_edits: list[Edit] = []

    def message(self) -> str:
        if self.mend.keyword is not None:
            return f"pass `{self.mend.keyword}`" if self.mend.keyword else "drop the argument"
        if self.mend.to or self.mend.last:
            return f"use `{self.mend.to}`" if self.mend.to else f"pass `{self.mend.last}`"
        return "pass the scalars by keyword" if self.mend.forms else "use `.item()`"

    def edits(self) -> list[Edit]:
        node = self.use.node
        if isinstance(node, ir.Subscript) and self.use.call is None and isinstance(node.value, ir.Attribute):
            return [self.document.replace(node.value.end - len("data"), node.end, "item()")]
        edits = self._import(node) if isinstance(node, ir.Alias) else self._use(self.use)
        return self.import_edits + edits

    def _import(self, alias: ir.Alias) -> list[Edit]:
        document = self.document
        statement = document.statement(document.site(alias))
        node = statement.node
        if not isinstance(node, ir.ImportFrom) or self.use.api.name not in spellings(imported_name(node, alias)):
            raise _NotMechanical
        lines, edits = [], []
        if self.mend.only_renames:  # the bound name stays, as other files may import it
            module, _, new = self.mend.to.rpartition(".")
            bound = alias.asname or alias.name
            lines = [f"from {module} import {new}" + (f" as {bound}" if bound != new else "")]
        else:
            if any(not isinstance(use.node, ir.Name) for use in self.use.dependents):
                raise _NotMechanical
            edits = [edit for use in self.use.dependents for edit in self._use(use)]
            if self.is_imported:
                self.risk = self.risk or "another file may import the old name from this one"
        if len(node.names) > 1:
            return [self._without(list(node.names), alias), *insert_after(document, statement, lines), *edits]
        if lines:
            return [self._rewritten(node.start, node.end, lines[0])]
        return [*remove(document, statement), *edits]

    def _use(self, use: ApiUse) -> list[Edit]:
        mend, call, document = self.mend, use.call, self.document
        edits = [self._renamed(call.func if call else use.node)] if mend.to else []
        if mend.only_renames:
            return edits
        if call is None:
            is_decorator = any(use.node in getattr(x, "decorators", ()) for x in self.names.around(use.node))
            if not (is_decorator and mend.last):
                raise _NotMechanical
            return [*edits, document.replace(use.node.end, use.node.end, f"({mend.last})")]
        if mend.keyword is not None:
            return [self._argument(call, use.node)]
        if mend.last:
            return edits + add_argument(document, call, mend.last)
        opening = document.text.index("(", call.func.end) + 1
        if mend.forms:
            return [*edits, self._rewritten(opening, call.end - 1, self._reformed(call))]
        gap = "" if not (call.args or call.keywords) else "," if document.text[opening] == "\n" else ", "
        return [*edits, document.replace(opening, opening, mend.first + gap)]

    def _renamed(self, node: ir.Node) -> Edit:
        """Keeps as much of the old spelling as the new name shares."""
        to = self.mend.to
        if self.use.api.is_method and isinstance(node, ir.Attribute):
            return self.document.replace(node.end - len(node.name), node.end, to.rpartition(".")[2])
        for part in list(walk(node))[1:]:
            for name, _ in self.names.meanings(part):
                if to.startswith(f"{name}.") and self._is_loaded(to):
                    return self._rewritten(node.start, node.end, self.document.source(part) + to.removeprefix(name))
        package, dot, rest = to.partition(".")
        if not self._is_loaded(to):
            raise _NotMechanical
        return self._rewritten(node.start, node.end, self._spelled(package, node) + dot + rest)

    @staticmethod
    def _is_loaded(name: str) -> bool:
        """Whether importing the top-level package is enough to reach it."""
        return not name.startswith(("collections.", "torch.distributed.tensor.", "torch.distributed.fsdp."))

    def _spelled(self, package: str, node: ir.Node) -> str:
        imports = Imports(self.document, self.document.statement(self.document.site(node)))
        name = imports.spell(package)
        self.import_edits += imports.with_lines()
        return name

    def _argument(self, call: ir.Call, argument: ir.Node) -> Edit:
        mend, document = self.mend, self.document
        written: list[ir.Node] = sorted([*call.args, *call.keywords], key=lambda node: node.start)
        value = argument.value if isinstance(argument, ir.Keyword) else argument
        if not isinstance(argument, ir.Keyword) and argument is not call.args[-1]:
            raise _NotMechanical
        if not mend.keyword:
            if not is_simple(value):
                raise _NotMechanical
            if len(written) == 1:
                return self._rewritten(document.text.index("(", call.func.end) + 1, call.end - 1, "")
            return self._without(written, argument)
        if any(other.name in (mend.keyword, *mend.unless.split()) for other in call.keywords):
            raise _NotMechanical
        if isinstance(argument, ir.Keyword) and argument.name and not mend.choice:
            return document.replace(argument.start, argument.start + len(argument.name), mend.keyword)
        assert mend.choice
        yes, no = mend.choice
        if isinstance(value, ir.Constant) and isinstance(value.value, bool):
            return self._rewritten(argument.start, argument.end, f"{mend.keyword}={yes if value.value else no}")
        # None counts as false only where false gives None, and a positional argument may be the new kind already.
        if no != "None" or argument is value or not isinstance(value, (ir.Name, ir.Attribute, ir.Subscript, ir.Call)):
            raise _NotMechanical
        return self._rewritten(
            argument.start, argument.end, f"{mend.keyword}={yes} if {document.source(value)} else {no}"
        )

    def _without(self, items: list[ir.Node], item: ir.Node) -> Edit:
        """Drops one of several items, with its comma."""
        index, text = items.index(item), self.document.text
        line_start, line_end = self.document.line_start(item.start), self.document.line_end(item.end)
        if self.document.starts_line(item) and text[item.end : line_end].strip() == ",":
            return self.document.replace(line_start, line_end + 1, "")
        start, end = (items[index - 1].end, item.end) if index else (item.start, items[1].start)
        between = text[start : item.start] + text[item.end : end]
        if between.replace("\\", "").strip() != ",":  # parentheses or a comment
            raise _NotMechanical
        return self._rewritten(start, end, "")

    def _reformed(self, call: ir.Call) -> str:
        if any(contains(x, ir.Starred, ir.Walrus, ir.Yield) for x in (*call.args, *call.keywords)):
            raise _NotMechanical
        for old, new in self.mend.forms:
            parameters = [part.strip().partition("=") for part in old.split(",") if part]
            names = [name for name, _, _ in parameters]
            given = dict(zip(names, call.args, strict=False)) | {x.name or "": x.value for x in call.keywords}
            if len(call.args) > len(names) or given.keys() != set(names) - {"*"}:
                continue
            sources = {name: self.document.source(value) for name, value in given.items()}
            if all(sources[name] == literal for name, _, literal in parameters if literal):
                if sum(not is_simple(value) for value in given.values()) > 1:
                    self.risk = self.risk or "the arguments may be evaluated in another order"
                return new.format(**sources, torch=self._spelled("torch", call) if "{torch}" in new else "")
        raise _NotMechanical

    def _rewritten(self, start: int, end: int, content: str) -> Edit:
        if self.document.has_comment(start, end):
            raise _NotMechanical
        return self.document.replace(start, end, content)
