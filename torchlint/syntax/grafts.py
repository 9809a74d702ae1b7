"""Cuts a deep tree into shallow parts, and puts them together again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from torchlint.syntax import ir

DEEPEST_PART = 50
_CUT = -1
"""The `start` of a node that stands for a part. Its `end` is the part's index."""


def cut(module: ir.Module) -> list[ir.Expr | ir.Stmt]:
    """Take the deep parts out of a module, the innermost first."""
    parts: list[ir.Expr | ir.Stmt] = []

    def shallow(node: ir.Node, depth: int) -> ir.Node:
        if depth < DEEPEST_PART or not isinstance(node, ir.Expr | ir.Stmt):
            _replace_children(node, lambda child: shallow(child, depth + 1))
            return node
        shallow(node, 0)
        parts.append(node)
        is_expression = node.name == "<lambda>" if isinstance(node, ir.Function) else isinstance(node, ir.Expr)
        return (ir.Opaque if is_expression else ir.Pass)(_CUT, len(parts) - 1)

    _replace_children(module, lambda statement: shallow(statement, 0))
    return parts


def graft(module: ir.Module, parts: Sequence[ir.Node]) -> ir.Module:
    def whole(node: ir.Node) -> ir.Node:
        if node.start == _CUT:
            node = parts[node.end]
        _replace_children(node, whole)
        return node

    if parts:
        _replace_children(module, whole)
    return module


def _replace_children(node: ir.Node | ir.Module, replacement: Callable[[ir.Node], ir.Node]) -> None:
    for name in node.__struct_fields__:
        value: Any = getattr(node, name.removeprefix("stored_"))
        if isinstance(value, ir.Node):
            setattr(node, name, replacement(value))
        elif isinstance(value, list):
            value[:] = [replacement(item) if isinstance(item, ir.Node) else item for item in value]
