"""The evaluated arguments of a call."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from torchlint.findings import Site
from torchlint.flow.values import Value
from torchlint.syntax import ir


class Invocation(Struct):
    site: Site
    args: list[Value] = []
    keywords: dict[str, Value] = {}
    more_args: Value | None = None
    """Stands for each further positional argument, after a `*` of unknown length."""
    more_keywords: Value | None = None
    is_statement: bool = False
    """Whether the result is dropped, so that the call is there for its effects."""
    node: ir.Call | None = None

    @property
    def has_more(self) -> bool:
        """Whether there may be arguments that we cannot place."""
        return self.more_args is not None or self.more_keywords is not None

    def get(self, position: int | None, name: str = "") -> Value | None:
        if position is not None and position < len(self.args):
            return self.args[position]
        return self.keywords.get(name)

    def values(self) -> list[Value]:
        values = [*self.args, *self.keywords.values()]
        if self.more_args:
            values.append(self.more_args)
        if self.more_keywords:
            values.append(self.more_keywords)
        return values

    def with_first(self, *first: Value) -> Invocation:
        args = [*first, *self.args]
        return Invocation(
            self.site, args, self.keywords, self.more_args, self.more_keywords, self.is_statement, self.node
        )

    def without_first(self) -> Invocation:
        return replace(self, args=self.args[1:])

    def site_of(self, position: int | None, name: str = "") -> Site:
        """Where an argument is written, or the whole call if it is not spelled out."""
        if self.node:
            written = [keyword.value for keyword in self.node.keywords if keyword.name == name]
            if not written and position is not None:
                written = self.node.args[position : position + 1]
            if written:
                return Site(self.site.path, written[0].start, written[0].end)
        return self.site
