"""Modules that hide weights, skip their base's constructor, or build layers as they run."""

from __future__ import annotations

import re
from collections.abc import Iterator

from torchlint.evidence.reportable import may_stand, once_each
from torchlint.evidence.surroundings import last_name, place
from torchlint.flow.record import Run
from torchlint.flow.topics.assembly import HiddenWeights, PassingLayer, UnreadyModule
from torchlint.knowledge.layers import REGISTRARS
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

_SETS_WEIGHTS = r"\.(?:weight|load_state_dict|parameters|apply)\b"
_HEEDS_MODE = r"\.(?:training|train|eval)\b"


def hidden_weights(run: Run) -> Iterator[HiddenWeights]:
    for hidden in once_each(run, HiddenWeights):
        cls = place(run, hidden.site).innermost(ir.Class)
        if cls and may_stand(run, hidden) and not (hidden.holder != "copy" and _registers_by_hand(cls)):
            uses = [x for x in walk(cls) if isinstance(x, ir.Attribute) and x.name == hidden.name]
            function = place(run, hidden.site).innermost(ir.Function)
            if function and any(not function.start <= x.start < function.end for x in uses):
                yield hidden


def _registers_by_hand(cls: ir.Class) -> bool:
    """Whether it sets parts under computed names. The walk cannot tell that it misses none."""
    calls = (x for x in walk(cls) if isinstance(x, ir.Call) and len(x.args) >= 2)
    return any(last_name(x.func) in REGISTRARS and not isinstance(x.args[-2], ir.Constant) for x in calls)


def unready_modules(run: Run) -> Iterator[UnreadyModule]:
    """The walk may have missed the base's `__init__`, so the text must agree that no call of one comes in time."""
    for unready in once_each(run, UnreadyModule):
        function = place(run, unready.constructor).innermost(ir.Function)
        cls = place(run, unready.constructor).innermost(ir.Class)
        if function and cls and cls.bases and function.name == "__init__":
            calls = [x for x in walk(cls) if isinstance(x, ir.Call) and getattr(x.func, "name", "") == "__init__"]
            is_late = unready.stores_part and all(unready.site.start < x.start < function.end for x in calls)
            if (is_late or not calls) and may_stand(run, unready):
                yield unready


def passing_layers(run: Run) -> Iterator[PassingLayer]:
    """A layer whose weights or mode are set by hand serves as a function."""
    for layer in once_each(run, PassingLayer):
        around = place(run, layer.site)
        function = around.innermost(ir.Function)
        is_dropout = "Dropout" in layer.kind
        by_hand = _HEEDS_MODE if is_dropout else _SETS_WEIGHTS
        is_meant = function is None or re.search(by_hand, around.source(function))
        is_optional = is_dropout and around.choices
        if not (is_meant or is_optional):
            yield layer
