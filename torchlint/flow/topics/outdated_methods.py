"""Calls of tensor methods that the tables of outdated APIs know. Only the walk can tell what the receiver is."""

from __future__ import annotations

from torchlint.flow import watch
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import Tensor, Unknown, Value
from torchlint.knowledge.apis import entries, rows
from torchlint.knowledge.pytorch import OUTDATED_TENSOR_EVIDENCE

_METHODS = {
    api.name.rpartition(".")[2]: api.when
    for row in rows()
    if "Tensor." in row.name
    for api in entries(row)
    if api.is_method
}


class OutdatedMethod(Event):
    """A tensor's method is called that is outdated in some release."""


@watch.method_call(_METHODS)
def _note(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    when = _METHODS[name]
    if when and when.position != len(call.args):
        return
    if isinstance(receiver, Tensor) or (isinstance(receiver, Unknown) and name in OUTDATED_TENSOR_EVIDENCE):
        m.emit(OutdatedMethod(call.site))
