"""Which statements at a module's top level give each global its value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from torchlint.program.scopes import bound_name
from torchlint.syntax import ir

Bindings = dict[str, list[ir.Stmt]]


def index_bindings(body: Sequence[ir.Stmt]) -> Bindings:
    """For each name, the statements that bind it, cut down to that name. Star imports are under "*"."""
    index: Bindings = defaultdict(list)
    for statement in body:
        for name, part in _bound_by(statement):
            index[name].append(part)
    return dict(index)


def _bound_by(statement: ir.Stmt) -> Iterator[tuple[str, ir.Stmt]]:
    match statement:
        case ir.Function() | ir.Class():
            yield statement.name, statement
        case ir.Import() | ir.ImportFrom():
            for alias in statement.names:
                yield bound_name(alias), replace(statement, names=[alias])
        case ir.Assign():
            yield from ((name, statement) for target in statement.targets for name in _names_in(target))
        case ir.AnnAssign() | ir.AugAssign():
            yield from ((name, statement) for name in _names_in(statement.target))
        case ir.If():
            body, orelse = index_bindings(statement.body), index_bindings(statement.orelse)
            for name in {**body, **orelse}:
                yield name, replace(statement, body=body.get(name, []), orelse=orelse.get(name, []))
        case ir.Try():
            body = index_bindings([*statement.body, *statement.orelse])
            caught = [(handler, index_bindings(handler.body)) for handler in statement.handlers]
            for name in dict.fromkeys([*body, *(name for _, index in caught for name in index)]):
                handlers = [replace(handler, body=index[name]) for handler, index in caught if name in index]
                yield name, replace(statement, body=body.get(name, []), handlers=handlers, orelse=[], finalbody=[])


def _names_in(target: ir.Expr) -> Iterator[str]:
    """The globals that an assignment binds, or changes a part of."""
    if isinstance(target, ir.Name):
        yield target.id
    elif isinstance(target, (ir.Attribute, ir.Subscript, ir.Starred)):
        yield from _names_in(target.value)
    elif isinstance(target, ir.Display):
        for item in target.items:
            yield from _names_in(item)
