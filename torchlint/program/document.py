"""A file's text and lowered form together: finds nodes, statements and lines."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

from torchlint.findings import Edit, Site
from torchlint.program.project import Project
from torchlint.syntax import ir
from torchlint.syntax.walk import covering, enclosing

N = TypeVar("N", bound=ir.Node)


class Statement(Struct, frozen=True):
    node: ir.Stmt
    block: Sequence[ir.Stmt]
    parent: Statement | None

    @property
    def function(self) -> ir.Function | None:
        """The function whose body it is in."""
        holder = self.parent
        while holder and not isinstance(holder.node, ir.Function):
            holder = holder.parent
        return holder.node if holder and isinstance(holder.node, ir.Function) else None

    @property
    def position(self) -> int:
        # Ends are nearly in order: see `covering`.
        return self.block.index(self.node, max(bisect_left(self.block, self.node.end, key=lambda x: x.end) - 2, 0))

    def chain(self) -> list[Statement]:
        """It and the statements around it, innermost first."""
        return [self, *(self.parent.chain() if self.parent else ())]


class Document:
    def __init__(self, project: Project, path: str) -> None:
        module = project.sources.module(path)
        assert module, "a file that was walked has parsed"
        self.project = project
        self.path = path
        self.module = module
        self.text = project.text(path)

    def site(self, node: ir.Node) -> Site:
        return Site(self.path, node.start, node.end)

    def source(self, span: ir.Node | Site) -> str:
        return self.text[span.start : span.end]

    def replace(self, start: int, end: int, content: str) -> Edit:
        return Edit(Site(self.path, start, end), content)

    def nodes_around(self, site: Site) -> list[ir.Node]:
        return enclosing(self.module, site.start, site.end)

    def node_at(self, site: Site, kind: type[N]) -> N | None:
        exact = (node for node in self.nodes_around(site) if (node.start, node.end) == (site.start, site.end))
        return next((node for node in exact if isinstance(node, kind)), None)

    def is_in_lambda(self, site: Site) -> bool:
        return any(isinstance(node, ir.Function) and node.name == "<lambda>" for node in self.nodes_around(site))

    def statement(self, site: Site) -> Statement:
        """The innermost statement around a place that can have a line put before it: so not an `elif`."""
        found: Statement | None = None
        blocks: list[Sequence[ir.Stmt]] = [self.module.body]
        while inside := [(x, block) for block in blocks for x in covering(block, site.start, site.end)]:
            found = Statement(*inside[0], found)
            blocks = _blocks(found.node)
        assert found, "every place is in a statement"
        while found.parent and self.is_elif(found.node):
            found = found.parent
        return found

    def is_elif(self, node: ir.Stmt) -> bool:
        return isinstance(node, ir.If) and self.text.startswith("elif", node.start)

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def starts_line(self, node: ir.Node) -> bool:
        start = self.line_start(node.start)
        return not self.text[start : node.start].strip() and not self._continues(start)

    def _continues(self, line_start: int) -> bool:
        has_backslash = self.text.endswith("\\\n", 0, line_start)
        return has_backslash and not self.has_comment(self.line_start(line_start - 1), line_start)

    def has_comment(self, start: int, end: int) -> bool:
        """Whether a comment begins in this span."""
        comments = self.module.comments
        return bisect_left(comments, (start, 0)) < bisect_left(comments, (end, 0))


def _blocks(node: ir.Stmt) -> list[Sequence[ir.Stmt]]:
    parts = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    return [getattr(part, name) for part in parts for name in ("body", "orelse", "finalbody") if hasattr(part, name)]
