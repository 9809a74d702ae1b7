"""Whether and how an expression can be written in another place."""

from __future__ import annotations

from typing import TypeGuard

from torchlint.findings import Site
from torchlint.program.document import Document
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

_PURE_FUNCTIONS = frozenset({"str", "int", "len", "map", "list", "range", "repr"})
_PURE_METHODS = frozenset({"format", "split", "strip", "get_rank"})
_PURE_WITH_ARGUMENTS = frozenset({"get", "join", "replace"})
"""Without any, these are methods of a queue or a thread."""


def contains(node: ir.Node, *kinds: type[ir.Node]) -> bool:
    return any(isinstance(inner, kinds) for inner in walk(node))


def mentions(node: ir.Node, *attributes: str) -> bool:
    return any(isinstance(inner, ir.Attribute) and inner.name in attributes for inner in walk(node))


def names_in(node: ir.Node | ir.Module) -> set[str]:
    return {inner.id for inner in walk(node) if isinstance(inner, ir.Name)}


def is_simple(expression: ir.Node) -> bool:
    """Whether an expression only reads and computes, so that it can be evaluated once more, or elsewhere."""
    calls = (node for node in walk(expression) if isinstance(node, ir.Call))
    return not contains(expression, ir.Walrus, ir.Yield, ir.Await, ir.Function) and all(map(_is_pure, calls))


def _is_pure(call: ir.Call) -> bool:
    if isinstance(call.func, ir.Attribute):
        return call.func.name in _PURE_METHODS or (call.func.name in _PURE_WITH_ARGUMENTS and bool(call.args))
    return isinstance(call.func, ir.Name) and call.func.id in _PURE_FUNCTIONS


def is_reference(node: ir.Node | None) -> TypeGuard[ir.Expr]:
    """Whether it only looks up a value that exists already."""
    return isinstance(node, (ir.Name, ir.Attribute, ir.Subscript)) and is_simple(node)


def binds_tightly(node: ir.Node) -> bool:
    """Whether it needs no parentheses, whatever operator stands beside it."""
    return isinstance(node, (ir.Name, ir.Constant, ir.Attribute, ir.Subscript, ir.Call, ir.Display))


def as_operand(document: Document, node: ir.Node) -> str:
    return document.source(node) if binds_tightly(node) else f"({document.source(node)})"


def quotes_around(document: Document, site: Site) -> set[str]:
    """The quotes of the f-strings around a place. Before Python 3.12, a string there cannot use them."""
    return {document.text[node.end - 1] for node in document.nodes_around(site) if isinstance(node, ir.FString)}
