"""Where a model is and what is wrapped around it, as far as its checkpoints go."""

from __future__ import annotations

import re

from torchlint.findings import Site
from torchlint.flow import gpu, watch
from torchlint.flow.context import Guard, Root
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import CURRENT_DEVICE, Machine
from torchlint.flow.topics.checkpoint_events import GpuNeed, Model, Placement, Preparation, Wrapping
from torchlint.flow.values import CPU, Const, Foreign, Instance, Object, OneOf, Unknown, Value, options, text_of
from torchlint.knowledge.checkpoints import INNER_MODELS, PREFIXES
from torchlint.knowledge.distributed import PREPARES_FOR_RANKS
from torchlint.syntax import ir

_WRAPPING = "<wrapping>"
_HANDS_OUT_INNER = r"\.(?:module|_orig_mod)\b(?![.(])|['\"](?:module|_orig_mod)['\"]\s*,|unwrap_model|\.prepare\("


class _Choices:
    """The values that depend on what the machine has or what the user asks for."""

    def __init__(self) -> None:
        self.availability: set[Value] = set()
        self.devices: dict[int, Value] = {}
        self.models: dict[Value, int] = {}
        self.needing_gpu: set[Root | None] = set()


def identity(m: Machine, module: Value) -> int:
    known = m.ledger(_Choices).models
    return known.setdefault(module, len(known))


@watch.library_call("torch.{cuda,accelerator}.is_available")
def _note_availability(m: Machine, name: str, call: Invocation, result: Value) -> None:
    m.ledger(_Choices).availability.add(result)


def has_found_gpu(m: Machine) -> bool:
    return any(guard.outcome and _asks_for_gpu(m, guard) for guard in m.guards)


def _asks_for_gpu(m: Machine, guard: Guard) -> bool:
    return isinstance(guard.subject, Value) and not m.ledger(_Choices).availability.isdisjoint(options(guard.subject))


