"""What the names in a file stand for, judged from its imports alone. So it covers code that no walk reaches."""

from __future__ import annotations

import builtins
from typing import NamedTuple

from torchlint.knowledge.apis import PACKAGES
from torchlint.program.document import Document
from torchlint.program.scopes import bound_in, stored_names
from torchlint.syntax import ir

MOST_STEPS = 4
"""How many assignments a name is followed through."""


class Meaning(NamedTuple):
    name: str
    """Dotted, from the top-level package on."""
    alias: ir.Alias | None = None


class Names:
    def __init__(self, document: Document) -> None:
        self.document = document
        self._may_have_walrus = ":=" in document.text

    def around(self, node: ir.Node) -> list[ir.Node]:
        """Outermost first, down to the node itself."""
        chain = self.document.nodes_around(self.document.site(node))
        return chain[: chain.index(node) + 1] if node in chain else chain

    def binders(self, name: ir.Name) -> list[ir.Node]:
        is_innermost = True
        for scope in reversed(self.around(name)):
            if isinstance(scope, ir.Comprehension):
                if any(name.id in stored_names(clause.target) for clause in scope.clauses):
                    return [scope]
            elif isinstance(scope, (ir.Function, ir.Class)) and scope.body and scope.body[0].start <= name.start:
                if (is_innermost or isinstance(scope, ir.Function)) and (found := self._bound_in(scope, name.id)):
                    return found
                is_innermost = False
        return self._bound_in(self.document.module, name.id)

    def _bound_in(self, scope: ir.Function | ir.Class | ir.Module, name: str) -> list[ir.Node]:
        return bound_in(scope, self._may_have_walrus).get(name, [])

    def meanings(self, node: ir.Node, steps: int = MOST_STEPS) -> list[Meaning]:
        """None if it is no imported name, and several if it may come from several star imports."""
        if isinstance(node, ir.Attribute):
            return [Meaning(f"{name}.{node.name}", alias) for name, alias in self.meanings(node.value, steps)]
        if not isinstance(node, ir.Name) or not steps:
            return []
        if binders := self.binders(node):
            found = [self.bound(node.id, binder, steps) for binder in binders]
            return found[0] if all(each and each[0].name == found[0][0].name for each in found if found[0]) else []
        stars = [x for x in self._bound_in(self.document.module, "*") if isinstance(x, ir.ImportFrom)]
        if hasattr(builtins, node.id) or any(x.level or x.module.partition(".")[0] not in PACKAGES for x in stars):
            return []
        return [Meaning(f"{star.module}.{node.id}") for star in stars]

    def bound(self, name: str, binder: ir.Node, steps: int) -> list[Meaning]:
        match binder:
            case ir.Import() | ir.ImportFrom():
                alias = next(x for x in binder.names if (x.asname or x.name.partition(".")[0]) == name)
                return [Meaning(imported_name(binder, alias) if alias.asname or "." not in alias.name else name, alias)]
            case ir.Assign(targets=[ir.Name()]):
                return self.meanings(binder.value, steps - 1)
        return []


def imported_name(statement: ir.Import | ir.ImportFrom, alias: ir.Alias) -> str:
    return alias.name if isinstance(statement, ir.Import) else f"{'.' * statement.level}{statement.module}.{alias.name}"
