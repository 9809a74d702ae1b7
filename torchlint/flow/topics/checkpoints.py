"""Follows states from `state_dict` into files, and from files into `load_state_dict`."""

from __future__ import annotations

import os
from collections.abc import Iterator

from torchlint.findings import Note, Site
from torchlint.flow import gpu, modules, watch
from torchlint.flow.certainty import is_none, stays_on
from torchlint.flow.contents import leaves, one_or_many
from torchlint.flow.context import Loop
from torchlint.flow.events import Backward
from torchlint.flow.invocation import Invocation
from torchlint.flow.joins import on_each_path
from torchlint.flow.machine import Machine
from torchlint.flow.topics.checkpoint_events import File, Keys, Load, Restore, Save, Snapshot
from torchlint.flow.topics.checkpoint_models import describe, has_found_gpu, identity
from torchlint.flow.values import (
    NONE,
    Const,
    Foreign,
    Instance,
    Mapping,
    Object,
    Operation,
    Tensor,
    Unknown,
    Value,
    constant,
    options,
    text_of,
)
from torchlint.knowledge import checkpoints
from torchlint.knowledge.pytorch import OPTIMIZER

_LOADED = "<loaded>"
_MAX_NESTING = 3


class _States:
    def __init__(self) -> None:
        self.loaded: dict[Value, tuple[Load, Keys | None]] = {}
        self.taken: dict[Value, Snapshot] = {}
        self.copied: set[Value] = set()
        self.downloads: dict[object, Site] = {}
        self.from_numpy: dict[Value, Site] = {}
        self.before_training: list[tuple[Load, set[Value]]] = []
        """The loads that no backward pass has followed yet, each with the values that hold its weights."""


def _origin(states: _States, value: Value | None) -> tuple[Load, Keys | None] | None:
    """The load that a value is a part of, and which part."""
    keys: list[object] = []
    while isinstance(value, Unknown):
        if found := states.loaded.get(value):
            load, start = found
            return load, None if start is None or None in keys else (*start, *reversed(keys))
        stored = value.holder.attributes.items() if value.holder else ()
        key = next((key for key, part in stored if part is value), None)
        keys.append(key[1] if isinstance(key, tuple) and key[0] != key[1] else None)
        value = value.holder
    return None


def _file(m: Machine, path: Value) -> File:
    text = text_of(path)
    return File(identity(m, path), text and os.path.basename(text), isinstance(path, Const) and not path.origin)


@watch.library_call("torch.load")
def _note_load(m: Machine, name: str, call: Invocation, result: Value) -> None:
    states = m.ledger(_States)
    path, target, flag = call.get(0, "f") or NONE, call.get(1, "map_location"), call.keywords.get("weights_only")
    is_known = flag is None or (isinstance(flag, Const) and not flag.origin)
    load = Load(
        call.site,
        _file(m, path),
        is_mapped=not is_none(target) or call.has_more,
        device=gpu.as_device(target),
        weights_only=bool(flag.value) if isinstance(flag, Const) and not is_none(flag) else None,
        has_unknown_arguments=not is_known or bool(call.more_keywords or call.get(2, "pickle_module")),
        needs_gpu=has_found_gpu(m),
        is_for_part=bool(m.building),
        download=next(filter(None, (states.downloads.get(text_of(x) or x) for x in options(path))), None),
    )
    states.loaded[result] = m.emit(load), ()
    m.write(m.state, (_LOADED, load), load)
    states.before_training.append((load, {result}))


@watch.library_call(f"{checkpoints.DOWNLOADERS} {checkpoints.DOWNLOADERS_TO_PATH}")
def _note_download(m: Machine, name: str, call: Invocation, result: Value) -> None:
    for path in (result, *call.args[1:2]):
        m.ledger(_States).downloads[text_of(path) or path] = call.site


