"""The calls that may run a convolution though the program builds no such layer by name."""

from __future__ import annotations

from torchlint.flow import watch
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import Foreign, Object, Value


class PossibleConvolution(Event):
    pass


def _note(m: Machine, call: Invocation) -> None:
    m.locate(event := PossibleConvolution(call.site))
    m.run.add(event)


@watch.library_call("torch.{,nn.functional.}conv{1d,2d,3d,olution,_*} torch.nn.LazyConv*")
def _note_function(m: Machine, name: str, call: Invocation, result: Value) -> None:
    _note(m, call)


@watch.module_call
def _note_library_model(m: Machine, module: Object, call: Invocation, result: Value) -> None:
    if isinstance(module, Foreign) and not module.kind.startswith("torch.nn."):
        _note(m, call)
