"""Generic traversal of the IR."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter

from msgspec.structs import astuple

from torchlint.syntax import ir

_START = attrgetter("start")


def children(node: ir.Node | ir.Module) -> list[ir.Node]:
    """The nodes directly inside `node`, in source order."""
    if isinstance(node, ir.Module):
        return list(node.body)
    found: list[ir.Node] = []
    for value in astuple(node)[2:]:
        if type(value) is list:
            found += [item for item in value if isinstance(item, ir.Node)]
        elif isinstance(value, ir.Node):
            found.append(value)
    found.sort(key=_START)
    return found


def walk(root: ir.Node | ir.Module) -> Iterator[ir.Node]:
    """`root`, unless it is a module, and all the nodes inside it: in source order, parents first."""
    pending = children(root)[::-1] if isinstance(root, ir.Module) else [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(children(node))


def enclosing(module: ir.Module, start: int, end: int) -> list[ir.Node]:
    """All the nodes whose span covers `start:end`, outermost first."""
    covering: list[ir.Node] = [node for node in module.body if node.start <= start and end <= node.end]
    for parent in covering:  # grows as it is read
        covering += [node for node in children(parent) if node.start <= start and end <= node.end]
    return covering
