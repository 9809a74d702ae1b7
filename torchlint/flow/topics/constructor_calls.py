"""Calls that passed for a forward pass, until their result was used as a module.

What is taken from a pickle and called may be a model, or just as well its class.
"""

from __future__ import annotations

from torchlint.flow import watch
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import Tensor, Value
from torchlint.knowledge import devices


@watch.method_call(" ".join(devices.MODULE_MEMBERS | {"eval", "train"}))
def _note_module_use(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if isinstance(receiver, Tensor):
        for forward in receiver.graph:
            if forward.is_opaque:
                forward.layer = None
