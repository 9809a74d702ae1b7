"""Records each thing that is done to gradients."""

from __future__ import annotations

from torchlint.findings import Site
from torchlint.flow import watch
from torchlint.flow.certainty import is_always_off
from torchlint.flow.contents import leaves
from torchlint.flow.events import Backward
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.topics import lineage
from torchlint.flow.topics.gradient_events import Action, Kind, Owner, Scaler
from torchlint.flow.topics.gradient_owners import Cast, acts_as_optimizer, has_own, is_optimizer, is_optimizer_class
from torchlint.flow.values import (
    NONE,
    TRUE,
    Const,
    External,
    Foreign,
    Function,
    Instance,
    Object,
    Partial,
    Seq,
    Tensor,
    Unknown,
    Value,
    constant,
    options,
)
from torchlint.knowledge import training

_NO_LIMIT = 1e5
"""A limit on the norm from here up is there to measure it."""


def _record(
    m: Machine,
    site: Site,
    kind: Kind,
    owner: Owner | None = None,
    receiver: Value | None = None,
    is_plain: bool = False,
) -> Action:
    scaler = m.ledger(Cast).scalers.get(receiver) if receiver else None
    action = m.emit(Action(site, kind, owner or Owner(), scaler, is_plain))
    # Which of several objects it is, or whether there is one, is no condition on when it is used.
    action.guards = tuple(guard for guard in m.guards if guard.subject is not receiver)
    return action


def _objects(value: Value | None) -> list[Value]:
    return [option for option in options(value or NONE) if isinstance(option, Object)]


