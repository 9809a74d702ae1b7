"""What the ranks do together, and which GPU each of them takes for its own."""

from __future__ import annotations

from torchlint.findings import Site
from torchlint.flow import attributes, gpu, ranks, watch
from torchlint.flow.certainty import is_always_on
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import (
    NONE,
    Const,
    Device,
    External,
    Foreign,
    Instance,
    Object,
    Plain,
    Seq,
    Unknown,
    Value,
    constant,
    options,
    text_of,
)
from torchlint.knowledge import distributed, lookup


class Join(Event):
    """The process joins the others."""

    may_use_nccl: bool


class Collective(Event):
    name: str
    kind: str
    """Calls of one kind can meet each other."""
    is_for_all: bool = True
    """False for a transfer between two ranks, and if a group may hold only some."""
    is_asynchronous: bool = False


class Replication(Event):
    """A model is wrapped in `DistributedDataParallel`."""

    own_gpu: Site | None
    """Its `device_ids`, if they differ between ranks."""


class UnseenForSomeRanks(Event):
    """Code that we cannot see is called under a test of the rank."""


class DeviceChoice(Event):
    """The current device is set, or may be."""


class Framework(Event):
    """A library takes charge of devices and loaders."""


class CurrentDeviceUse(Event):
    what: str


class Progress:
    has_joined = False
    uses_current_device = False
    has_sent_tensor = False
    """From then on, a barrier takes that tensor's device."""


@watch.library_call(distributed.JOIN)
def _join(m: Machine, name: str, call: Invocation, result: Value) -> None:
    size = call.get(3, "world_size")
    if isinstance(size, Const) and size.value == 1 and not size.origin:
        return  # one process drives all GPUs
    m.ledger(Progress).has_joined = True
    m.emit(Join(call.site, "nccl" in (text_of(call.get(0, "backend")) or "nccl").lower()))
    if "device_id" in call.keywords or call.more_keywords:
        m.emit(DeviceChoice(call.site))


@watch.library_call(f"torch.distributed.{x}" for x in (*distributed.COLLECTIVES, *distributed.TRANSFERS))
def _collective(m: Machine, name: str, call: Invocation, result: Value) -> None:
    name = name.rpartition(".")[2]
    if name in distributed.TRANSFERS:
        m.emit(Collective(call.site, name, name, is_for_all=False, is_asynchronous=True))
        return
    position = distributed.COLLECTIVES[name]
    is_for_all = all(map(_is_world, options(call.get(position, "group") or NONE)))
    is_asynchronous = is_always_on(call.get(position + 1, "async_op"))
    m.emit(Collective(call.site, name, name, is_for_all and not call.has_more, is_asynchronous))
    progress = m.ledger(Progress)
    if "object" in name or (name == "barrier" and "device_ids" not in call.keywords and not progress.has_sent_tensor):
        _use_current_device(m, call.site, f"`{name}`")
    elif name != "barrier":
        progress.has_sent_tensor = True


def _is_world(group: Value) -> bool:
    if isinstance(group, External):
        return group.name.endswith(".WORLD")
    return isinstance(group, Const) and group.value is None


