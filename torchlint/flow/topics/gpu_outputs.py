"""A model's outputs that are certainly still on the GPU, and where NumPy is asked to read one."""

from __future__ import annotations

from torchlint.findings import Site
from torchlint.flow import watch
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.topics.placement import is_sure
from torchlint.flow.values import DEVICE, Device, Object, Operation, Tensor, Value
from torchlint.knowledge import devices


class ArrayFromGpu(Event):
    made_at: Site


class _OnGpu(dict[int, tuple[Operation, Site]]):
    """The forward pass behind each operation, by its identity. Views and `.data` share theirs."""


class _Moved(dict[int, Operation]):
    """The operations whose result has been moved on some path."""


def _made_at(m: Machine, value: Value) -> Site | None:
    if not (isinstance(value, Tensor) and value.device and value.device.is_gpu):
        return None
    found = m.ledger(_OnGpu).get(id(value.operation))
    return found[1] if found else None


def _note(m: Machine, result: Value, site: Site) -> None:
    if isinstance(result, Tensor) and result.operation:
        m.ledger(_OnGpu)[id(result.operation)] = result.operation, site


@watch.module_call
def _run(m: Machine, module: Object, call: Invocation, result: Value) -> None:
    if m.forward or not (isinstance(result, Tensor) and result.operation):
        return
    device = module.attributes.get(DEVICE)
    is_on_gpu = isinstance(device, Device) and device.is_gpu and is_sure(m, device)
    if is_on_gpu and result.operation.name.startswith("torch.nn.") and id(result.operation) not in m.ledger(_Moved):
        _note(m, result, call.site)


@watch.method_call("cpu to type type_as")
def _move(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if isinstance(receiver, Tensor) and receiver.operation:
        m.ledger(_OnGpu).pop(id(receiver.operation), None)
        if m.forward:
            m.ledger(_Moved)[id(receiver.operation)] = receiver.operation


@watch.method_call(devices.KEEP_DEVICE)
def _keep(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if site := _made_at(m, receiver):
        _note(m, result, site)


@watch.method_call("numpy")
def _read(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if "force" not in call.keywords and (site := _made_at(m, receiver)):
        m.emit(ArrayFromGpu(call.site, site))
