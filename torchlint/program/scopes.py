"""The names that a scope binds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from torchlint.syntax import ir
from torchlint.syntax.walk import children

_COMPOUND = frozenset({ir.If, ir.For, ir.While, ir.With, ir.Try, ir.Handler, ir.Match, ir.Case})


@lru_cache(maxsize=32)  # or each question about a name reads the whole scope
def bound_in(scope: ir.Module | ir.Class | ir.Function, may_have_walrus: bool = True) -> Mapping[str, list[ir.Node]]:
    """For each name of a scope, the nodes that bind it. Parameters come first."""
    found: dict[str, list[ir.Node]] = {x.name: [x] for x in scope.parameters} if isinstance(scope, ir.Function) else {}
    for name, node in bindings(scope.body, may_have_walrus):
        found.setdefault(name, []).append(node)
    return found


def bindings(body: Sequence[ir.Node], may_have_walrus: bool = True) -> Iterator[tuple[str, ir.Node]]:
    """Each name that a body binds in its own scope, with the node that binds it."""
    for node in body:
        targets: Sequence[ir.Node | None] = ()
        match node:
            case ir.Function() | ir.Class():
                yield node.name, node
                continue
            case ir.Import() | ir.ImportFrom():
                yield from ((bound_name(alias), node) for alias in node.names)
            case ir.Walrus() | ir.Handler() if node.name:
                yield node.name, node
            case ir.Assign() | ir.Delete():
                targets = node.targets
            case ir.AnnAssign() | ir.AugAssign() | ir.For() | ir.WithItem():
                targets = [node.target]
        for target in targets:
            yield from ((name, node) for name in stored_names(target))
        if may_have_walrus or type(node) in _COMPOUND:
            yield from bindings(children(node), may_have_walrus)


def bound_name(alias: ir.Alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def stored_names(target: ir.Node | None) -> Iterator[str]:
    if isinstance(target, ir.Name):
        yield target.id
    elif isinstance(target, (ir.Display, ir.Starred)):
        for part in children(target):
            yield from stored_names(part)
