"""Forward passes that themselves wait for their last layer, as by indexing its output with a tensor on the CPU."""

from __future__ import annotations

from msgspec import Struct

from torchlint.flow import watch
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import QUEUE, Machine
from torchlint.flow.values import Object, Value


class AwaitedPass(Event):
    """At most some operations on the last layer's output are still queued."""


class _Passes(Struct):
    last_layer: int = 0
    """When the latest part with weights had run."""
    waiting_models: set[Object] = set()
    """Kept because a repeated pass does not run its parts again."""


@watch.module_call
def _note_pass(m: Machine, module: Object, call: Invocation, result: Value) -> None:
    passes = m.ledger(_Passes)
    if m.forward:
        if module.net and module.net.has_weights:
            passes.last_layer = m.time
        return
    has_waited = m.forwards[-1].order < passes.last_layer < m.latest.wait
    if has_waited and all(work.order > passes.last_layer for work in m.state[QUEUE]):
        passes.waiting_models.add(module)
    if module in passes.waiting_models:
        m.emit(AwaitedPass(call.site))
