"""Records how the project's modules are put together: what they hide from `nn.Module`, and what they build too late."""

from __future__ import annotations

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow import modules, watch
from torchlint.flow.certainty import is_usually_off
from torchlint.flow.contents import parts
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import (
    CPU,
    Function,
    Instance,
    Mapping,
    Object,
    OneOf,
    Parameter,
    Seq,
    Tensor,
    Value,
    constant,
    options,
)
from torchlint.knowledge import layers, lookup
from torchlint.knowledge.traits import Trait
from torchlint.syntax import ir


class HiddenWeights(Event):
    """An attribute of a module holds weights that the module does not know of."""

    name: str
    holder: str
    """ "list", "dict", or "copy" for a parameter that was moved to a device after it was made."""
    holds_layers: bool
    layer: Site | None = None
    is_flat: bool = False
    """Whether each item is a layer, or each a parameter."""


class UnreadyModule(Event):
    """A module's `__init__` has ended without that of `nn.Module`, or stores a part before it."""

    constructor: Site
    stores_part: bool


class PassingLayer(Event):
    """A layer is made and called within one forward pass, and no module keeps it."""

    kind: str
    use: Site


class DirectForward(Event):
    has_own_call: bool
    """Whether the module's class may define `__call__`."""


class _Ledger(Struct):
    written: dict[tuple[Object, str], Site] = {}
    """Where a container was stored in a module."""
    overwritten: set[tuple[Object, str]] = set()
    """The attributes that a loop sets, so that they keep only its last layer."""
    made_in_pass: dict[Object, tuple[Site, str]] = {}
    settled: set[Object] = set()
    """The modules that have been found unready, or that call their base by its name."""
    is_gpu_optional: bool = False
    """Whether the program has made a device that is the CPU unless the user asks for another."""


def _is_plain_module(instance: Instance) -> bool:
    bases = instance.cls.library_bases
    return any(base.startswith(("torch.nn.", "lightning.")) for base in bases) and all(
        not lookup.traits(base).isdisjoint((Trait.MAKES_MODULE, Trait.IS_PLAIN_BASE)) for base in bases
    )


def _is_part(value: Value) -> bool:
    return isinstance(value, Parameter) or (isinstance(value, Object) and value.net is not None)


@watch.attribute_write
def _stored(m: Machine, holder: Value, name: str, value: Value, site: Site) -> None:
    if not (m.building and holder is m.building[-1] and isinstance(holder, Instance) and holder.net):
        return
    if m.rounds and m.rounds[-1].loop.frame is m.frame:
        m.ledger(_Ledger).overwritten.add((holder, name))
    if isinstance(value, (Seq, Mapping)) and not isinstance(m.statement, ir.AugAssign):
        m.ledger(_Ledger).written[holder, name] = site
    elif type(value) is Tensor and isinstance(value.base, Parameter) and _is_moved_weight(value, value.base):
        if not m.ledger(_Ledger).is_gpu_optional:
            m.emit(HiddenWeights(site, name, "copy", holds_layers=False))
    elif not holder.net.kind and _is_part(value) and m.frame.function and _is_plain_module(holder):
        settled = m.ledger(_Ledger).settled
        if holder not in settled and not holder.cls.find("__setattr__"):
            settled.add(holder)
            m.emit(UnreadyModule(site, m.site(m.frame.function), stores_part=True))


def _is_moved_weight(copy: Tensor, weight: Parameter) -> bool:
    is_moved = weight.device == CPU and copy.device is not None and copy.device.is_gpu and copy.device.is_certain
    return is_moved and weight.owner is None and not weight.is_frozen


@watch.library_call("torch.device")
def _device_made(m: Machine, name: str, call: Invocation, result: Value) -> None:
    usual = constant(call.get(0, "type"))
    if usual and usual.value == "cpu" and result != CPU:
        m.ledger(_Ledger).is_gpu_optional = True