@watch.library_call(training.OPTIMIZERS)
def _make_optimizer(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if isinstance(result, Foreign) and is_optimizer(result):
        owner = m.ledger(Cast).owner(result)
        owner.made = _record(m, call.site, Kind.MAKE, owner)


@watch.library_call(training.SCHEDULERS)
def _make_scheduler(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if isinstance(result, Object) and not name.endswith(("step", "state_dict", "lr")):
        _note_scheduler(m, result, call.get(1 if name.endswith("get_scheduler") else 0, "optimizer"))


@watch.construction
def _construct(m: Machine, instance: Instance, call: Invocation) -> None:
    if not instance.net and any(base.startswith(training.SCHEDULER_PREFIX) for base in instance.cls.library_bases):
        _note_scheduler(m, instance, call.get(0, "optimizer"))


def _note_scheduler(m: Machine, scheduler: Value, optimizer: Value | None) -> None:
    cast = m.ledger(Cast)
    cast.schedulers[scheduler] = [cast.owner(option) for option in _objects(optimizer)]
    for owner in cast.schedulers[scheduler]:
        owner.is_optimizer = True


@watch.library_call(training.SCALERS)
def _make_scaler(m: Machine, name: str, call: Invocation, result: Value) -> None:
    enabled = call.keywords.get("enabled", TRUE)
    m.ledger(Cast).scalers[result] = Scaler(is_always_off(enabled))


@watch.method_call("scale")
def _scale(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if isinstance(receiver, Object) and not m.forward and len(call.args) == 1 and not has_own(receiver, name):
        cast = m.ledger(Cast)
        cast.scaled[result] = cast.scaler(receiver)
        cast.summands[result] = call.args


@watch.library_call("builtins.sum")
def _add_up(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if call.args and isinstance(call.args[0], Seq) and isinstance(result, (Tensor, Unknown)):
        m.ledger(Cast).summands[result] = call.args[0].items


@watch.backward
def _backward(m: Machine, event: Backward, loss: Value) -> None:
    cast = m.ledger(Cast)
    action = cast.backward = _record(m, event.site, Kind.BACKWARD)
    ancestors = lineage.ancestors(loss)
    action.scaler = next((cast.scaled[x] for x in ancestors if x in cast.scaled), None)
    action.lineage = _lineage(cast, loss, ancestors)
    action.is_weighted = lineage.is_weighted(loss)


def _lineage(cast: Cast, loss: Value, ancestors: list[Value]) -> frozenset[int]:
    terms = lineage.terms(loss, cast.summands)
    return frozenset(map(cast.token, (*terms, *filter(lineage.may_carry_graph, ancestors))))


@watch.library_call(training.PLAIN_BACKWARD)
def _plain_backward(m: Machine, name: str, call: Invocation, result: Value) -> None:
    action = m.ledger(Cast).backward
    if action and action.site == call.site:
        # What is given another tensor, and is no tensor for all we know, is an engine that does the rest itself.
        action.is_plain = len(call.args) == 1 or bool(call.args and call.args[0].graph)
        action.is_weighted |= len(call.args) > 1 or "gradient" in call.keywords
        if not action.is_plain and len(call.args) == 2:
            action.lineage |= _lineage(m.ledger(Cast), call.args[1], lineage.ancestors(call.args[1]))
        retains = constant(call.keywords.get("retain_graph") or call.keywords.get("create_graph"))
        action.retains_graph = bool(retains and retains.value)


@watch.library_call(training.ACCELERATE_BACKWARD)
def _accelerated_backward(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if action := m.ledger(Cast).backward:
        action.is_plain = action.is_weighted = True


@watch.library_call(training.FABRIC_BACKWARD)
def _fabric_backward(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if action := m.ledger(Cast).backward:
        action.is_plain = "deepspeed" not in m.project.text(call.site.path).lower()


@watch.method_call("zero_grad")
def _zero_grad(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if not has_own(receiver, name) or is_optimizer(receiver):
        owner = m.ledger(Cast).owner(receiver)
        owner.is_cleared = True
        _record(m, call.site, Kind.ZERO, owner, receiver)


@watch.method_call("step")
def _step(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if has_own(receiver, name) and not is_optimizer(receiver):
        return
    cast = m.ledger(Cast)
    given = call.get(0, "optimizer")
    for value in () if has_own(receiver, name) else call.values():
        for option in _objects(value):
            if scaler := cast.scalers.get(option):
                scaler.is_lent = True
    if receiver in cast.schedulers:
        for owner in cast.schedulers[receiver]:
            _record(m, call.site, Kind.SCHEDULE, owner, receiver, is_plain=not call.values())
    elif receiver in cast.scalers or any(map(acts_as_optimizer, _objects(given))):
        cast.scaler(receiver)
        for optimizer in _objects(given) or [m.unknown()]:
            owner = cast.owner(optimizer)
            owner.is_optimizer = True
            _record(m, call.site, Kind.STEP, owner, receiver, is_plain=len(call.values()) == 1)
    elif is_optimizer(receiver) or not isinstance(receiver, Foreign):
        has_closure = any(isinstance(x, (Function, Partial)) for x in call.values())
        if has_closure or not call.values() or is_optimizer(receiver) or receiver in cast.owners:
            _record(m, call.site, Kind.STEP, cast.owner(receiver), receiver, is_plain=not call.values())


@watch.method_call("unscale_")
def _unscale(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    for optimizer in _objects(call.get(0, "optimizer")) or [m.unknown()]:
        _record(m, call.site, Kind.UNSCALE, m.ledger(Cast).owner(optimizer), receiver)


@watch.method_call("update")
def _update(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if receiver in m.ledger(Cast).scalers:
        _record(m, call.site, Kind.UPDATE, None, receiver)


@watch.method_call("add_param_group")
def _add_weights(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    m.ledger(Cast).owner(receiver).is_complete = False


@watch.library_call(training.CLIPPING_FUNCTIONS)
def _clip(m: Machine, name: str, call: Invocation, result: Value) -> None:
    given = call.get(1, "max_norm") or NONE
    limit = constant(given)
    is_infinite = not call.is_statement and any(map(_is_infinity, options(given)))
    only_measures = is_infinite or bool(limit and isinstance(limit.value, (int, float)) and limit.value >= _NO_LIMIT)
    owner = m.ledger(Cast).owner(call.get(0, "parameters") or m.unknown())
    _record(m, call.site, Kind.CLIP, owner, is_plain=not only_measures)


def _is_infinity(value: Value) -> bool:
    if isinstance(value, External):
        return value.name.lower().endswith((".inf", ".infinity"))
    return isinstance(value, Const) and value.value == float("inf")


@watch.method_call(training.CLIPPING_METHODS)
def _clip_by_framework(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if not has_own(receiver, name) and len(call.values()) > 1:
        _clip(m, name, call, result)


def _is_gradient(value: Value) -> bool:
    while isinstance(value, Unknown) and value.holder:
        if value.holder.attributes.get("grad") is value:
            return True
        value = value.holder
    return isinstance(value, Tensor) and value.is_gradient


def _edit(m: Machine, site: Site) -> None:
    cls = m.activation.owner
    if not (cls and is_optimizer_class(cls)):  # there it is a part of the step
        _record(m, site, Kind.EDIT)


@watch.method_call(training.CLEARING_IN_PLACE)
def _clear_in_place(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if not m.building and _is_gradient(receiver):
        _record(m, call.site, Kind.ZERO)


@watch.method_call(training.EDITING_IN_PLACE)
def _edit_in_place(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if not m.building and _is_gradient(receiver):
        _edit(m, call.site)


@watch.attribute_write
def _assign_gradient(m: Machine, holder: Value, name: str, value: Value, site: Site) -> None:
    if name in ("grad", "_grad") or (name == "data" and _is_gradient(holder)):
        _record(m, site, Kind.ZERO)
        if not isinstance(value, Const):
            _edit(m, site)


@watch.unseen_call
def _unseen(m: Machine, name: str, call: Invocation, receiver: Value | None) -> None:
    if m.forward or m.building or name in (training.UNDERSTOOD_METHODS if receiver else training.ONLY_LIST_WEIGHTS):
        return
    cast = m.ledger(Cast)
    is_for_effect = call.site in m.run.cut_short or (call.is_statement and receiver is None)
    is_suspect = isinstance(receiver, Object) and (is_optimizer(receiver) or bool(receiver.net and call.is_statement))
    for value in call.values():
        if isinstance(value, Const):
            continue
        for leaf in leaves(value, 2):
            is_suspect |= is_for_effect and bool(leaf.graph)
            if isinstance(leaf, Object):
                is_suspect |= _lend(cast, leaf, bool(m.rounds)) or (is_for_effect and leaf.net is not None)
    if is_suspect or training.MAY_TOUCH_GRADIENTS.search(name):
        m.note(Action(call.site, Kind.UNSEEN, Owner()))


def _lend(cast: Cast, value: Object, is_in_loop: bool) -> bool:
    """Hand a value to unseen code. True if that code can now take a step."""
    if scaler := cast.scalers.get(value):
        scaler.is_lent = True
    if owner := cast.owners.get(value):
        owner.is_lent = True
        owner.is_lent_in_loop |= is_in_loop
    elif is_in_loop or value not in cast.lent:
        cast.lent[value] = is_in_loop
    return bool(scaler) or is_optimizer(value)
