"""Generic traversal of the IR."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import TypeVar

from msgspec.structs import astuple

from torchlint.syntax import ir

N = TypeVar("N", bound=ir.Node)

_START, _END = attrgetter("start"), attrgetter("end")
_WITH_ONE_BODY = (ir.Function, ir.Class, ir.With)
# `isinstance` is slow for classes with a metaclass.
_NODES = frozenset(ir.Node.__subclasses__())
_CHILDLESS = frozenset({ir.Name, ir.Constant, ir.Opaque, ir.Alias})


def children(node: ir.Node | ir.Module) -> list[ir.Node]:
    """The nodes directly inside `node`, in source order."""
    if type(node) in _CHILDLESS:
        return []
    if type(node) is ir.Module:
        return list(node.body)
    if type(node) is ir.Function:
        return [*node.decorators, *node.parameters, *node.body]
    found: list[ir.Node] = []
    for value in astuple(node)[2:]:  # after `start` and `end`
        if type(value) in _NODES:
            found.append(value)
        elif type(value) is list:
            found += [item for item in value if type(item) in _NODES]
    found.sort(key=_START)
    return found


def walk(root: ir.Node | ir.Module) -> Iterator[ir.Node]:
    """`root`, unless it is a module, and all the nodes inside it: in source order, parents first."""
    pending = children(root)[::-1] if isinstance(root, ir.Module) else [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(children(node))


def walk_towards(module: ir.Module, offsets: Sequence[int]) -> Iterator[ir.Node]:
    """Like `walk`, but only the nodes whose span holds one of these offsets, which are in order."""
    pending = children(module)[::-1]
    while pending:
        node = pending.pop()
        if bisect_left(offsets, node.start) != bisect_left(offsets, node.end):
            yield node
            pending += reversed(children(node))


def enclosing(module: ir.Module, start: int, end: int) -> list[ir.Node]:
    """All the nodes whose span covers `start:end`, outermost first."""
    found: list[ir.Node] = [*covering(module.body, start, end)]
    for parent in found:  # grows as it is read
        if isinstance(parent, _WITH_ONE_BODY) and parent.body and parent.body[0].start < start:
            found += covering(parent.body, start, end)  # a class of many methods is not listed for each place
        else:
            found += [node for node in children(parent) if node.start <= start and end <= node.end]
    return found


def covering(block: Sequence[N], start: int, end: int) -> list[N]:
    """The statements of a block whose span covers `start:end`, found without reading them all."""
    # Some more on each side, as in a notebook's `x = !ls` the magic comes before the assignment around it.
    near = block[max(bisect_left(block, end, key=_END) - 2, 0) : bisect_right(block, start, key=_START) + 2]
    return [node for node in near if node.start <= start and end <= node.end]