@watch.library_call("torch.nn.*.__init__ lightning.*.__init__")
def _initialised_by_name(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if isinstance(instance := call.get(0), Instance):
        m.ledger(_Ledger).settled.add(instance)


@watch.construction
def _built(m: Machine, instance: Instance, call: Invocation) -> None:
    if not instance.net:
        return
    ledger, cls, is_plain = m.ledger(_Ledger), instance.cls, _is_plain_module(instance)
    if not (is_plain or any(base.startswith(layers.ORDINARY_BASES) for base in cls.library_bases)):
        return
    constructor = cls.find("__init__")
    if is_plain and not instance.net.kind and instance not in ledger.settled and isinstance(constructor, Function):
        if cls.find("forward") and not cls.find("__call__"):
            m.emit(UnreadyModule(constructor.site, constructor.site, stores_part=False))
    elif not any(map(cls.find, layers.MANAGING_METHODS)):
        _find_hidden_weights(m, instance, ledger)
    if len(m.building) == 1 and _is_in_pass(m) and any(map(_has_weights, modules.tree(instance))):
        ledger.made_in_pass[instance] = call.site, cls.node.name


def _has_weights(part: Object | Parameter) -> bool:
    if isinstance(part, Parameter):
        return not part.is_frozen
    return bool(part.net and part.net.kind and part.net.has_weights and not modules.may_be_frozen(part))


def _find_hidden_weights(m: Machine, instance: Instance, ledger: _Ledger) -> None:
    registered: set[Value] | None = None
    for name, container in instance.attributes.items():
        if (instance, name) not in ledger.written or not isinstance(container, (Seq, Mapping)):
            continue
        if isinstance(container, Seq) and container.is_exact and len(container.items) == 1 and not container.origin:
            continue  # a list of one is the usual way to hide a module on purpose
        weights = [x for x in modules.tree(container) if _has_weights(x) and _is_own(x, instance)]
        if weights:
            registered = _registered(instance, set(), ledger) if registered is None else registered
            if registered.isdisjoint(weights):
                m.emit(_describe(ledger.written[instance, name], name, container, weights))


def _describe(site: Site, name: str, container: Seq | Mapping, weights: list[Object | Parameter]) -> HiddenWeights:
    items = [option for item in parts(container) for option in options(item)]
    holds_layers = not all(isinstance(item, Parameter) for item in items)
    is_flat = not holds_layers or all(isinstance(item, Object) and item.net for item in items)
    if isinstance(container, Mapping):
        is_flat &= container.is_exact and all(isinstance(key, str) for key in container.entries)
    layer = next((x.made_at for x in weights if isinstance(x, Object)), None)
    return HiddenWeights(site, name, "list" if isinstance(container, Seq) else "dict", holds_layers, layer, is_flat)


def _is_own(weight: Object | Parameter, instance: Instance) -> bool:
    """What was there before the module belongs to something else."""
    if isinstance(weight, Parameter):
        return weight.owner is None
    return weight.attributes.born >= instance.attributes.born


def _registered(value: Value, found: set[Value], ledger: _Ledger) -> set[Value]:
    """All that `nn.Module` reaches from here."""
    for part in options(value):
        if part not in found and _is_part(part):
            found.add(part)
            if isinstance(part, Object):
                kept = (x for name, x in part.attributes.items() if (part, name) not in ledger.overwritten)
                for inner in (*kept, *(parts(part.contents) if part.contents else ())):
                    if isinstance(inner, (Object, Parameter, OneOf)):
                        _registered(inner, found, ledger)
    return found


def _is_in_pass(m: Machine) -> bool:
    if m.forward:
        return bool(m.modules_running)
    return bool(m.root and m.root.name == "forward" and m.scopes and _running_module(m))


def _running_module(m: Machine) -> Object | None:
    if m.modules_running:
        return m.modules_running[0]
    frame, scope = m.scopes[0]
    is_forward = frame.function is not None and frame.function.name == "forward"
    first = next(iter(scope.values()), None) if is_forward else None
    return first if isinstance(first, Instance) and first.net else None


@watch.library_call("torch.nn.[A-Z]*")
def _layer_made(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if not m.building and isinstance(result, Object) and result.net and result.net.kind == name and _is_in_pass(m):
        is_fixed = name.endswith(".from_pretrained") or "_weight" in call.keywords
        drops = name in layers.DROPOUT_LAYERS and not is_usually_off(call.get(0, "p"))
        if (result.net.has_weights and not is_fixed) or drops:
            m.ledger(_Ledger).made_in_pass[result] = call.site, name.removeprefix("torch.")


@watch.module_call
def _layer_ran(m: Machine, module: Object, call: Invocation, result: Value) -> None:
    made = m.ledger(_Ledger).made_in_pass.pop(module, None)
    if made and _is_in_pass(m) and (owner := _running_module(m)):
        keepers = (x for x in (owner, *m.modules_running) if isinstance(x, Instance))
        is_kept = any(module in modules.tree(keeper) for keeper in keepers)
        if not is_kept and not modules.may_be_frozen(module):
            m.emit(PassingLayer(made[0], made[1], call.site))


@watch.method_call("forward")
def _forward_called(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if isinstance(receiver, Object) and receiver.net and call.node and m.activation.receiver is not receiver:
        has_own_call = bool(receiver.cls.find("__call__")) if isinstance(receiver, Instance) else not receiver.net.kind
        m.emit(DirectForward(call.site, has_own_call))
