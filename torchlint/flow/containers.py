"""Lists, tuples, sets and dictionaries."""

from __future__ import annotations

from torchlint.flow import graphs, loops
from torchlint.flow.certainty import by_default, first_origin, soften
from torchlint.flow.contents import graph_of
from torchlint.flow.invocation import Invocation
from torchlint.flow.joins import join
from torchlint.flow.machine import Machine
from torchlint.flow.values import (
    CHANGEABLE,
    NONE,
    Const,
    Mapping,
    OneOf,
    Origin,
    Plain,
    Seq,
    Store,
    Value,
    constant,
    options,
)

_MAX_ITEMS = 64
METHODS = frozenset({"append", "extend", "insert", "get", "pop", "setdefault", "update", "keys", "values", "items"})


def new_seq(m: Machine, items: list[Value], is_exact: bool = True) -> Seq:
    seq = Seq(items, is_exact)
    seq.made_in, seq.born = (m.rounds, m.guards), m.time
    if len(items) > _MAX_ITEMS:
        _condense(seq)
    return seq


def new_mapping(m: Machine, is_exact: bool = True) -> Mapping:
    return Mapping(Store(m.time), is_exact)


def to_seq(m: Machine, value: Value) -> Seq:
    """A new list of what iterating over a value gives."""
    if isinstance(value, OneOf) and not graph_of(value):
        value = by_default(value)
    if isinstance(value, Seq):
        copy = new_seq(m, list(value.items), value.is_exact)
        copy.origin = value.origin
        return copy
    return new_seq(m, [loops.element(m, value)], is_exact=False)


def any_item(m: Machine, seq: Seq) -> Value:
    return join(seq.items) if seq.items else m.unknown()


def add_items(m: Machine, seq: Seq, items: list[Value], is_exact: bool = True) -> None:
    """Append. The list stays exact only if this runs once, at least by default."""
    rounds, guards = seq.made_in
    m.oldest_written = min(m.oldest_written, seq.born)
    since = [guard for guard in m.guards if guard not in guards]
    is_repeated = any(round_.item is None for round_ in m.rounds if round_ not in rounds)
    if not is_exact or is_repeated or not all(guard.is_default for guard in since):
        seq.is_exact = False
    elif since:
        seq.origin = seq.origin or since[-1].origin or CHANGEABLE
    for item in items:
        graphs.keep(m, seq, seq.born, item)
    seq.items += items if seq.is_exact else [item for item in items if item not in seq.items]
    if len(seq.items) > _MAX_ITEMS:
        _condense(seq)


def _condense(seq: Seq) -> None:
    seq.items, seq.is_exact = list(options(join(seq.items))), False


def concatenate(m: Machine, left: Value, right: Value, op: str) -> Seq:
    if op == "*":
        repeated = left if any(isinstance(x, Seq) for x in options(left)) else right
        return new_seq(m, to_seq(m, repeated).items, is_exact=False)
    a, b = to_seq(m, left), to_seq(m, right)
    joined = new_seq(m, a.items + b.items, a.is_exact and b.is_exact)
    joined.origin = first_origin(a, b)
    return joined


def index_seq(m: Machine, seq: Seq, index: Value) -> Value:
    position = constant(index)
    if seq.is_exact and position and isinstance(position.value, int):
        is_reliable = position.origin is None or (position.origin.option and not graph_of(seq))
        if is_reliable and -len(seq.items) <= position.value < len(seq.items):
            origin = position.origin or seq.origin
            return soften(seq.items[position.value], origin) if origin else seq.items[position.value]
    return any_item(m, seq)


def slice_seq(m: Machine, seq: Seq, bounds: list[Value]) -> Seq:
    known = [x.value for x in bounds if isinstance(x, Const) and not x.origin and not isinstance(x.value, (str, float))]
    is_exact = seq.is_exact and len(known) == len(bounds) and known[2] != 0
    part = new_seq(m, seq.items[slice(*known)] if is_exact else list(seq.items), is_exact)
    part.origin = seq.origin
    return part


