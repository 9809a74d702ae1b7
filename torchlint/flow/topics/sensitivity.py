"""Marks the layers and library models whose results depend on train or eval mode."""

from __future__ import annotations

from torchlint.findings import Note, Site
from torchlint.flow import conditions, modules, watch
from torchlint.flow.certainty import is_usually_off
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import NONE, TRUE, Const, Object, Plain, Value, constant, text_of
from torchlint.knowledge import layers
from torchlint.syntax import ir

SENSITIVITY, LOADED = "<sensitivity>", "<loaded>"
DROPOUT, BATCH_NORM = "dropout", "batch norm"


class Sensitivity(Plain):
    """Kept among a layer's attributes, so that a copy has it too."""

    def __init__(self, effect: str, cause: Note | None, starts_training: bool = True) -> None:
        self.effect, self.cause, self.starts_training = effect, cause, starts_training


def is_usual(m: Machine) -> bool:
    """Whether the model gets here when the user sets nothing, once it is built or run at all."""
    start = len(modules.guards_when_made(m.building[-1])) if m.building else m.activation.guard_depth
    return all(guard.is_default is not False for guard in m.guards[start:])


def _mark(m: Machine, layer: Value, effect: str, site: Site, is_sure: bool = True) -> None:
    if isinstance(layer, Object) and is_usual(m):
        # One of several kinds is returned by a selector, or is the `else` of another.
        undecided = [x for x in m.guards[m.activation.guard_depth :] if x.is_default is None] if m.building else []
        is_chosen = bool(undecided) and (isinstance(m.statement, ir.Return) or not undecided[-1].outcome)
        is_sure = is_sure and not is_chosen
        cause = site.note(f"the model {'has' if is_sure else 'may have'} {effect} here")
        layer.attributes[SENSITIVITY] = Sensitivity(effect if is_sure else "", cause)


@watch.library_call(layers.DROPOUT_LAYERS)
def _dropout_layer(m: Machine, name: str, call: Invocation, result: Value) -> None:
    is_depth = name == layers.STOCHASTIC_DEPTH
    rate = (call.get(0, "drop_prob") or Const(0.0)) if is_depth else call.get(0, "p")
    if not is_usually_off(rate) and not m.forward:  # `eval()` cannot reach one that is built there
        _mark(m, result, DROPOUT, call.site, is_sure=not is_depth or constant(rate) is not None)


@watch.library_call(layers.BATCH_NORM_LAYERS)
def _batch_norm_layer(m: Machine, name: str, call: Invocation, result: Value) -> None:
    momentum = constant(call.get(2, "momentum"))
    keeps_last_batch_only = momentum is not None and momentum.value == 1
    if not (keeps_last_batch_only or is_usually_off(call.get(4, "track_running_stats"))):
        _mark(m, result, BATCH_NORM, call.site)


@watch.library_call(layers.DROPOUT_OPTIONS)
def _layer_with_dropout(m: Machine, name: str, call: Invocation, result: Value) -> None:
    position, default = layers.DROPOUT_OPTIONS[name]
    if not is_usually_off(call.get(position, "dropout") or Const(default)):
        _mark(m, result, DROPOUT, call.site)


@watch.library_call(layers.LAYER_STACKS)
def _layer_stack(m: Machine, name: str, call: Invocation, result: Value) -> None:
    layer = next(iter(call.values()), NONE)
    if isinstance(layer, Object) and SENSITIVITY in layer.attributes:
        _mark(m, result, DROPOUT, call.site)


@watch.library_call(layers.LIBRARY_MODELS)
def _library_model(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if not (isinstance(result, Object) and result.net) or result in call.values():
        return
    described = f"{name} {text_of(call.get(0, 'model_name')) or ''}".lower()
    effect = BATCH_NORM if any(family in described for family in layers.BATCH_NORM_FAMILIES) else ""
    effect = effect or (DROPOUT if any(family in described for family in layers.DROPOUT_FAMILIES) else "")
    starts_in_eval = name.endswith(".from_pretrained")
    remark = "`from_pretrained` gives the model in eval mode" if starts_in_eval else f"this model has {effect}"
    result.attributes[SENSITIVITY] = Sensitivity(effect, call.site.note(remark) if effect else None, not starts_in_eval)
    request = conditions.truth(call.keywords.get("pretrained") or call.keywords.get("weights") or NONE)
    if request is None or request.value:
        result.attributes[LOADED] = TRUE
