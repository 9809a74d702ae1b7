"""`nn.Module`: its parts, mode, device and frozen weights."""

from __future__ import annotations

from collections.abc import Iterator

from torchlint.flow import attributes, calls, conditions, containers, forward, gpu, randomness, tensors
from torchlint.flow.certainty import is_always_on, soften, stays_on
from torchlint.flow.contents import parts
from torchlint.flow.context import Guard
from torchlint.flow.events import Rng, WrapperUse
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import DEFAULT_DEVICE, Machine
from torchlint.flow.values import (
    DEVICE,
    FALSE,
    FROZEN,
    MODE,
    NONE,
    TRUE,
    Const,
    Mapping,
    Net,
    Object,
    OneOf,
    Parameter,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
    options,
    text_of,
)
from torchlint.knowledge import ecosystem, lookup, pytorch
from torchlint.knowledge.traits import Trait

_CONDITIONS = "<conditions>"


class _Conditions(Plain):
    """What held when a layer was made."""

    def __init__(self, guards: tuple[Guard, ...]) -> None:
        self.guards = guards


def guards_when_made(module: Value) -> tuple[Guard, ...]:
    """Known only for a module without weights of its own."""
    made = module.attributes.get(_CONDITIONS) if isinstance(module, Object) else None
    return made.guards if made else ()


def is_optional(layer: Value, sequence: Seq) -> bool:
    """Whether a layer without weights may be missing from a sequence when the user sets nothing."""
    return any(not (x.is_default or x in sequence.made_in[1]) for x in guards_when_made(layer))


def initialise(m: Machine, module: Object, kind: str, call: Invocation) -> None:
    """Set up a library's module, or the part that a project's module inherits from it."""
    traits = lookup.traits(kind)
    is_affine = all(stays_on(call.keywords.get(name)) for name in ("affine", "elementwise_affine"))
    net = module.net = module.net or Net(has_weights=False)
    net.has_weights |= Trait.HAS_WEIGHTS in traits and is_affine
    net.waits = Trait.WAITS_IN_FORWARD in traits
    net.kind = kind
    module.made_at = call.site
    if m.guards and not net.has_weights:
        module.attributes[_CONDITIONS] = _Conditions(m.guards)
    if Trait.MAKES_CONTAINER in traits:
        module.contents = _contents(m, kind, call)
    is_random = _is_random_at_first(kind, traits, call)
    if is_random and (draw := randomness.draw(m, call.site, Rng.TORCH, "initialising weights")):
        net.initialisation, draw.is_initialisation = draw, True
    placed = gpu.as_device(call.keywords.get("device") or m.state.get(DEFAULT_DEVICE))
    if placed or "device_map" in call.keywords:
        module.attributes[DEVICE] = placed or gpu.SOME_GPU
    if kind.endswith("Embedding.from_pretrained") and stays_on(call.get(1, "freeze")):
        module.attributes[FROZEN] = TRUE


def _is_random_at_first(kind: str, traits: frozenset[Trait], call: Invocation) -> bool:
    if kind.endswith(".from_pretrained"):
        return "num_labels" in call.keywords  # a head of a new size
    if Trait.IS_PRETRAINED_ON_REQUEST in traits:
        request = call.keywords.get("pretrained") or call.keywords.get("weights") or call.more_keywords
        if request is None and kind.startswith("torchvision"):
            request = call.get(0)
        verdict = conditions.truth(request or NONE)
        return bool(verdict and not verdict.value) or "num_classes" in call.keywords
    return Trait.DRAWS_TORCH in traits


def _contents(m: Machine, kind: str, call: Invocation) -> Seq | Mapping:
    given = call.args[0] if call.args else None
    if kind.endswith("Dict"):
        mapping = containers.new_mapping(m)
        containers.update(m, mapping, given or NONE)
        return mapping
    if isinstance(given, Mapping):
        return containers.new_seq(m, [*given.entries.values(), *given.rest.items], given.is_exact)
    if kind.endswith("List") and given:
        return containers.to_seq(m, given)
    items = call.args + list(options(call.more_args) if call.more_args else ())
    return containers.new_seq(m, items, is_exact=call.more_args is None)


def is_evidence(value: Unknown, method: str, call: Invocation) -> bool:
    if method == "load_state_dict" and value.is_from_library:
        return False  # so have scalers, schedulers and averagers
    return method in pytorch.MODULE_EVIDENCE and not (method == "eval" and call.values())


def recognise(value: Unknown) -> None:
    value.net = Net(has_weights=True)


def tree(module: Value, seen: set[int] | None = None) -> Iterator[Object | Parameter]:
    """A module, and every module and weight in it."""
    seen = set() if seen is None else seen
    if id(module) in seen:
        return
    seen.add(id(module))
    if isinstance(module, Parameter):
        yield module
    elif isinstance(module, (Seq, Mapping, OneOf)) or (
        isinstance(module, Object) and (module.net or isinstance(module, Unknown))
    ):
        if isinstance(module, Object):
            yield module
        if not isinstance(module, Unknown) or module.net:
            for part in list(parts(module)):
                if not isinstance(part, (Const, Plain)):
                    yield from tree(part, seen)


def _set_everywhere(m: Machine, module: Object, key: str, value: Value) -> None:
    for part in tree(module):
        if isinstance(part, Object):
            if (part.net or key == FROZEN) and part.attributes.get(key) is not value:
                m.write(part.attributes, key, value)
        elif key == FROZEN:
            part.is_frozen = value is not FALSE
        elif key == DEVICE:
            part.device = gpu.as_device(value)


