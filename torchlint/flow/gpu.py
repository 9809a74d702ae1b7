"""The GPU as the program sees it: which device, whether the driver has started, what is queued."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from torchlint.findings import Site
from torchlint.flow import watch
from torchlint.flow.certainty import is_none
from torchlint.flow.contents import leaves
from torchlint.flow.events import ClockRead, CudaUse, Interval, Work, WorkKind
from torchlint.flow.joins import join_devices
from torchlint.flow.machine import CUDA_START, CURRENT_DEVICE, ENVIRON, MAX_QUEUE, PACED_LOOP, QUEUE, SURE_WAIT, Machine
from torchlint.flow.values import (
    CPU,
    DEVICE,
    GPU,
    Clock,
    Const,
    Device,
    Object,
    OneOf,
    Origin,
    Plain,
    Tensor,
    Value,
    text_of,
)
from torchlint.knowledge import pytorch

SOME_GPU = Device(is_gpu=True, varies=True, is_certain=False)


@dataclass(frozen=True)
class NumberedGpu(Device):
    """A GPU that the program asks for by this index, at least by default."""

    chosen_by: Origin | None = None


def start_cuda(m: Machine, site: Site, device: Device | None = None, is_query: bool = False) -> None:
    use = m.place(CudaUse(site, is_query, device))
    if m.state.get(CUDA_START) is None:
        m.write(m.state, CUDA_START, use)
    if not m.is_in_child and not m.forward:
        m.run.add(use)
    if device:
        watch.gpu_use.tell(m, site, device)


@contextmanager
def set_aside(m: Machine) -> Iterator[None]:
    """For code that runs elsewhere or at another time: CUDA has not started there, and it leaves no trace here."""
    before = {key: m.state.get(key) for key in (CUDA_START, QUEUE)}
    m.write(m.state, CUDA_START, None)
    yield
    for key, value in before.items():
        m.write(m.state, key, value)


def wait(m: Machine) -> None:
    m.latest.wait = m.tick()
    for round_ in m.rounds:
        round_.loop.waits = True
    if m.state[QUEUE]:
        m.latest.finished_work = max(m.latest.finished_work, m.state[QUEUE][-1].order)
        m.write(m.state, QUEUE, ())
    if m.latest.clock_read:
        m.write(m.state, SURE_WAIT, -m.latest.wait)  # negative, so that the earliest survives a join


def queue(m: Machine, site: Site, kind: WorkKind, device: Device | None) -> None:
    if not (device and device.is_gpu):
        return
    m.latest.launch = m.tick()
    if m.latest.timely_writes and text_of(m.state.get((ENVIRON, "CUDA_LAUNCH_BLOCKING"))) == "1":
        return
    if kind is not WorkKind.LIGHT:
        m.latest.work = m.time
    pending: tuple[Work, ...] = m.state[QUEUE]
    is_part_of_forward = m.forward is not None and m.forward.order > m.latest.clock_read
    if kind is WorkKind.LIGHT and (is_part_of_forward or not m.latest.clock_read):
        return
    latest = pending[-1].order if pending else 0
    if latest > m.latest.clock_read and (
        kind is WorkKind.LIGHT or (m.forward and latest > m.forward.order and pending[-1].rounds == m.rounds)
    ):
        return
    work = m.place(Work(site, kind, device, m.state[PACED_LOOP]))
    if m.forward and is_part_of_forward:
        work.site, work.frame = m.forward.site, m.forward.frame
        work.kind = WorkKind.FORWARD
    if kind is not WorkKind.LIGHT:
        for round_ in work.rounds:
            round_.loop.queues_work = True
    m.write(m.state, QUEUE, (*pending[-MAX_QUEUE:], work))


def read_clock(m: Machine, site: Site) -> Clock:
    current = m.state.get(CURRENT_DEVICE)
    read = ClockRead(site, m.state[QUEUE], m.latest.wait, -m.state[SURE_WAIT], as_device(current))
    read.last_finished_work = m.latest.finished_work
    read.is_captured = m.is_captured
    read.may_follow_work = bool(read.queue or m.root or m.latest.launch > m.latest.wait)
    m.latest.clock_read = m.emit(read).order
    m.side_effects += 1
    return Clock(read)


def measure(m: Machine, site: Site, a: Clock, b: Clock) -> Plain:
    opening, closing = sorted((a.read, b.read), key=lambda read: read.order)
    elapsed = Plain()
    elapsed.interval = m.emit(Interval(site, opening, closing))
    return elapsed


def as_device(value: Value | None) -> Device | None:
    """The device that a string, an index or a `torch.device` names. None if it is none, or we cannot tell."""
    match value:
        case Device():
            return value
        case Const(value=str(name)):
            kind, _, index = name.partition(":")
            if kind != "cuda":
                return CPU if kind in pytorch.OTHER_DEVICE_TYPES else None
            if index.isdecimal():
                return _numbered(int(index), value.origin)
            return Device(True, varies=bool(index and value.origin))
        case Const(value=int(index)) if not isinstance(index, bool):
            return _numbered(index, value.origin) if index >= 0 else CPU
        case Plain() if value.prefix.startswith("cuda"):
            return Device(True, varies=True)
        case OneOf():
            devices = [as_device(option) for option in value.options]
            gpus = [device for device in devices if device and device.is_gpu]
            if len({(gpu.index, gpu.varies) for gpu in gpus}) > 1:
                return replace(gpus[0], index=None, varies=True, is_certain=any(gpu.is_certain for gpu in gpus))
            if gpus and isinstance(gpus[0], NumberedGpu) and as_device(value.default) not in gpus:
                first = gpus[0]  # a check that we cannot decide may rule it out
                return Device(True, first.index, first.varies, first.is_certain, first.site)
            return gpus[0] if gpus else CPU if all(devices) else None
    return None


def _numbered(index: int, origin: Origin | None) -> NumberedGpu:
    return NumberedGpu(True, index, varies=origin is not None, chosen_by=origin)


def device_of(value: Value) -> Device | None:
    """Where a tensor or a module is."""
    if isinstance(value, Tensor):
        return value.device
    if isinstance(value, Object):
        return as_device(value.attributes.get(DEVICE))
    return None


def common_device(values: list[Value]) -> Device | None:
    """Where an operation on these values runs."""
    found: Device | None = None
    is_first = True
    for value in values:
        for leaf in (value,) if isinstance(value, (Tensor, Const, Plain)) else leaves(value, 2):
            if isinstance(leaf, (Tensor, Object)):
                found = device_of(leaf) if is_first else join_devices(found, device_of(leaf))
                is_first = False
    return found


def indexed_gpu(index: Value | None, site: Site) -> Device:
    """The GPU that `.cuda(index)` or `set_device(index)` means."""
    if is_none(index):
        return GPU
    named = as_device(index)
    return replace(named if named and named.is_gpu else Device(True, varies=True), is_certain=True, site=site)
