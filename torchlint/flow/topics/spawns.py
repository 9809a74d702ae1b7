"""Child processes that start a new interpreter, unlike forked ones."""

from __future__ import annotations

from torchlint.flow import watch
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import Value, text_of


class Spawn(Event):
    """The child imports the script again, and has nothing else of its parent's state."""


@watch.library_call("torch.multiprocessing.{spawn,spawn.spawn,start_processes}")
def _note_spawn(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if text_of(call.get(5, "start_method")) != "fork":
        m.emit(Spawn(call.site))
