"""Tensors that are certainly on the CPU, and where they meet something that is on a GPU.

A value's `device` is a guess that favours the GPU, and that a move which we cannot read leaves as it was. So a tensor
counts as on the CPU only while every step from where it was made is known to keep it there.
"""

from __future__ import annotations

from torchlint.findings import Site
from torchlint.flow import gpu, watch
from torchlint.flow.context import Guard
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import DEFAULT_DEVICE, Machine
from torchlint.flow.values import CPU, Const, Device, Foreign, Object, Plain, Seq, Tensor, Unknown, Value
from torchlint.knowledge import devices, distributed


class Mismatch(Event):
    made_at: Site
    """Where the tensor on the CPU comes from."""
    device: Device


class _OnHost(dict[Value, Site | None]):
    """Where each tensor was made. None for one that has been moved since."""


class _Scattering(set[Value]):
    """Models whose wrapper moves their inputs."""


def _made_at(m: Machine, value: Value | None) -> Site | None:
    known = m.ledger(_OnHost)
    if not (known and isinstance(value, Tensor) and value.device == CPU):
        return None
    is_part_of_batch = value not in known and value.operation is None
    return known.get(value.base) if is_part_of_batch and value.base else known.get(value)


@watch.library_call(devices.SIZED_CONSTRUCTORS)
def _construct(m: Machine, name: str, call: Invocation, result: Value) -> None:
    is_scalar = any(isinstance(arg, Seq) and not arg.items for arg in call.args)
    is_placed = "device" in call.keywords or "out" in call.keywords or call.more_keywords or m.state.get(DEFAULT_DEVICE)
    if not (m.building or is_scalar or is_placed):
        m.ledger(_OnHost)[result] = call.site


@watch.batch
def _load(m: Machine, loader: Object, site: Site, batch: Tensor) -> None:
    dataset = loader.attributes.get("dataset")
    is_from_library = isinstance(dataset, Foreign) and dataset.kind.startswith("torchvision.datasets.")
    if is_from_library and "collate_fn" not in loader.attributes:
        m.ledger(_OnHost)[batch] = loader.made_at or site


@watch.method_call(devices.RESHAPES | devices.CONVERSIONS - {"type_as"})
def _keep(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if name != "squeeze" and (site := _made_at(m, receiver)):
        m.ledger(_OnHost)[result] = site


@watch.library_call("torch.autograd.Variable")
def _wrap(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if site := _made_at(m, call.get(0)):
        m.ledger(_OnHost)[result] = site


@watch.method_call("to cuda type type_as")
def _move(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if _made_at(m, receiver):
        # A move whose result is dropped is a fault of its own.
        m.ledger(_OnHost)[receiver if call.is_statement else result] = None


@watch.attribute_write
def _keep_elsewhere(m: Machine, holder: Value, name: str, value: Value, site: Site) -> None:
    if name == "data" and _made_at(m, holder):
        m.ledger(_OnHost)[holder] = None


@watch.method_call("register_buffer")
def _register(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if tensor := call.get(1, "tensor"):
        m.ledger(_OnHost)[tensor] = None


@watch.library_call(distributed.SCATTERING_WRAPPERS)
def _scatter(m: Machine, name: str, call: Invocation, result: Value) -> None:
    m.ledger(_Scattering).add(result)


class _Conditions(dict[Device, list[Guard]]):
    """The conditions, other than those that hold by default, under which something was put on each GPU."""


@watch.gpu_use
def _place(m: Machine, site: Site, device: Device) -> None:
    if doubtful := [guard for guard in m.guards if not guard.is_default]:
        m.ledger(_Conditions).setdefault(device, []).extend(doubtful)


def is_sure(m: Machine, device: Device) -> bool:
    return device.is_certain and all(guard in m.guards for guard in m.ledger(_Conditions).get(device, ()))


def _meet(m: Machine, site: Site, operands: list[Value], device: Device | None) -> None:
    if device and device.is_gpu:
        for operand in operands:
            if (made_at := _made_at(m, operand)) and is_sure(m, device):
                m.emit(Mismatch(site, made_at, device))
                return


def _device_among(operands: list[Value]) -> Device | None:
    on_gpu = (x for x in operands if isinstance(x, Tensor) and x.device and x.device.is_gpu)
    return next((x.device for x in on_gpu if not _may_be_number(x)), None)


def _may_be_number(value: Value, depth: int = 6) -> bool:
    """A part of an unknown thing that was moved passes for a tensor, but it may be a model's setting."""
    if not (isinstance(value, Tensor) and depth):
        return not depth
    if value.operation is None:
        return isinstance(value.base, Unknown) or bool(value.base and _may_be_number(value.base, depth - 1))
    if "." in value.operation.name:
        return False
    inputs = [x for x in value.operation.call.args if not isinstance(x, (Const, Plain))]
    return bool(inputs) and all(_may_be_number(x, depth - 1) for x in inputs)


def _flattened(values: list[Value]) -> list[Value]:
    return [x for value in values for x in (value.items if isinstance(value, Seq) and value.is_exact else [value])]


@watch.arithmetic
def _arithmetic(m: Machine, result: Tensor) -> None:
    if m.ledger(_OnHost) and result.operation and result.device and result.device.is_gpu:
        call = result.operation.call
        _meet(m, call.site, call.args, _device_among(call.args))


@watch.library_call(devices.NEED_ONE_DEVICE)
def _combine(m: Machine, name: str, call: Invocation, result: Value) -> None:
    operands = _flattened(call.args[:2])
    _meet(m, call.site, operands, _device_among(operands))


@watch.module_call
def _run_layer(m: Machine, module: Object, call: Invocation, result: Value) -> None:
    if not (isinstance(module, Foreign) and module.net and m.ledger(_OnHost)) or m.ledger(_Scattering):
        return
    if module.kind.startswith("torch.nn.") and module.kind.endswith("Loss") and "CTC" not in module.kind:
        _meet(m, call.site, call.args, _device_among(call.args))
    elif module.net.has_weights and module.kind.startswith(("torch.nn.", "torchvision.")):
        _meet(m, call.site, _flattened(call.args[:2]), gpu.device_of(module))
