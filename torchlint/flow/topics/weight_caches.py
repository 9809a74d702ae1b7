"""Context managers under which one forward pass computes weights for the next."""

from __future__ import annotations

from collections.abc import Sequence

from torchlint.flow import watch
from torchlint.flow.events import Forward
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import TRUE, Object, Value, options
from torchlint.knowledge import pytorch

_IS_CACHE = "<weight cache>"


@watch.library_call(pytorch.WEIGHT_CACHES)
def _mark(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if isinstance(result, Object):
        result.attributes[_IS_CACHE] = TRUE


@watch.method_call("autocast")
def _mark_frameworks(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    _mark(m, name, call, result)


@watch.managed_passes
def _share(m: Machine, manager: Value, forwards: Sequence[Forward]) -> None:
    if any(isinstance(x, Object) and _IS_CACHE in x.attributes for x in options(manager)):
        for forward in forwards:
            forward.shares_weights_with = forwards
