"""Records calls and assignments that may not do what they seem to. Their surroundings are judged later."""

from __future__ import annotations

import re

from torchlint.findings import Site
from torchlint.flow import modules, watch
from torchlint.flow.certainty import is_usually_off
from torchlint.flow.contents import one_or_many
from torchlint.flow.context import Frame
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import (
    MODE,
    Const,
    External,
    Instance,
    Object,
    Parameter,
    Tensor,
    Unknown,
    Value,
    constant,
    options,
)
from torchlint.knowledge import layers

_LIKE_REQUIRES_GRAD = r"(?i)_?re?q[uireasd]{2,7}_?(?:gr?ad|gard|grd|gra)[a-z]{0,5}_?"
_LEAST_LIKENESS = 0.85
"""From here up, by difflib's measure, a name is a misspelling of a flag."""


class GradSwitchMade(Event):
    """`torch.no_grad()` or the like is called, or is used without a call."""

    name: str
    is_dropped: bool = False
    is_called: bool = True


class ModelessDropout(Event):
    """A module's method applies dropout through a function, and does not tell it the mode."""

    is_attention: bool
    rate: Site


class IdleWrite(Event):
    """An attribute is set that PyTorch never reads."""

    name: str
    meant: str
    """The attribute that does what is wanted, or the function or method to call."""
    is_call_meant: bool = False
    is_on_module: bool = False
    holder: str = ""
    """The module of torch that was written to, if the flag lives in another."""


@watch.library_call(layers.GRAD_SWITCHES)
def _grad_switch(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if call.node and not call.values():
        m.emit(GradSwitchMade(call.site, name, call.is_statement))


@watch.uncalled_manager
def _bare_grad_switch(m: Machine, name: str, site: Site) -> None:
    if name in layers.GRAD_SWITCHES:
        m.emit(GradSwitchMade(site, name, is_called=False))


@watch.library_call(f"{layers.DROPOUT_FUNCTIONS} {layers.ATTENTION}")
def _dropout(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if not m.activation.is_in_module or not call.node or call.has_more:
        return
    is_attention = name == layers.ATTENTION
    argument = (4, "dropout_p") if is_attention else (1, "p")
    rate = call.get(*argument)
    is_told = rate is None if is_attention else call.get(2, "training") is not None
    if not is_told and not is_usually_off(rate):
        m.emit(ModelessDropout(call.site, is_attention, call.site_of(*argument)))


class _TensorTests(dict[tuple[Frame, Value], list[Value]]):
    """The results of the `isinstance` tests by which a running function asks whether a value is a tensor."""


@watch.library_call("builtins.isinstance")
def _type_tested(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if len(call.args) == 2 and not isinstance(result, Const):
        value, wanted = call.args
        if all(isinstance(x, External) and x.name.endswith(("Tensor", ".Parameter")) for x in one_or_many(wanted)):
            m.ledger(_TensorTests).setdefault((m.frame, value), []).append(result)


def _may_be_shown_tensor(m: Machine, value: Value) -> bool:
    tests = m.ledger(_TensorTests).get((m.frame, value), ())
    return any(all(guard.outcome for guard in m.guards if guard.subject is test) for test in tests)


@watch.attribute_write
def _written(m: Machine, holder: Value, name: str, value: Value, site: Site) -> None:
    if isinstance(holder, External):
        if holder.name.startswith("torch"):
            _written_to_torch(m, holder.name, name, value, site)
    elif name == "requires_grad":
        if _may_be_shown_tensor(m, holder):
            return
        is_true = isinstance(value, Const) and value.value
        if not is_true and all(map(_is_trainable_module, options(holder))) and m.activation.receiver is not holder:
            m.emit(IdleWrite(site, name, "requires_grad_", is_call_meant=True, is_on_module=True))
    elif "q" in name and re.fullmatch(_LIKE_REQUIRES_GRAD, name):
        is_flag = isinstance(value, Const) and isinstance(value.value, bool)
        is_off = isinstance(value, Const) and not value.value
        if is_off and type(holder) is Tensor and not (holder.graph or holder.wants_grad):
            return  # it is off already
        if isinstance(value, Const) and value.value and not _is_frozen(holder):
            return  # it is on already, or is turned on in time: a gradient that is missing does not go unnoticed
        if isinstance(holder, Tensor) or (isinstance(holder, Unknown) and is_flag and not holder.net):
            m.emit(IdleWrite(site, name, "requires_grad"))
        elif is_flag and isinstance(holder, Object) and holder.net and not isinstance(holder, Instance):
            m.emit(IdleWrite(site, name, "requires_grad_", is_call_meant=True, is_on_module=True))


def _is_frozen(value: Value) -> bool:
    if isinstance(value, Parameter):
        return value.is_frozen or bool(value.owner and modules.may_be_frozen(value.owner))
    return isinstance(value, Object) and modules.may_be_frozen(value)


def _is_trainable_module(value: Value) -> bool:
    if not isinstance(value, Object) or modules.may_be_frozen(value):
        return False
    if isinstance(value, Unknown) and value.each_part_since is not None:
        return True
    if isinstance(value, Unknown) and MODE not in value.attributes:
        return False  # it may be a module on one path and a weight on another
    return any(isinstance(x, Object) and x.net and x.net.has_weights for x in modules.tree(value))


def _written_to_torch(m: Machine, holder: str, name: str, value: Value, site: Site) -> None:
    if f"{holder}.{name}" in layers.SWITCH_FUNCTIONS:
        known = constant(value)
        if known and known.value is not None:
            m.emit(IdleWrite(site, name, name, is_call_meant=True))
    elif holder in layers.FLAG_HOLDERS:
        from difflib import get_close_matches

        for flag in get_close_matches(name.lower(), layers.BACKEND_FLAGS, n=1, cutoff=_LEAST_LIKENESS):
            home, default = layers.BACKEND_FLAGS[flag]
            is_default = isinstance(value, Const) and not value.origin and value.value == default
            if (holder, name) != (home, flag) and not is_default:
                m.emit(IdleWrite(site, name, flag, holder="" if holder == home else home))