def look_up(m: Machine, mapping: Mapping, key: Value, fallback: Value | None = None) -> Value:
    known = constant(key)
    if known and known.value in mapping.entries:
        found: Value = mapping.entries[known.value]
        if known.origin is None:
            if not mapping.rest.items:
                return found
            if _loosened(found).origin:
                return Plain()  # a key that we do not know may have been this one
            return join([found, *(x for x in mapping.rest.items if graph_of(x))])
        if known.origin.option and not graph_of(mapping):
            return _loosened(found, known.origin)
    is_absent = known is not None and known.origin is None and known.value not in mapping.entries
    candidates = [*(() if is_absent else mapping.entries.values()), *mapping.rest.items]
    if fallback is not None:
        candidates.append(fallback)
    if is_absent and mapping.is_exact and fallback is not None:
        return fallback
    return _loosened(join(candidates)) if candidates else m.unknown()


def _loosened(entry: Value, origin: Origin = CHANGEABLE) -> Value:
    """An entry that may not be the one asked for. An empty list is there to be filled, so it must not be copied."""
    if isinstance(entry, Seq) and not entry.items:
        entry.is_exact = False
    return soften(entry, origin)


def put(m: Machine, mapping: Mapping, key: Value, value: Value) -> None:
    graphs.keep(m, mapping, mapping.entries.born, value)
    if isinstance(key, Const) and key.origin is None:
        m.write(mapping.entries, key.value, value)
    else:
        mapping.is_exact = False
        if mapping.owner:
            mapping.owner.is_blurred = True
        add_items(m, mapping.rest, [value], is_exact=False)


def update(m: Machine, mapping: Mapping, source: Value) -> None:
    for option in options(source):
        if isinstance(option, Mapping):
            for key, value in list(option.entries.items()):
                put(m, mapping, Const(key) if option is source else Plain(), value)
            for value in list(option.rest.items):
                put(m, mapping, Plain(), value)
            mapping.is_exact &= option.is_exact
        elif isinstance(option, Seq):
            for pair in option.items:
                key, value = loops.unpack(m, pair, 2)
                put(m, mapping, key, value)
        elif not isinstance(option, Const):
            put(m, mapping, Plain(), m.unknown(graph_of(option)))


def keys(m: Machine, mapping: Mapping) -> Seq:
    known: list[Value] = [Const(key) for key in mapping.entries]
    return new_seq(m, known if mapping.is_exact else [*known, Plain()], mapping.is_exact)


def call_seq_method(m: Machine, seq: Seq, name: str, call: Invocation) -> Value:
    match name, call.args:
        case (("append" | "add" | "appendleft" | "put"), [item]):
            add_items(m, seq, [item], is_exact=name == "append")
        case "insert", [_, item]:
            add_items(m, seq, [item], is_exact=False)
        case (("extend" | "update"), [more]):
            items = to_seq(m, more)
            add_items(m, seq, items.items, items.is_exact)
        case (("pop" | "popleft" | "get"), _):
            seq.is_exact = False
            return any_item(m, seq)
        case (("remove" | "clear" | "sort" | "reverse" | "discard"), _):
            seq.is_exact = False
        case "copy", _:
            return to_seq(m, seq)
        case (("index" | "count"), _):
            return Plain()
        case _:
            return m.unknown(graph_of(seq, *call.values()))
    return NONE


def call_mapping_method(m: Machine, mapping: Mapping, name: str, call: Invocation) -> Value:
    match name, call.args:
        case (("get" | "pop"), [key, *fallback]):
            return look_up(m, mapping, key, fallback[0] if fallback else NONE)
        case "setdefault", [key, value]:
            found = look_up(m, mapping, key, value)
            put(m, mapping, key, found)
            return found
        case "update", _:
            for source in (*call.args, *filter(None, [call.more_keywords])):
                update(m, mapping, source)
            for keyword, value in call.keywords.items():
                put(m, mapping, Const(keyword), value)
            return NONE
        case "keys", _:
            return keys(m, mapping)
        case "values", _:
            return new_seq(m, [*mapping.entries.values(), *mapping.rest.items], mapping.is_exact)
        case "items", _:
            pairs: list[Value] = [Seq([Const(key), value]) for key, value in mapping.entries.items()]
            return new_seq(m, pairs + [Seq([Plain(), value]) for value in mapping.rest.items], mapping.is_exact)
        case "copy", _:
            copy = new_mapping(m)
            update(m, copy, mapping)
            return copy
    return m.unknown(graph_of(mapping, *call.values()))
