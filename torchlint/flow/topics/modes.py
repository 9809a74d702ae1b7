"""Records each switch between train and eval mode, and each forward pass that the mode matters to."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow import conditions, modules, watch
from torchlint.flow.certainty import is_usually_off
from torchlint.flow.contents import leaves
from torchlint.flow.context import Loop
from torchlint.flow.invocation import Invocation
from torchlint.flow.library import data
from torchlint.flow.machine import Machine
from torchlint.flow.topics.mode_events import ModalPass, ModeSwitch
from torchlint.flow.topics.sensitivity import BATCH_NORM, DROPOUT, LOADED, SENSITIVITY, Sensitivity, is_usual
from torchlint.flow.values import (
    MODE,
    NONE,
    TRUE,
    Const,
    Enumerated,
    Function,
    Instance,
    Object,
    Seq,
    Super,
    Tensor,
    Unknown,
    Value,
    options,
)
from torchlint.knowledge import layers, standard

_HIDDEN = Sensitivity("", None)


class _Layer(NamedTuple):
    module: Object
    sensitivity: Sensitivity


class _Ledger(Struct):
    numbers: dict[Value, int] = {}
    running: dict[Object, _Layer] = {}
    """For each module that is running, the first layer in it that depends on the mode."""
    finished: dict[object, _Layer] = {}
    """The same by module and flags, for a pass that is replayed."""
    optimised: set[Object] = set()
    loaders: dict[Loop, int] = {}

    def number(self, module: Value) -> int:
        return self.numbers.setdefault(module, len(self.numbers))


def _note_layer(m: Machine, layer: Object, sensitivity: Sensitivity) -> None:
    if m.modules_running and is_usual(m):
        running = m.ledger(_Ledger).running
        known = running.get(m.modules_running[-1])
        if known is None or (sensitivity.effect and not known.sensitivity.effect):
            running[m.modules_running[-1]] = _Layer(layer, sensitivity)


@watch.unseen_layer
def _unseen_layer(m: Machine, layer: Unknown) -> None:
    _note_layer(m, layer, _HIDDEN)


@watch.library_call(layers.DROPOUT_FUNCTIONS)
def _functional_dropout(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if m.modules_running and ".training" in m.text_at(call.site) and not is_usually_off(call.get(1, "p")):
        _note_layer(m, m.modules_running[-1], Sensitivity(DROPOUT, call.site.note("the model has dropout here")))


@watch.loop_start
def _note_loop(m: Machine, loop: Loop, source: Value) -> None:
    source = source.source if isinstance(source, Enumerated) else source
    if loop.start and isinstance(source, Object) and data.is_loader(source):
        ledger = m.ledger(_Ledger)
        ledger.loaders[loop] = ledger.number(source)


def _with_holders(module: Object | None) -> Iterator[Object]:
    while module:
        yield module
        module = module.holder if isinstance(module, Unknown) else None


def _modules_in(module: Object) -> Iterator[Object]:
    return (part for part in modules.tree(module) if isinstance(part, Object))


@watch.method_call("parameters named_parameters")
def _note_parameters(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    optimised = m.ledger(_Ledger).optimised
    if isinstance(receiver, Object) and receiver not in optimised:
        optimised.update(_modules_in(receiver), _with_holders(receiver))


@watch.method_call("load_state_dict state_dict")
def _note_loading(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    # Weights are also loaded by copying into `state_dict()`.
    # A tensor stands for another model's `state_dict()`, which is how a target network is kept up.
    if isinstance(receiver, Object) and receiver.net and not isinstance(call.get(0), Tensor):
        for part in _modules_in(receiver):
            part.attributes[LOADED] = TRUE


@watch.method_call("eval train")
def _switch(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    after = receiver.after if isinstance(receiver, Super) else None
    module = receiver.receiver if isinstance(receiver, Super) else receiver
    if not isinstance(module, Object) or len(call.values()) > (name == "train"):
        return
    if isinstance(module, Instance) and module.cls.find(name, after):
        return  # it has been walked
    if module.net or isinstance(module, Unknown):
        mode = conditions.truth(call.get(0, "mode") or Const(name == "train"))
        _emit_switch(m, module, call.site, bool(mode.value) if mode and not (mode.origin or m.forward) else None)
        m.side_effects += 1


def _emit_switch(m: Machine, module: Object, site: Site, is_training: bool | None) -> None:
    number = m.ledger(_Ledger).number
    holders = [*_with_holders(module)][1:]
    parts = frozenset(map(number, _modules_in(module))) | {number(module)}
    is_stranger = isinstance(module, Unknown)
    m.emit(ModeSwitch(site, is_training, number(module), parts, is_stranger, frozenset(map(number, holders))))


@watch.unseen_call
def _may_switch(m: Machine, name: str, call: Invocation, receiver: Value | None) -> None:
    if name.rpartition(".")[2] in standard.SHOWING_METHODS:
        return
    if not m.forward and not m.building:
        _doubt(m, call.site, [*call.values(), *filter(None, [receiver])])
    elif m.modules_running and call.site in m.run.cut_short:
        _note_layer(m, m.modules_running[-1], _HIDDEN)


@watch.library_call(layers.MODE_SETTERS)
def _library_may_switch(m: Machine, name: str, call: Invocation, result: Value) -> None:
    _doubt(m, call.site, call.values())


def _doubt(m: Machine, site: Site, values: list[Value]) -> None:
    for value in values:
        for leaf in leaves(value, 1):
            if isinstance(leaf, Object) and leaf.net:
                _emit_switch(m, leaf, site, None)


@watch.module_call
def _module_ran(m: Machine, module: Object, call: Invocation, result: Value) -> None:
    ledger = m.ledger(_Ledger)
    layer = _own_layer(module, call)
    if isinstance(module, Instance):
        key = (module, *(x.value for x in call.values() if isinstance(x, Const)))
        if found := ledger.running.pop(module, None):
            ledger.finished[key] = found
        layer = ledger.finished.get(key)
    elif found := ledger.running.pop(module, None):
        layer = layer or found
    if layer and m.forward:
        _note_layer(m, *layer)
    elif layer and not m.building:
        _emit_pass(m, ledger, module, call, layer)


def _own_layer(module: Object, call: Invocation) -> _Layer | None:
    sensitivity = module.attributes.get(SENSITIVITY)
    if isinstance(sensitivity, Sensitivity):
        # Only the head of these architectures has dropout, and `model.features(x)` leaves it out.
        is_part = call.node is not None and getattr(call.node.func, "name", "") == "features"
        return None if is_part and sensitivity.effect == DROPOUT else _Layer(module, sensitivity)
    if isinstance(module.contents, Seq):  # as in `Sequential(*resnet.children())`
        for part in module.contents.items:
            if isinstance(part, Unknown) and part.holder:
                sensitivity = part.holder.attributes.get(SENSITIVITY)
                if isinstance(sensitivity, Sensitivity) and sensitivity.effect == BATCH_NORM:
                    return _Layer(part.holder, sensitivity)
    return _Layer(module, _HIDDEN) if isinstance(module, Unknown) else None


def _whole(value: Value) -> Value:
    while whole := getattr(value, "base" if isinstance(value, Tensor) else "holder", None):
        value = whole
    return value


def _is_noise(tensor: Tensor) -> bool:
    return tensor.operation.name.startswith(layers.NOISE) if tensor.operation else tensor.is_made_up


def _code(module: Object) -> frozenset[Site]:
    parts = (module, *module.attributes.values()) if isinstance(module, Instance) else ()
    functions = (x.cls.find("forward") for x in parts if isinstance(x, Instance))
    return frozenset(x.site for x in functions if isinstance(x, Function))


def _emit_pass(m: Machine, ledger: _Ledger, module: Object, call: Invocation, layer: _Layer) -> None:
    owners = [*_with_holders(module)]
    born = module.attributes.born
    is_fresh = not isinstance(module, Unknown) and MODE not in layer.module.attributes
    first = next(iter(call.values()), NONE)
    m.emit(
        ModalPass(
            call.site,
            m.forwards[-1],
            frozenset(map(ledger.number, owners)),
            ledger.number(layer.module),
            layer.sensitivity.effect,
            layer.sensitivity.cause,
            first_mode=layer.sensitivity.starts_training if is_fresh else None,
            is_loaded=LOADED in layer.module.attributes or LOADED in module.attributes,
            is_optimised=bool(m.grad) and not ledger.optimised.isdisjoint(chain(owners, _modules_in(module))),
            has_grad=m.grad,
            has_real_input=not any(isinstance(x, Tensor) and x.is_made_up for x in options(first)),
            data=ledger.number(_whole(first)),
            loader=next((ledger.loaders[x.loop] for x in reversed(m.rounds) if x.loop in ledger.loaders), None),
            code=_code(module),
            has_noise=isinstance(first, Tensor) and _is_noise(first),
            is_dropped=call.is_statement,
            is_older_than_root=bool(m.root and m.scopes and born < m.scopes[0][1].born),
            is_in_method=m.activation.is_in_module,
            outer_loops=frozenset(x.loop for x in m.rounds if 0 < x.loop.start <= born),
        )
    )
