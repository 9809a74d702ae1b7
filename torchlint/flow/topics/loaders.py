"""How loaders are set up, and where their batches go."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow import conditions, watch
from torchlint.flow.certainty import by_default, is_always_off
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import (
    NONE,
    Const,
    Foreign,
    Instance,
    Object,
    OneOf,
    Origin,
    Seq,
    Tensor,
    Value,
    constant,
    options,
)
from torchlint.knowledge import distributed, throughput


class RefusedLoader(Event):
    """`DataLoader` raises a ValueError for these options."""

    reason: str
    origin: Origin | None
    """The option whose default this rests on."""


class BatchUpload(Event):
    """A loader's batch is moved to a GPU."""

    loader: Site
    lacks_workers: bool
    """Whether the main process must prepare each item."""
    lacks_pinning: bool


class _Loaders(Struct):
    calls: dict[Value, Invocation] = {}
    batches: dict[Value, Invocation] = {}


@watch.library_call(distributed.LOADER)
def _made(m: Machine, name: str, call: Invocation, loader: Value) -> None:
    m.ledger(_Loaders).calls[loader] = call
    for reason, causes in _refusals(m, call):
        origins = [cause.origin for cause in causes if cause.origin]
        # Defaults agree with each other only on the path that no option has changed.
        if not origins or (all(x.option for x in origins) and all(guard.is_default for guard in m.guards)):
            m.emit(RefusedLoader(call.site, reason, origins[0] if origins else None))
            return


def _refusals(m: Machine, call: Invocation) -> Iterator[tuple[str, list[Value]]]:
    given = _arguments(call)
    on = {name: known for name, value in given.items() if (known := _as_flag(value)) and known.value}
    dataset = given.get("dataset")
    is_iterable = isinstance(dataset, Instance) and "torch.utils.data.IterableDataset" in dataset.cls.library_bases
    for name in ("shuffle", "sampler", "batch_sampler"):
        if is_iterable and name in on:
            yield f"`{name}` cannot be used with an IterableDataset", [on[name]]
    if "sampler" in on and "shuffle" in on:
        yield "`shuffle` cannot be used with a `sampler`", [on["sampler"], on["shuffle"]]
    for name in ("shuffle", "sampler", "drop_last", "batch_size"):
        size = constant(given.get(name)) if name == "batch_size" else Const(None)
        if "batch_sampler" in on and name in on and size and size.value != 1:
            yield f"`{name}` cannot be used with a `batch_sampler`", [on["batch_sampler"], on[name]]
    workers = constant(given.get("num_workers", None if call.has_more else Const(0)))
    if workers and workers.value == 0:
        if "persistent_workers" in on:
            yield "`persistent_workers` needs `num_workers` above 0", [workers, on["persistent_workers"]]
        factor = constant(given.get("prefetch_factor"))
        if factor and factor.value is not None and not _is_old_default(m, factor):
            yield "`prefetch_factor` needs `num_workers` above 0", [workers, factor]


def _is_old_default(m: Machine, factor: Const) -> bool:
    return factor.value == throughput.OLD_PREFETCH_FACTOR and m.project.target.torch < throughput.PREFETCH_IS_NONE_SINCE


def _arguments(call: Invocation) -> dict[str, Value]:
    return {**dict(zip(throughput.LOADER_PARAMETERS, call.args, strict=False)), **call.keywords}


def _as_flag(value: Value) -> Const | None:
    if isinstance(by_default(value), (Foreign, Instance)):
        return Const(True, value.origin if isinstance(value, OneOf) else None)
    return conditions.truth(value)


@watch.batch
def _batch(m: Machine, loader: Object, site: Site, batch: Tensor) -> None:
    loaders = m.ledger(_Loaders)
    if call := loaders.calls.get(loader):
        loaders.batches[batch] = call


@watch.method_call("to cuda")
def _moved(m: Machine, source: Value, name: str, call: Invocation, result: Value) -> None:
    if not (m.rounds and isinstance(result, Tensor) and result.device and result.device.is_gpu):
        return
    while isinstance(source, Tensor) and source.base:
        source = source.base
    if made := m.ledger(_Loaders).batches.pop(source, None):
        given = _arguments(made)
        is_spelled_out = not made.has_more
        lacks_workers = is_always_off(given.get("num_workers")) and _prepares_items(given.get("dataset", NONE))
        lacks_pinning = is_always_off(given.get("pin_memory"))
        m.emit(BatchUpload(call.site, made.site, is_spelled_out and lacks_workers, is_spelled_out and lacks_pinning))


def _prepares_items(dataset: Value) -> bool:
    for option in options(dataset):
        if isinstance(option, Foreign) and isinstance(option.contents, Seq):
            return any(map(_prepares_items, option.contents.items))
        if isinstance(option, Instance) or (
            isinstance(option, Foreign) and option.kind not in throughput.IN_MEMORY_DATA_SETS
        ):
            return True
    return False
