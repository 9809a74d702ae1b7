"""Records activations that are applied twice, and logarithms of expressions that overflow or underflow."""

from __future__ import annotations

import re
from collections.abc import Collection

from torchlint.findings import Site
from torchlint.flow import watch
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.joins import on_each_path
from torchlint.flow.machine import Machine
from torchlint.flow.values import (
    EITHER,
    Const,
    External,
    Object,
    Operation,
    Parameter,
    Seq,
    Tensor,
    Value,
    options,
    text_of,
)
from torchlint.knowledge import layers

_MAX_STEPS = 8
_LIMITING = r"\b(?:a?max|clamp|clip|abs|normalize)\("
_COMPARING = r"(?<!-)[<>]|\.[gl][te]\("
_CAPPING = r"\w\[[^]\n]*>[^]\n]*\] *=[^=]"
_LOSSES = layers.SOFTMAX_LOSSES | layers.SIGMOID_LOSSES | layers.LOG_LOSSES
_APPLIES = {
    **dict.fromkeys(layers.SOFTMAX | layers.LOG_SOFTMAX | layers.LOG_LOSSES, ("softmax", layers.SOFTMAX)),
    **dict.fromkeys(layers.SIGMOID, ("sigmoid", layers.SIGMOID)),
    **dict.fromkeys(layers.SOFTMAX_LOSSES, ("softmax", layers.SOFTMAX | layers.SIGMOID)),
    **dict.fromkeys(layers.SIGMOID_LOSSES, ("sigmoid", layers.SOFTMAX | layers.SIGMOID)),
}
"""The activation that each call applies, and the operations whose results it must not be given."""


class RepeatedActivation(Event):
    activation: str
    first: Site
    first_activation: str
    is_in_loss: bool
    """Whether the second one is a part of a loss that expects logits."""
    wants_logarithms: bool
    """Whether it is a loss that applies none, but expects a `log_softmax`."""
    choices: tuple[Site, ...] = ()
    """The loss or the activation, where it is one of several. It may have been chosen to suit the other."""


class UnstableLog(Event):
    inner: str
    """What the logarithm is taken of: "softmax", "sigmoid", "1 - sigmoid", "1 + exp" or "sum of exp"."""
    source: Site
    may_be_differentiated: bool


class DoublePrecision(Event):
    """Float64 is made the default type."""


class _LayerSites(dict[Site, Site]):
    """Where the activation layer was made that ran last at a call."""


class _Outputs(set[Value]):
    """What whole models have returned."""


class _Siblings(set[frozenset[Value]]):
    """What whole models have returned side by side."""


def _outputs(m: Machine, value: Value | None, steps: int = _MAX_STEPS) -> list[Value]:
    """If a tensor comes straight from one of several models, the output of each."""
    if value in m.ledger(_Outputs):
        return [value] if value else []
    found = [_outputs(m, option, steps - 1) for option in on_each_path(value)] if steps else []
    return [output for outputs in found for output in outputs] if all(found) else []


def _source(value: Value | None, names: Collection[str], steps: int = _MAX_STEPS) -> Operation | None:
    """The operation of one of these names that gave a tensor its numbers, on every path."""
    operation = value.operation if isinstance(value, Tensor) and steps else None
    if operation is None or operation.name in names:
        return operation
    given = operation.call.get(0, "input")
    if operation.name in layers.REARRANGING:
        return _source(given, names, steps - 1)
    if operation.name in layers.EXP and "torch.softmax" in names:
        return _source(given, layers.LOG_SOFTMAX, steps - 1)
    pieces = operation.call.args if operation.name == EITHER else []
    if operation.name in layers.JOINING and isinstance(given, Seq):
        pieces = given.items
    first = None
    for piece in reversed(pieces):
        if not (first := _source(piece, names, steps - 1)):
            break
    return first


def _activation(operation: Operation) -> str:
    return "sigmoid" if operation.name in layers.SIGMOID else "softmax"


def _place(m: Machine, operation: Operation) -> Site:
    is_layer = operation.name.rpartition(".")[2][0].isupper()
    return m.ledger(_LayerSites).get(operation.call.site, operation.call.site) if is_layer else operation.call.site


def _chosen_layers(m: Machine) -> list[Site]:
    """Where the running layer was made, if it is one of several and not the usual one."""
    subjects = (x.subject for x in m.guards if not x.is_default and isinstance(x.subject, Object))
    return [x.made_at or m.here for x in subjects if x.net and x.net.kind in _APPLIES]


def _alternatives(value: Value | None, steps: int = _MAX_STEPS) -> list[Value]:
    if steps and (paths := on_each_path(value)):
        return [x for option in paths for x in _alternatives(option, steps - 1)]
    return [*options(value)] if value else []


