"""How events lie to each other, and to loops."""

from __future__ import annotations

from torchlint.flow.context import Loop
from torchlint.flow.events import Event, Interval
from torchlint.flow.record import Run


def precedes(first: Event, second: Event) -> bool:
    """Whether one path may have both, in this order."""
    return first.order < second.order and first.root == second.root and not first.excludes(second)


def happens_whenever(event: Event, other: Event) -> bool:
    """Whether it is under no condition that the other is not under too."""
    return all(guard in other.guards for guard in event.guards)


def is_in_loop(event: Event, loop: Loop | None) -> bool:
    return any(round_.loop is loop for round_ in event.rounds)


def is_timed(run: Run, event: Event) -> bool:
    return any(x.opening.order < event.order < x.closing.order for x in run.events(Interval))
