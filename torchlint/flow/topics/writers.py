"""TensorBoard's writers, from opening to closing."""

from __future__ import annotations

from torchlint.findings import Site
from torchlint.flow import watch
from torchlint.flow.contents import leaves
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.library.handlers import handles
from torchlint.flow.machine import Machine
from torchlint.flow.values import Plain, Unknown, Value
from torchlint.knowledge import throughput
from torchlint.syntax import ir


class WriterOpening(Event):
    last_write: Site | None = None
    may_be_closed: bool = False


class _Writer(Plain):
    def __init__(self, opening: WriterOpening) -> None:
        self.opening = opening


@handles(throughput.SUMMARY_WRITER)
def _open(m: Machine, call: Invocation) -> Value:
    return _Writer(m.emit(WriterOpening(call.site, may_be_closed=isinstance(m.statement, ir.With))))


@watch.method_call("add_*")
def _write(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if isinstance(receiver, _Writer):
        receiver.opening.last_write = call.site


@watch.method_call("close flush")
def _close(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if isinstance(receiver, _Writer):
        receiver.opening.may_be_closed = True
    elif isinstance(receiver, Unknown):  # it may be a writer that we lost track of
        for opening in m.run.events(WriterOpening):
            opening.may_be_closed = True


@watch.unseen_call
def _hand_over(m: Machine, name: str, call: Invocation, receiver: Value | None) -> None:
    if m.run.events(WriterOpening):
        for value in call.values():
            for leaf in leaves(value, 2):
                if isinstance(leaf, _Writer):
                    leaf.opening.may_be_closed = True


@watch.library_call("atexit.register contextlib.{closing,ExitStack}")
def _put_off(m: Machine, name: str, call: Invocation, result: Value) -> None:
    for opening in m.run.events(WriterOpening):
        opening.may_be_closed = True
