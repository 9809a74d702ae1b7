"""Which events a finding may be about."""

from __future__ import annotations

from typing import TypeVar

from torchlint.flow.events import Backward, Event
from torchlint.flow.record import Run

E = TypeVar("E", bound=Event)


def is_reportable(run: Run, event: Event) -> bool:
    return not event.is_in_test and run.stands(event)


def reportable(run: Run, kind: type[E]) -> list[E]:
    return [event for event in run.events(kind) if is_reportable(run, event)]


def once_each(run: Run, kind: type[E]) -> list[E]:
    """The first event at each place, for faults that are in the code whoever calls it."""
    return [*{event.site: event for event in reversed(run.events(kind))}.values()][::-1]


def may_stand(run: Run, event: Event) -> bool:
    """A walk with unknown arguments counts too if the real callers may have had no budget for the function."""
    return run.stands(event) or any(other.cut_short for other in run.others.through(event.site.path))


def is_in_dead_code(run: Run, event: Event) -> bool:
    """Whether it is in a function of a training script that neither the script nor anything else calls."""
    root = event.root
    if root is None or root.grad_is_known or root.name == "forward" or root.name in run.unresolved or run.cut_short:
        return False
    return any(x.root is None for x in run.events(Backward)) and len(run.others.through(run.path)) == 1