@watch.method_call(name for methods in distributed.COLLECTIVE_METHODS.values() for name in methods)
def _collective_method(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if kind := distributed.COLLECTIVE_METHODS.get(_framework_class(m, receiver, name), {}).get(name):
        m.emit(Collective(call.site, name, kind, "group" not in call.keywords))


@watch.library_call(distributed.COLLECTIVE_FUNCTIONS)
def _collective_function(m: Machine, name: str, call: Invocation, result: Value) -> None:
    kind = next(kind for names, kind in distributed.COLLECTIVE_FUNCTIONS.items() if name in lookup.expand(names))
    m.emit(Collective(call.site, name.rpartition(".")[2], kind, "process_set" not in call.keywords))


@watch.method_call("log log_dict")
def _log_across_ranks(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    reduces = constant(call.keywords.get("sync_dist"))
    if reduces and reduces.value and _framework_class(m, receiver, name) == distributed.LIGHTNING_MODULE:
        is_for_all = call.keywords.keys().isdisjoint(("rank_zero_only", "sync_dist_group")) and not call.more_keywords
        m.emit(Collective(call.site, f"{name}(sync_dist=True)", "all_reduce", is_for_all))


class _Engines(set[Value]):
    """What DeepSpeed has returned in the place of a model."""


@watch.library_call(distributed.MAKES_ENGINE)
def _note_engine(m: Machine, name: str, call: Invocation, result: Value) -> None:
    m.ledger(_Engines).add(attributes.get_item(m, result, Const(0), call.site))


def _framework_class(m: Machine, receiver: Value, method: str) -> str:
    """The library's class whose method is called. An unknown object shows it by how it is asked for the rank."""
    if isinstance(receiver, Foreign):
        return receiver.kind
    if isinstance(receiver, Instance):
        inherits = distributed.LIGHTNING_MODULE in receiver.cls.library_bases and not receiver.cls.find(method)
        return distributed.LIGHTNING_MODULE if inherits else ""
    if receiver in m.ledger(_Engines):
        return distributed.ENGINE
    read = receiver.attributes if isinstance(receiver, Unknown) else ()
    return next((kind for name, kind in distributed.FIRST_RANK_ATTRIBUTES.items() if name in read), "")


@watch.library_call(distributed.DDP)
def _replicate(m: Machine, name: str, call: Invocation, result: Value) -> None:
    lists = [ids for ids in options(call.get(1, "device_ids") or NONE) if isinstance(ids, Seq) and len(ids.items) == 1]
    for ids in lists:
        if isinstance(ids.items[0], (Plain, Unknown)):
            ranks.mark(m, ids.items[0], is_number=False)
    varies = any(_varies(ids.items[0]) for ids in lists)
    m.ledger(Progress).has_sent_tensor = True
    m.emit(Replication(call.site, call.site_of(1, "device_ids") if varies else None))
    is_for_all = _is_world(call.keywords.get("process_group") or NONE) and "device_mesh" not in call.keywords
    m.emit(Collective(call.site, "DistributedDataParallel", name, is_for_all and not call.more_keywords))


class _Sharded(set[Value]):
    """The models whose weights are spread over all ranks."""


@watch.library_call(distributed.FSDP)
def _shard(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if call.keywords.keys().isdisjoint(("process_group", "device_mesh")) and not call.more_keywords:
        m.ledger(_Sharded).add(result)


@watch.method_call("state_dict consolidate_state_dict")
def _collect_state(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if name != "state_dict" or (receiver in m.ledger(_Sharded) and not _has_local_state(m)):
        m.emit(Collective(call.site, name, name))


def _has_local_state(m: Machine) -> bool:
    return any("LOCAL_STATE_DICT" in m.project.text(frame.path) for frame in m.frame.chain())


def _varies(index: Value) -> bool:
    device = gpu.as_device(index)
    return bool(index.origin) or device is None or device.varies


@watch.library_call(distributed.CHOOSES_DEVICE)
def _choose_device(m: Machine, name: str, call: Invocation, result: Value) -> None:
    m.emit(DeviceChoice(call.site))


@watch.library_call(distributed.FRAMEWORKS)
def _framework(m: Machine, name: str, call: Invocation, result: Value) -> None:
    m.emit(Framework(call.site))


@watch.unseen_call
def _unseen(m: Machine, name: str, call: Invocation, receiver: Value | None) -> None:
    if name.endswith("set_device") or (
        receiver is None and call.is_statement and not m.rounds and any(ranks.is_rank(m, x) for x in call.values())
    ):
        m.emit(DeviceChoice(call.site))
    if m.guards and any(guard.ranks for guard in m.guards):
        m.emit(UnseenForSomeRanks(call.site))


def _use_current_device(m: Machine, site: Site, what: str) -> None:
    progress = m.ledger(Progress)
    if progress.has_joined and not progress.uses_current_device:
        use = m.emit(CurrentDeviceUse(site, what))
        progress.uses_current_device = not use.guards and not use.root


@watch.library_call(distributed.USES_CURRENT_DEVICE)
def _query(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if not call.values():
        _use_current_device(m, call.site, f"`{name}()`")


@watch.gpu_use
def _place(m: Machine, site: Site, device: Device) -> None:
    if device.index is None and not device.varies:
        _use_current_device(m, site, "a move to the GPU without an index")


@watch.batch
def _pin(m: Machine, loader: Object, site: Site, batch: Value) -> None:
    if (pins := constant(loader.attributes.get("pin_memory"))) and pins.value:
        _use_current_device(m, loader.made_at or site, "`pin_memory`")
