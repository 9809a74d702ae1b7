"""Statements that compute a tensor and drop it."""

from __future__ import annotations

from torchlint.findings import Site
from torchlint.flow import watch
from torchlint.flow.contents import leaves
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.library.data import Collations
from torchlint.flow.machine import Machine
from torchlint.flow.values import (
    EITHER,
    Const,
    Foreign,
    Instance,
    Mapping,
    Object,
    OneOf,
    Parameter,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
)
from torchlint.knowledge import devices, distributed


class Discard(Event):
    name: str
    is_tensor: bool | None = True
    """False for a module, whose method of this name may work in place. None if only its use can tell."""
    is_method: bool = True
    is_weight: bool = False


class _Collated(dict[Value, bool]):
    """The batches whose parts are tensors, and no objects that may move in place. True if it is one tensor."""


@watch.batch
def _note_batch(m: Machine, loader: Object, site: Site, batch: Tensor) -> None:
    if isinstance(loader, Foreign) and loader.kind == distributed.LOADER:
        made = m.ledger(Collations).get(loader)
        if "collate_fn" not in loader.attributes or (made and all(_is_made_of_tensors(m, x) for x in made)):
            m.ledger(_Collated)[batch] = bool(made and all(isinstance(x, Tensor) for x in made))


def _is_made_of_tensors(m: Machine, batch: Value) -> bool:
    """Numbers and strings may be in it too, as they have no tensor's methods."""
    held = [x for x in leaves(batch) if not isinstance(x, (Seq, Mapping, OneOf, Const, Plain))]
    return bool(held) and all(_is_real_tensor(m, x) for x in held)


def _is_real_tensor(m: Machine, value: Value, depth: int = 4) -> bool:
    """A `Tensor` may also stand for a graph, a tokenizer's output or the like."""
    if not isinstance(value, Tensor):
        return False
    if isinstance(value, Parameter) or value.is_mask or value.is_gradient:
        return True
    if value.operation is None:
        if value.base is None or not depth:
            return m.ledger(_Collated).get(value, False)
        return value.base in m.ledger(_Collated) or _is_real_tensor(m, value.base, depth - 1)
    name, inputs = value.operation.name, value.operation.call.args
    owner, _, function = name.rpartition(".")
    if name == EITHER:
        return bool(depth) and all(_is_real_tensor(m, x, depth - 1) for x in inputs)
    if owner == "torch.Tensor" and (function not in devices.PURE_METHODS or function in devices.CONTAINERS_HAVE_TOO):
        return bool(depth and inputs) and _is_real_tensor(m, inputs[0], depth - 1)
    return bool(name) and owner in ("", "torch", "torch.Tensor", "torch.nn", "torch.nn.functional")


@watch.method_call(devices.PURE_METHODS)
def _method(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if not call.is_statement or "out" in call.keywords:
        return
    is_view_of_shape = name == "view" and any(isinstance(x, Const) and x.value == -1 for x in call.args)
    is_evident = (name in devices.ONLY_ON_TENSORS or is_view_of_shape) and isinstance(receiver, (Tensor, Unknown))
    if is_evident or _is_real_tensor(m, receiver):
        m.emit(Discard(call.site, name, is_weight=isinstance(receiver, Parameter)))
    elif isinstance(receiver, Object) and receiver.net:
        m.emit(Discard(call.site, name, is_tensor=False))
    elif not isinstance(receiver, (Instance, Foreign)) and name not in devices.CONTAINERS_HAVE_TOO | {"scatter"}:
        m.emit(Discard(call.site, name, is_tensor=None))


@watch.library_call(devices.PURE_FUNCTIONS)
def _function(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if call.is_statement and not (call.has_more or {"out", "inplace"} & call.keywords.keys()):
        may_be_in_place = any(getattr(arg, "value", None) is True for arg in call.args[1:])
        if not may_be_in_place:
            is_weight = isinstance(call.get(0), Parameter)
            m.emit(Discard(call.site, name.rpartition(".")[2], is_method=False, is_weight=is_weight))