@watch.method_call("{get,pop,copy,items,keys,values,update}")
def _note_lookup(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    states = m.ledger(_States)
    if not states.loaded or not (found := _origin(states, receiver)):
        return
    load, keys = found
    key = constant(call.get(0)) if name == "get" else None
    states.loaded[result] = load, (*keys, key.value) if key and keys is not None else None
    load.is_edited |= key is None
    if name == "pop":
        states.before_training = [x for x in states.before_training if x[0] is not load]


@watch.loop_start
def _note_iteration(m: Machine, loop: Loop, source: Value) -> None:
    if isinstance(source, Unknown):
        _note_edit(m, [source])


@watch.unseen_call
def _note_unseen_use(m: Machine, name: str, call: Invocation, receiver: Value | None) -> None:
    if name != "load_state_dict":
        _note_edit(m, call.args)


@watch.library_call(checkpoints.KEY_READERS)
def _note_listing(m: Machine, name: str, call: Invocation, result: Value) -> None:
    _note_edit(m, call.args[:1])


def _note_edit(m: Machine, values: list[Value]) -> None:
    states = m.ledger(_States)
    for value in values if states.loaded else ():
        for option in options(value):
            if found := _origin(states, option):
                found[0].is_edited = True


@watch.method_call(checkpoints.WHOLE_MODEL_METHODS)
def _note_whole_model(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if isinstance(receiver, Unknown) and (found := _origin(m.ledger(_States), receiver)):
        load = found[0]
        # Another condition may be a test of what the file holds.
        if all(guard in load.guards or guard.is_default is not None for guard in m.guards):
            load.used_as_model = load.used_as_model or call.site
            load.whole_models.add(identity(m, receiver))


@watch.method_call("state_dict")
def _note_snapshot(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if isinstance(receiver, Instance):
        is_live = receiver.net is not None and not receiver.cls.find(name)
    elif isinstance(receiver, Foreign):
        is_live = receiver.net is not None or receiver.kind == OPTIMIZER
    else:
        is_live = isinstance(receiver, Unknown) and bool(receiver.net or not receiver.is_from_library)
    if is_live and isinstance(receiver, Object):
        m.ledger(_States).taken[result] = m.emit(Snapshot(call.site, describe(m, receiver, call)))
        if isinstance(result, Tensor) and not result.operation:  # so that a join tells two states apart
            result.operation = Operation(name, call)


@watch.library_call("copy.deepcopy")
def _note_copy(m: Machine, name: str, call: Invocation, result: Value) -> None:
    states = m.ledger(_States)
    if states.taken:
        states.copied.update(x for x in leaves(result, 2) if x in states.taken)


@watch.method_call("load_state_dict")
def _note_restore(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if not (isinstance(receiver, Object) and receiver.net):
        return
    states = m.ledger(_States)
    is_strict = stays_on(call.get(1, "strict"))
    shares = "assign" in call.keywords or (isinstance(receiver, Instance) and receiver.cls.find(name) is not None)
    for state in options(call.get(0, "state_dict") or NONE):
        if snapshot := states.taken.get(state):
            if state not in states.copied:
                m.emit(Restore(call.site, describe(m, receiver, call), snapshot, (), is_strict, shares, None))
        elif found := next(filter(None, (_origin(states, x) for x in _contents(state))), None):
            load, keys = found if isinstance(state, Unknown) else (found[0], None)
            lookalike = _part_named_like_wrapper(receiver) if keys is None else None
            restore = Restore(call.site, describe(m, receiver, call), load, keys, is_strict, shares, lookalike)
            load.restores.append(m.emit(restore))
            for waiting, holders in states.before_training:
                if waiting is load and not (isinstance(state, Mapping) and state.entries):
                    holders.add(state)


def _contents(state: Value) -> Iterator[Value]:
    for item in state.rest.items if isinstance(state, Mapping) else (state,):
        yield from options(item)


def _part_named_like_wrapper(model: Object) -> str | None:
    parts = (x for x in modules.tree(model) if isinstance(x, Instance) and x.net and not x.contents)
    named = ((name, value) for part in parts for name, value in part.attributes.items() if isinstance(name, str))
    return next((name for name, value in named if name.endswith("module") and _has_weights(value)), None)


def _has_weights(value: Value) -> bool:
    return any(isinstance(x, Object) and x.net and x.net.has_weights for x in modules.tree(value))


@watch.backward
def _note_survivors(m: Machine, backward: Backward, outputs: Value) -> None:
    states = m.ledger(_States)
    if not (states.before_training and m.rounds):
        return
    waiting, states.before_training = states.before_training, []
    scopes = m.live_scopes()
    stores = [*scopes, *(x.attributes for scope in scopes for x in scope.values() if isinstance(x, Instance))]
    for load, holders in waiting:
        if load.restores and m.state.get((_LOADED, load)):
            kept = (name for store in stores for name, value in store.items() if not holders.isdisjoint(options(value)))
            load.holder, load.training = next(kept, None), backward.site


@watch.library_call(checkpoints.NUMPY_RESULTS)
def _note_numpy(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if not m.forward:
        m.ledger(_States).from_numpy[result] = call.site


@watch.library_call("torch.save")
def _note_save(m: Machine, name: str, call: Invocation, result: Value) -> None:
    states = m.ledger(_States)
    file = _file(m, call.get(1, "f") or NONE)
    for saved in options(call.get(0, "obj") or NONE):
        entries = dict(_entries(saved, ()))
        refused = next(filter(None, (_refusal(states, x, call.site) for x in entries.values())), None)
        m.emit(Save(call.site, file, {keys: _snapshots(states, x) for keys, x in entries.items()}, refused))


def _snapshots(states: _States, value: Value) -> list[Snapshot]:
    if value in states.taken:
        return [states.taken[value]]
    if not (paths := on_each_path(value)):
        return []
    first, second = paths
    found = _snapshots(states, second)
    others = found and _snapshots(states, first)
    return others and found + others


def _entries(value: Value, keys: Keys) -> Iterator[tuple[Keys, Value]]:
    if isinstance(value, Mapping) and len(keys) < _MAX_NESTING:
        for key, item in value.entries.items():
            yield from _entries(item, (*keys, key))
    if not isinstance(value, Mapping) or not value.is_exact:
        yield keys, value


def _refusal(states: _States, value: Value, save: Site) -> Note | None:
    for item in one_or_many(value):
        if isinstance(item, Object) and item.net and not isinstance(item, Unknown):
            return save.note("a whole model is saved here")
        if isinstance(item, Instance):
            return save.note(f"an instance of `{item.cls.node.name}` is saved here")
        if isinstance(item, Foreign) and item.kind.startswith(checkpoints.REFUSED_CLASSES):
            return save.note(f"an instance of `{item.kind}` is saved here")
        if item in states.from_numpy:
            return save.note("a NumPy value is saved here")
    return None
