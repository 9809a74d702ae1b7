"""Where a program learns its rank, and that it is one of several processes."""

from __future__ import annotations

from torchlint.flow import attributes, ranks, watch
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import Value
from torchlint.knowledge import distributed


@watch.library_call(distributed.RANK_FUNCTIONS)
def _asked(m: Machine, name: str, call: Invocation, result: Value) -> None:
    ranks.mark(m, result)


@watch.library_call("builtins.int")
def _converted(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if call.args and ranks.is_rank(m, call.args[0]):
        ranks.mark(m, result)


@watch.library_call("torch.distributed.is_{available,initialized}")
def _checked(m: Machine, name: str, call: Invocation, result: Value) -> None:
    ranks.note_test(m, result, ranks.ALWAYS)


@watch.library_call(distributed.JOIN)
def _joined(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if rank := call.get(4, "rank"):
        ranks.mark(m, rank)
    for guard in m.guards[-1:]:  # what led here holds for every rank
        if isinstance(guard.subject, Value) and not ranks.split_of(m, guard.subject):
            ranks.note_test(m, guard.subject, ranks.ALWAYS if guard.outcome else ranks.ALWAYS.negated())


@watch.library_call(distributed.RANK_ATTRIBUTES)
def _framework(m: Machine, name: str, call: Invocation, result: Value) -> None:
    for attribute in distributed.RANK_ATTRIBUTES[name]:
        ranks.mark(m, attributes.get(m, result, attribute))