@watch.library_call("torch.device")
def _note_device(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if (given := call.get(0, "type")) and _may_be_cpu(m, given) and not _spells_cuda(call):
        m.ledger(_Choices).devices[id(result)] = result


def _spells_cuda(call: Invocation) -> bool:
    """Whether the device is `cuda:` and a number, so that an option can only choose the card."""
    match call.node.args[0] if call.node and call.node.args else None:
        case (
            ir.BinOp(left=ir.Constant(value=str(start)))
            | ir.FString(parts=[ir.Constant(value=str(start)), *_])
            | ir.Call(func=ir.Attribute(value=ir.Constant(value=str(start))))
        ):
            return start.startswith("cuda:")
    return False


def _may_be_cpu(m: Machine, device: Value) -> bool:
    if isinstance(device, OneOf):
        places = {found.is_gpu for found in map(gpu.as_device, device.options) if found}
        return len(places) == 2 or any(_may_be_cpu(m, option) for option in device.options)
    is_option = bool(device.origin and device.origin.option) and text_of(device) in ("cuda", "cpu", "cuda:0")
    return is_option or id(device) in m.ledger(_Choices).devices


@watch.method_call("{to,cuda}")
def _note_need(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    known = m.ledger(_Choices).needing_gpu
    if m.root in known or len(m.guards) > m.activation.guard_depth or call.node is None:
        return
    given = call.get(0, "device")
    is_named = name == "cuda" or (isinstance(given, Const) and not given.origin and "cuda" in str(given.value))
    if is_named and not any(_asks_for_gpu(m, guard) or guard.origin for guard in m.guards):
        known.add(m.root)
        m.emit(GpuNeed(call.site))


@watch.method_call("{to,cuda,cpu}")
def _note_placement(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if not isinstance(receiver, Object) or m.forward or call.node is None:  # a wrapper moves only if it can
        return
    if not receiver.net and (m.rounds or not isinstance(receiver, Unknown)):
        return
    given = call.get(0, "device")
    may_be_cpu = has_found_gpu(m) if name == "cuda" else given is not None and _may_be_cpu(m, given)
    may_be_cpu = may_be_cpu and (name == "cuda" or not _spells_cuda(call))
    device = gpu.device_of(receiver) or CPU
    cards = (device, gpu.as_device(m.state.get(CURRENT_DEVICE)) or CPU)
    is_chosen = any(x.is_gpu and x.is_certain and (x.varies or x.index) for x in cards)
    m.emit(Placement(call.site, identity(m, receiver), device.is_gpu, device.is_certain, may_be_cpu, is_chosen))


@watch.library_call(PREFIXES)
def _note_wrapping(m: Machine, name: str, call: Invocation, result: Value) -> None:
    for module in options(call.get(0, "module") or result):
        if isinstance(module, Object):
            replaces = not m.state.get((_WRAPPING, module)) and _replaces(m, module, call)
            wrapping = Wrapping(call.site, identity(m, module), PREFIXES[name], "Distributed" in name, replaces)
            m.write(m.state, (_WRAPPING, module), m.emit(wrapping))


@watch.library_call(PREPARES_FOR_RANKS)
def _note_preparation(m: Machine, name: str, call: Invocation, result: Value) -> None:
    for given in call.args[1:]:
        for module in options(given):
            m.emit(Preparation(call.site, identity(m, module)))


def _replaces(m: Machine, module: Object, call: Invocation) -> bool:
    """Whether it is `model = Wrapper(model)` or `model = Wrapper(Net())`, with no other name for the model."""
    statement = m.statement
    if not (isinstance(statement, ir.Assign) and len(statement.targets) == 1 and call.node and call.node.args):
        return False
    target = statement.targets[0]
    own = target.id if isinstance(target, ir.Name) else target.name if isinstance(target, ir.Attribute) else None
    scopes = [m.scope, *m.live_scopes()]
    holders = [x.attributes for x in m.scope.values() if isinstance(x, Instance) and x is not module]
    home = [m.scope] if isinstance(target, ir.Name) else holders
    return own is not None and all(
        name == own and any(store is x for x in home)
        for store in (*scopes, *holders)
        for name, value in store.items()
        if any(option is module for option in options(value))
    )


def describe(m: Machine, module: Object, call: Invocation) -> Model:
    """The receiver of a call of `state_dict` or `load_state_dict`."""
    kind: Site | str | None = None
    if isinstance(module, Instance):
        kind = Site(module.cls.attributes.path, module.cls.node.start, module.cls.node.end)
    elif isinstance(module, Foreign):
        kind = module.kind
    device = gpu.device_of(module)
    wrapping = m.state.get((_WRAPPING, module))
    prefix = _prefix(m, module, wrapping, call) if kind else None
    is_on_gpu = bool(device and device.is_gpu) and not _follows_move_to_cpu(call)
    return Model(identity(m, module), kind, is_on_gpu, prefix, wrapping)


def _follows_move_to_cpu(call: Invocation) -> bool:
    """Whether it is `model.cpu().method()`. The walk leaves a model on its GPU if the receiver may be another one."""
    match call.node:
        case ir.Call(func=ir.Attribute(value=ir.Call(func=ir.Attribute(name="cpu")))):
            return True
    return False


def _prefix(m: Machine, module: Object, wrapping: Wrapping | None, call: Invocation) -> str | None:
    """The walk has one value for a model and its wrapper, so the spelling must tell them apart."""
    if m.root or not (call.node and isinstance(call.node.func, ir.Attribute)):
        return None
    if isinstance(module, Instance) and module.cls.find(call.node.func.name):
        return None
    if wrapping is None:
        return ""
    receiver = call.node.func.value
    if isinstance(receiver, ir.Attribute) and receiver.name in INNER_MODELS:
        return "" if wrapping.replaces_model else None
    if m.activation.receiver is module:
        return ""
    paths = {frame.path for frame in (*m.frame.chain(), *wrapping.frame.chain())}
    is_ambiguous = isinstance(receiver, ir.Call) or any(re.search(_HANDS_OUT_INNER, m.project.text(x)) for x in paths)
    return wrapping.prefix if wrapping.replaces_model and not is_ambiguous else None
