"""Environment variables that are written after a library has read them."""

from __future__ import annotations

from torchlint.findings import Site
from torchlint.flow import gpu, watch
from torchlint.flow.events import EnvWrite, Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import Value, text_of
from torchlint.knowledge import devices, distributed
from torchlint.knowledge.devices import Reader


class LateWrite(Event):
    write: EnvWrite
    reader: Reader
    cost: str
    reading: Event | None
    """Where the variable was read. None if that was before the program's first line."""
    is_honoured: bool = False
    """Whether the program itself reads the variable afterwards."""


class ThreadCount(Event):
    """The program tells torch how many threads to use."""


class _Writes:
    def __init__(self) -> None:
        self.in_time: set[str] = set()
        self.late: list[LateWrite] = []


def _has_read(m: Machine, reader: Reader, site: Site) -> None:
    if m.state.get(reader) is None:
        m.locate(reading := Event(site))
        m.write(m.state, reader, reading)


@watch.library_import(devices.IMPORTS_TORCH)
def _import_torch(m: Machine, name: str, site: Site) -> None:
    _has_read(m, Reader.TORCH, site)


@watch.library_import(devices.IMPORTS_HUB)
def _import_hub(m: Machine, name: str, site: Site) -> None:
    _has_read(m, Reader.HUB, site)


@watch.method_call("cuda to")
def _allocate(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if (device := gpu.device_of(result)) and device.is_gpu and device.is_certain:
        _has_read(m, Reader.ALLOCATOR, call.site)


@watch.library_call(distributed.STARTS_NCCL)
def _communicate(m: Machine, name: str, call: Invocation, result: Value) -> None:
    _has_read(m, Reader.NCCL, call.site)


@watch.library_call(distributed.JOIN)
def _join(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if "device_id" in call.keywords:  # the communicator is then formed at once
        _has_read(m, Reader.NCCL, call.site)


@watch.library_call("torch.set_num_threads")
def _set_threads(m: Machine, name: str, call: Invocation, result: Value) -> None:
    m.emit(ThreadCount(call.site))


@watch.environment_write
def _write(m: Machine, write: EnvWrite, value: Value) -> None:
    variable = write.variable
    row = devices.LATE_NCCL if variable.startswith("NCCL_") else devices.EARLY_VARIABLES.get(variable)
    if row is None or m.is_in_child:
        return
    if variable in devices.ALLOCATOR_VARIABLES and "backend:cudaMallocAsync" in (text_of(value) or ""):
        row = devices.LATE_BACK_END
    writes, reading = m.ledger(_Writes), m.state.get(row[0])
    if reading is None and row[0] is not Reader.PYTHON:
        writes.in_time.add(variable)
    elif variable not in writes.in_time and not write.repeats:
        writes.late.append(m.emit(LateWrite(write.site, write, *row, reading)))


@watch.environment_read
def _read(m: Machine, variable: str) -> None:
    for late in m.ledger(_Writes).late:
        late.is_honoured |= late.write.variable == variable
