"""Timing with CUDA events, and the first work that a GPU is given."""

from __future__ import annotations

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow import gpu, watch
from torchlint.flow.contents import leaves
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import Foreign, Object, Tensor, Value, options
from torchlint.knowledge import lookup, throughput
from torchlint.knowledge.traits import Trait


class EventRecord(Event):
    """A CUDA event is put in the queue."""


class EventReading(Event):
    """`start.elapsed_time(end)`."""

    opening: EventRecord | None
    closing: EventRecord
    may_have_waited: bool


class FirstWork(Event):
    """The process runs its first model or heavy kernel on a GPU, on made-up data."""

    prepared_at: int
    """When a model or a tensor was last moved to the GPU."""


class _Benchmarks(Struct):
    records: dict[Value, EventRecord] = {}
    synchronized_at: int = 0
    prepared_at: int = 0
    may_be_warm: bool = False
    is_compiled: bool = False


@watch.method_call("record")
def _record(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if isinstance(receiver, Foreign) and receiver.kind == "torch.cuda.Event":
        m.ledger(_Benchmarks).records[receiver] = m.emit(EventRecord(call.site))


@watch.method_call("synchronize")
def _waited(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    m.ledger(_Benchmarks).synchronized_at = m.tick()


@watch.library_call("torch.cuda.synchronize")
def _synchronized(m: Machine, name: str, call: Invocation, result: Value) -> None:
    m.ledger(_Benchmarks).synchronized_at = m.tick()


@watch.method_call("elapsed_time")
def _elapsed(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    known = m.ledger(_Benchmarks)
    for end in options(call.get(0, "end_event") or receiver):
        if (closing := known.records.get(end)) and closing.root == m.root:
            may_have_waited = max(m.latest.wait, known.synchronized_at) > closing.order
            m.emit(EventReading(call.site, known.records.get(receiver), closing, may_have_waited))


@watch.method_call("to cuda")
def _moved(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if not m.forward and not m.rounds:
        m.ledger(_Benchmarks).prepared_at = m.time


@watch.module_call
def _ran_model(m: Machine, module: Object, call: Invocation, result: Value) -> None:
    if not m.forward:
        _work(m, call, result)


@watch.library_call(throughput.BENCHMARKED_KERNELS)
def _ran_kernel(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if not m.forward and Trait.IS_HEAVY in lookup.traits(name):
        _work(m, call, result)


@watch.arithmetic
def _multiplied(m: Machine, result: Tensor) -> None:
    if result.operation and result.operation.name == "@" and not m.forward:
        _work(m, result.operation.call, result)


def _work(m: Machine, call: Invocation, result: Value) -> None:
    known = m.ledger(_Benchmarks)
    if known.may_be_warm:
        return
    known.may_be_warm = True
    if known.is_compiled and not m.rounds:
        return  # people time the one call that compiles, on purpose
    device = gpu.common_device([result])
    if device and device.is_gpu and any(isinstance(x, Tensor) and x.is_made_up for x in call.values()):
        m.emit(FirstWork(call.site, known.prepared_at))


@watch.unseen_call
def _unseen(m: Machine, name: str, call: Invocation, receiver: Value | None) -> None:
    known = m.ledger(_Benchmarks)
    if not known.may_be_warm:
        given = (leaf for value in (*call.values(), receiver) if value for leaf in leaves(value, 1))
        known.may_be_warm = any(isinstance(x, Tensor) or (isinstance(x, Object) and x.net) for x in given)


@watch.batch
def _real_data(m: Machine, loader: Object, site: Site, batch: Tensor) -> None:
    m.ledger(_Benchmarks).may_be_warm = True  # what follows is a run on real data, and no benchmark


@watch.library_call(throughput.COMPILATION)
def _compiled(m: Machine, name: str, call: Invocation, result: Value) -> None:
    m.ledger(_Benchmarks).is_compiled = True