@watch.library_call(name for name in _APPLIES if name.rpartition(".")[2].islower())
def _applied(m: Machine, name: str, call: Invocation, result: Value) -> None:
    activation, spellings = _APPLIES[name]
    is_in_loss, given = name in _LOSSES, call.get(0, "input")
    if m.forward and not is_in_loss:
        return
    if name in layers.LOG_LOSSES and text_of(call.keywords.get("reduction")) == "none":
        return  # it may only pick each target's probability
    if any(x.is_default is False for x in m.guards[m.activation.guard_depth :]):
        return
    if not is_in_loss and (mixed := _source(given, (EITHER,))) and frozenset(mixed.call.args) in m.ledger(_Siblings):
        return  # a tuple of outputs is indexed in a way that we cannot follow
    sure = _source(given, spellings) or next(filter(None, (_source(x, spellings) for x in _outputs(m, given))), None)
    for first in [sure] if sure else filter(None, (_source(x, spellings) for x in _alternatives(given))):
        if first.call.site != call.site:
            choices = (*_chosen_layers(m), *([] if sure else [first.call.site]))
            is_log_loss = name in layers.LOG_LOSSES
            place, kind = _place(m, first), _activation(first)
            m.emit(RepeatedActivation(call.site, activation, place, kind, is_in_loss, is_log_loss, choices))


@watch.module_call
def _layer_ran(m: Machine, module: Object, call: Invocation, result: Value) -> None:
    if not m.forward and isinstance(result, Tensor):
        m.ledger(_Outputs).add(result)
    elif not m.forward and isinstance(result, Seq):
        m.ledger(_Siblings).add(frozenset(result.items))
    if module.net and module.net.kind in _APPLIES and isinstance(result, Tensor):
        _applied(m, module.net.kind, call, result)
        m.ledger(_LayerSites)[call.site] = module.made_at or call.site


@watch.library_call("torch.{Tensor.,}log")
def _logarithm(m: Machine, name: str, call: Invocation, result: Value) -> None:
    given = call.get(0, "input")
    if found := _source(given, layers.SOFTMAX | layers.SIGMOID):
        if found.name in layers.LOG_SOFTMAX or _source(given, layers.PICKING):
            return  # what is picked has often just been drawn, and so is not zero
        inner = _activation(found)
    elif found := _source(_beside_one(given, "-"), layers.SIGMOID):
        inner = "1 - sigmoid"
    elif found := _unbounded_exp(m, _beside_one(given, "+")):
        inner = "1 + exp"
    elif (total := _source(given, layers.SUM)) and (found := _unbounded_exp(m, total.call.get(0, "input"))):
        inner = "sum of exp"
    else:
        return
    if isinstance(given, Tensor) and not given.is_made_up:
        m.emit(UnstableLog(call.site, inner, _place(m, found), m.grad is not False and not given.is_detached))


@watch.library_call("torch.set_default_{dtype,tensor_type}")
def _default_type(m: Machine, name: str, call: Invocation, result: Value) -> None:
    given = call.get(0)
    if (given.name if isinstance(given, External) else text_of(given)) in layers.DOUBLE_TYPES:
        m.emit(DoublePrecision(call.site))


def _beside_one(value: Value | None, sign: str) -> Value | None:
    """The `x` of `1 + x`, `x + 1` or `1 - x`."""
    if operation := _source(value, (sign,)):
        left, right = operation.call.args
        for one, other in [(left, right), (right, left)][: 2 if sign == "+" else 1]:
            if isinstance(one, Const) and one.value == 1:
                return other
    return None


def _unbounded_exp(m: Machine, value: Value | None) -> Operation | None:
    """A difference is how an exponent is kept in range."""
    found = _source(value, layers.EXP)
    exponent = found.call.get(0, "input") if found else None
    while scaled := _source(exponent, ("*", "/")):
        exponent = next((x for x in scaled.call.args if isinstance(x, Tensor)), None)
    if isinstance(exponent, Parameter):
        return None  # a weight stays small
    if found:  # only the text can tell what has been done to a tensor that we have not seen made
        written = m.text_at(m.site(m.frame.function or m.statement))
        if not (isinstance(exponent, Tensor) and exponent.operation) and re.search(_LIMITING, written):
            return None
        is_selected = "[" in m.text_at(found.call.site) or "where(" in written
        if (is_selected and re.search(_COMPARING, written)) or re.search(_CAPPING, written):
            return None
    return None if _source(exponent, layers.BOUNDED | {"-"}) else found
