"""Variables and their scopes."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from functools import lru_cache, partial

from torchlint.flow import graphs, imports
from torchlint.flow.context import Frame
from torchlint.flow.machine import ENVIRON, TIMED, Activation, Machine
from torchlint.flow.values import Const, External, Lazy, Scope, Value, soften
from torchlint.knowledge import lookup
from torchlint.syntax import ir

_BUILTINS = frozenset(dir(builtins)) | {"exit", "quit"}
_MAGICS = {"%env": ENVIRON, "%shell": "os.system", "%time": TIMED}
_PYTHON_2 = {"xrange": "range", "raw_input": "input", "unicode": "str"}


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
    if name in _BUILTINS or name in _PYTHON_2:
        return external(f"builtins.{_PYTHON_2.get(name, name)}")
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
