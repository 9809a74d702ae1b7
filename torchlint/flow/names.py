"""Variables and their scopes."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from functools import lru_cache, partial, reduce

from torchlint.flow import graphs, imports
from torchlint.flow.certainty import soften
from torchlint.flow.context import Frame
from torchlint.flow.machine import ENVIRON, TIMED, Activation, Machine
from torchlint.flow.values import Const, External, Function, Lazy, Scope, Value
from torchlint.knowledge import lookup, standard
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

_BUILTINS = frozenset(dir(builtins)) | {"exit", "quit"}
_MAGICS = {"%env": ENVIRON, "%shell": "os.system", "%time": TIMED}


@lru_cache(maxsize=2**14)
def external(name: str) -> External:
    return External(name)


def load(m: Machine, name: str) -> Value:
    scope = m.scope
    while name not in scope:
        if scope.parent is None:
            return _undefined(m, scope, name)
        scope = scope.parent
    value: Value = scope[name]
    if type(value) is Const:
        may_have_changed = scope.is_blurred or (name in m.loaded.rebound_names and scope is not m.scope)
        return soften(value) if may_have_changed else value
    return force(m, value) if type(value) is Lazy else value


def _undefined(m: Machine, module: Scope, name: str) -> Value:
    if found := imports.find(m, module, name):
        return found
    if name in _MAGICS:
        return external(_MAGICS[name])
    if name in _BUILTINS or name in standard.PYTHON_2_BUILTINS:
        return external(f"builtins.{standard.PYTHON_2_BUILTINS.get(name, name)}")
    if len(module.star_imports) == 1:
        return external(lookup.member(module.star_imports[0], name))
    return m.unknown()


def store(m: Machine, name: str, value: Value) -> None:
    scope = m.scope
    if scope.outer_names and name in scope.outer_names:
        scope = scope.outer_names[name]
        graphs.keep(m, value, scope.born, value)
    m.write(scope, name, value)


def declare(m: Machine, node: ir.Declare) -> None:
    for name in node.names:
        scope = m.scope.parent
        while scope and scope.parent is not None and (node.scope == "global" or name not in scope):
            scope = scope.parent
        if scope is not None:
            m.scope.outer_names = {**(m.scope.outer_names or {}), name: scope}


def run_apart(m: Machine, scope: Scope, action: Callable[[], Value | None]) -> Value | None:
    """Do now what really happened when a module was imported, without touching the present state or the record."""
    outer = m.scope, m.frame, m.activation, m.state, m.rounds, m.guards, m.forward, m.building, m.stop
    m.scope, m.frame, m.activation, m.state = (
        scope,
        Frame(None, None, scope.path, None),
        Activation(),
        m.initial_state(),
    )
    m.rounds, m.guards, m.forward, m.building, m.stop = (), (), None, [], None
    with m.run.muted(), m.for_good():
        result = action()
    m.scope, m.frame, m.activation, m.state, m.rounds, m.guards, m.forward, m.building, m.stop = outer
    return result


def put_off(m: Machine, compute: Callable[[], Value]) -> Lazy:
    return Lazy(partial(run_apart, m, m.scope, compute))


def force(m: Machine, value: Value) -> Value:
    if not isinstance(value, Lazy):
        return value
    if value.compute:
        compute, value.compute = value.compute, None
        value.value = compute()
    return value.value or m.unknown()


def library_names(function: Function) -> dict[ir.Node, str]:
    """The library's name for each name and attribute in a function that stands for one, without walking it."""
    nodes = list(walk(function.node))
    imported = {}
    for node in nodes:
        for alias in node.names if isinstance(node, (ir.Import, ir.ImportFrom)) else ():
            if isinstance(node, ir.ImportFrom):
                imported[alias.asname or alias.name] = f"{node.module}.{alias.name}"
            else:
                package = alias.name.partition(".")[0]
                imported[alias.asname or package] = alias.name if alias.asname else package

    def spell(node: ir.Node) -> str:
        if isinstance(node, ir.Attribute):
            return lookup.member(owner, node.name) if (owner := spell(node.value)) else ""
        if not isinstance(node, ir.Name):
            return ""
        if node.id in imported:
            return reduce(lookup.member, imported[node.id].split("."), "")
        scope = function.closure
        while node.id not in scope and scope.parent:
            scope = scope.parent
        value = scope.get(node.id)
        return value.name if isinstance(value, External) else ""

    return {node: name for node in nodes if (name := spell(node))}
