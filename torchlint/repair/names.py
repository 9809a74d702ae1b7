"""What a name means at a statement."""

from __future__ import annotations

import builtins
from functools import lru_cache

from torchlint.program.document import Document, Statement
from torchlint.program.scopes import bound_in, stored_names
from torchlint.repair.expressions import names_in
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

FILES_REMEMBERED = 8
"""For how many files an index is kept. Without one, each fix in a file would read all of it."""


def owner(document: Document, name: str, statement: Statement) -> tuple[ir.Function | None, list[ir.Node]]:
    """The function whose variable a name is at a statement (None for a global), and the nodes that bind it."""
    for outer in statement.chain()[1:]:
        if isinstance(function := outer.node, ir.Function):
            is_declared = any(isinstance(x, ir.Declare) and name in x.names for x in function.body)
            if (found := bound_in(function).get(name)) and not is_declared:
                return function, found
    return None, bound_in(document.module).get(name, [])


def is_imported(document: Document, expression: ir.Expr, statement: Statement) -> bool:
    """Whether it is a dotted name whose first part only imports bind."""
    while isinstance(expression, ir.Attribute):
        expression = expression.value
    binders = owner(document, expression.id, statement)[1] if isinstance(expression, ir.Name) else []
    return bool(binders) and all(isinstance(node, (ir.Import, ir.ImportFrom)) for node in binders)


def has_same_value(document: Document, expression: ir.Node, written_in: Statement, wanted_at: Statement) -> bool:
    """Whether an expression can be evaluated before another statement, with the same result."""
    inner = {name for node in walk(expression) if isinstance(node, ir.Clause) for name in stored_names(node.target)}
    first, last = sorted((wanted_at.node.start, expression.start))
    for name in names_in(expression) - inner:
        function, binders = owner(document, name, written_in)
        if not binders and hasattr(builtins, name):
            continue
        if name in document.module.rebound_names:
            return False
        if not binders or owner(document, name, wanted_at)[0] is not function:
            return False
        if wanted_at.function is function:
            is_ready = any(node.end <= wanted_at.node.start for node in binders)
            in_between = [
                node
                for node in binders
                if first < node.end and node.start < last and not isinstance(node, ir.Parameter)
            ]
            if not is_ready or in_between or (written_in.function is not function and len(binders) > 1):
                return False
        elif written_in.function is function and len(binders) > 1:
            return False
    read = {node.name for node in walk(expression) if isinstance(node, ir.Attribute)}
    return not any(first <= at < last for name in read for at in _attribute_stores(document.module).get(name, ()))


@lru_cache(maxsize=FILES_REMEMBERED)
def _attribute_stores(module: ir.Module) -> dict[str, list[int]]:
    """Where an attribute of each name is assigned."""
    found: dict[str, list[int]] = {}
    for node in walk(module):
        for target in (
            node.targets if isinstance(node, ir.Assign) else [node.target] if isinstance(node, ir.AugAssign) else []
        ):
            if isinstance(target, ir.Attribute):
                found.setdefault(target.name, []).append(target.start)
    return found
