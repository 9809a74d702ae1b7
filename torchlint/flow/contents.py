"""What is inside a value."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace

from torchlint.flow.values import (
    NO_GRAPH,
    Class,
    Clock,
    Const,
    Device,
    Enumerated,
    External,
    Function,
    Generator,
    Graph,
    Mapping,
    Object,
    OneOf,
    Parameter,
    Partial,
    Plain,
    Seq,
    Store,
    Tensor,
    Value,
)

_ATOMS = frozenset({Const, Plain, Clock, Tensor, Parameter, Device, External, Function, Class})
"""The types that hold no other data."""


def parts(value: Value) -> Sequence[Value]:
    """The values directly inside a container or an object."""
    if isinstance(value, Object):
        return [*value.attributes.values(), value.contents] if value.contents else [*value.attributes.values()]
    if isinstance(value, Seq):
        return value.items
    if isinstance(value, OneOf):
        return value.options
    if isinstance(value, Mapping):
        return [*value.entries.values(), *value.rest.items]
    if isinstance(value, Partial):
        return [value.callee, *value.args, *value.keywords.values()]
    if isinstance(value, Generator):
        return [*value.scope.values()]
    return [value.source] if isinstance(value, Enumerated) else ()


def leaves(value: Value, depth: int = 4) -> list[Value]:
    """The value and all data in it. A module's parts are no data."""
    found = [value]
    if type(value) in _ATOMS or (isinstance(value, Object) and (value.net or not (value.attributes or value.contents))):
        return found
    if depth:
        inner = depth if isinstance(value, OneOf) else depth - 1
        for part in parts(value):
            if type(part) in _ATOMS:
                found.append(part)
            else:
                found += leaves(part, depth // 2 if isinstance(part, Object) else inner)
    return found


def graph_of(*values: Value) -> Graph:
    graph = NO_GRAPH
    for value in values:
        for leaf in (value,) if type(value) in _ATOMS else leaves(value):
            if leaf.graph and leaf.graph is not graph:
                graph = graph | leaf.graph if graph else leaf.graph
    return graph


def one_or_many(argument: Value) -> list[Value]:
    """The items of an argument that may be a sequence or a single thing."""
    return argument.items if isinstance(argument, Seq) else [argument]


def clone(value: Value, born: int, copies: dict[int, Value]) -> Value:
    """A deep copy, so that freezing or moving it leaves the original alone."""
    if id(value) in copies:
        return copies[id(value)]
    if not isinstance(value, (Object, Parameter, Seq, Mapping, OneOf)):
        return value
    twin = copies[id(value)] = copy.copy(value)
    if isinstance(twin, Seq):
        twin.born = born

    def clone_store(store: Store) -> Store:
        result = Store(born)
        result.update((key, clone(item, born, copies)) for key, item in store.items())
        return result

    if isinstance(twin, Object):
        twin.attributes = clone_store(twin.attributes)
        twin.net = replace(twin.net) if twin.net else None
        twin.contents = twin.contents and clone(twin.contents, born, copies)  # type: ignore[assignment]
    elif isinstance(twin, Seq):
        twin.items = [clone(item, born, copies) for item in twin.items]
    elif isinstance(twin, Mapping):
        twin.entries = clone_store(twin.entries)
        twin.rest = Seq([clone(item, born, copies) for item in twin.rest.items], is_exact=False)
    elif isinstance(twin, OneOf):
        twin.options = tuple(clone(option, born, copies) for option in twin.options)
        twin.default = twin.default and clone(twin.default, born, copies)
    return twin