def is_training(module: Object) -> bool | None:
    mode = module.attributes.get(MODE)
    return bool(mode.value) if isinstance(mode, Const) and not mode.origin else None


def may_be_frozen(module: Object) -> bool:
    part: Object | None = module
    while part:
        if FROZEN in part.attributes:
            return part.attributes[FROZEN] is not FALSE
        part = part.holder if isinstance(part, Unknown) else None
    return False


def freeze(m: Machine, module: Object, trainable: Value) -> None:
    _set_everywhere(m, module, FROZEN, FALSE if is_always_on(trainable) else TRUE)
    m.remembered.summaries.clear()


def set_trainable(m: Machine, weight: Parameter, trainable: Value) -> None:
    if weight.owner is None:
        weight.is_frozen = not is_always_on(trainable)
    elif all(guard.is_default is not None for guard in m.guards[weight.guard_depth :]):
        freeze(m, weight.owner, trainable)
    # Otherwise the loop picks some of the weights, and the rest stay as they are.


def replace_weight(m: Machine, layer: Object, weight: Parameter) -> None:
    if layer.net and layer.net.initialisation and layer.net.kind.endswith("Embedding"):
        layer.net.initialisation.is_overwritten = True
    if weight.is_frozen:
        freeze(m, layer, FALSE)


def freeze_unknown_weight(m: Machine, weight: Unknown, trainable: Value) -> None:
    if weight.holder:
        freeze(m, weight.holder, trainable)


def get_attribute(m: Machine, module: Object, name: str) -> Value | None:
    match name:
        case "training":
            mode = is_training(module)
            return soften(TRUE) if mode is None else Const(mode)
        case "module":
            return module
        case "device":
            return gpu.device_of(module)
        case "weight" | "bias" if module.net and module.net.has_weights:
            return _each_weight(m, module)
    return None


def _each_weight(m: Machine, module: Object) -> Parameter:
    weight = Parameter(device=gpu.device_of(module))
    weight.owner, weight.guard_depth = module, len(m.guards)
    if isinstance(module, Unknown) and module.each_part_since is not None and module.holder:
        weight.owner, weight.guard_depth = module.holder, module.each_part_since
    return weight


def _each_part(m: Machine, module: Object) -> Unknown:
    part = m.unknown()
    part.holder, part.each_part_since = module, len(m.guards)
    return part


def call_method(m: Machine, module: Object, name: str, call: Invocation) -> Value | None:
    """What a method of `nn.Module` does. None if it is no such method."""
    if name in pytorch.MOVING_METHODS:
        if target := tensors.move(m, gpu.device_of(module), name, call):
            _set_everywhere(m, module, DEVICE, target)
        return module
    match name:
        case "eval" | "train":
            _set_everywhere(m, module, MODE, FALSE if name == "eval" else call.get(0, "mode") or TRUE)
        case "requires_grad_" | "freeze":
            set_trainable(
                m, _each_weight(m, module), FALSE if name == "freeze" else call.get(0, "requires_grad") or TRUE
            )
        case "parameters" | "children" | "modules" | "named_parameters" | "named_children" | "named_modules":
            if name.endswith("parameters"):
                randomness.confirm_model(m, module)
            item = _each_weight(m, module) if name.endswith("parameters") else _each_part(m, module)
            return Seq([Seq([Plain(), item]) if name.startswith("named") else item], is_exact=False)
        case "load_state_dict":
            _load(m, module, call)
            return Plain()
        case "state_dict":
            return Tensor(device=gpu.device_of(module))
        case "add_module" | "register_module" | "register_buffer" | "register_parameter":
            _register(m, module, call)
        case "register_forward_hook" | "register_forward_pre_hook":
            m.has_hooks = True
            return Plain()
        case "apply" if call.args:
            m.building, outer = [*m.building, module], m.building
            calls.call_with(m, call.args[0], call, _each_part(m, module))
            m.building = outer
        case _ if name in ecosystem.FORWARD_METHODS and module.net and module.net.has_weights:
            return forward.call_module(m, module, call)
        case "forward" | "__call__" | "module":
            return forward.call_module(m, module, call)
        case _ if name not in pytorch.INERT_MODULE_METHODS:
            return None
    return module


def _register(m: Machine, module: Object, call: Invocation) -> None:
    part = call.args[1] if len(call.args) > 1 else next(reversed(call.keywords.values()), NONE)
    name = text_of(call.get(0, "name"))
    if isinstance(module.contents, Seq):
        containers.add_items(m, module.contents, [part])
    attributes.set_(m, module, name or f"<part {m.tick()}>", part)


def _load(m: Machine, module: Object, call: Invocation) -> None:
    """Weights that are always loaded, and whole, do not depend on how they were initialised."""
    inside = [part.net for part in tree(module) if isinstance(part, Object) and part.net]
    own = module.net.wraps if module.net else ()
    if own:
        m.emit(WrapperUse(call.site, own))
    if held := tuple(site for net in inside for site in net.wraps if site not in own):
        m.emit(WrapperUse(call.site, held, is_through_parent=True))
    if isinstance(module, Unknown) and all(guard.is_default for guard in m.guards):
        module.initialisation = None
    if not stays_on(call.get(1, "strict")):
        return
    for draw in (net.initialisation for net in inside if net.initialisation):
        if m.latest.backward < draw.order and all(guard.is_default or guard in draw.guards for guard in m.guards):
            draw.is_overwritten = True
