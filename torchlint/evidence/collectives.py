"""Collectives that some ranks never reach."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from torchlint.evidence.reportable import is_reportable
from torchlint.findings import Site
from torchlint.flow.context import EVERY_RANK, SomeRanks
from torchlint.flow.events import Event
from torchlint.flow.record import Run
from torchlint.flow.topics.collectives import (
    Collective,
    UnseenForSomeRanks,
)
from torchlint.flow.values import CHANGEABLE, Const


class Deadlock(NamedTuple):
    collective: Collective
    guard: SomeRanks
    site: Site
    """The call under the guard that leads to the collective."""
    depth: int


def _ranks_at(event: Event) -> int:
    mask = EVERY_RANK
    for guard in event.guards:
        mask &= guard.ranks.mask if guard.ranks else EVERY_RANK
    return mask


class _Visit(Struct, eq=False):
    """The calls of one kind under one test of the rank."""

    first: Collective
    guard: SomeRanks
    ranks: int = 0


def _visits(run: Run) -> dict[str, list[_Visit]]:
    visits: dict[tuple[str, int], _Visit] = {}
    for collective in run.events(Collective):
        if collective.is_for_all and 0 < (mask := _ranks_at(collective)) < EVERY_RANK and not _is_off(collective):
            guard = next(x.ranks for x in collective.guards if x.ranks)
            visits.setdefault((collective.kind, id(guard)), _Visit(collective, guard)).ranks |= mask
    by_kind = defaultdict(list)
    for (kind, _), visit in visits.items():
        by_kind[kind].append(visit)
    return by_kind


def _is_off(collective: Collective) -> bool:
    """Whether it is behind an attribute that the program has just set against it."""
    guards = (x for x in collective.guards if x.is_default is False and isinstance(x.subject, Const))
    return any(guard.origin == CHANGEABLE and not guard.ranks for guard in guards)


def _unmet(visits: list[_Visit]) -> list[_Visit]:
    """Pair off the visits that together have every rank: first within one function, then across functions."""
    lone, met = visits, []
    for is_local in (True, False):
        waiting: list[_Visit] = []
        for visit in lone:
            near = (x for x in reversed(waiting) if not is_local or x.guard.frame is visit.guard.frame)
            party = [visit]
            for other in near:
                if not any(other.ranks & member.ranks for member in party):
                    party.append(other)
            if sum(member.ranks for member in party) == EVERY_RANK:
                met += party
                waiting = [x for x in waiting if x not in party]
            else:
                waiting.append(visit)
        lone = waiting
    # What is left may be one more way to keep an appointment: on another path, or for another caller.
    return [x for x in lone if not any(x.ranks == y.ranks and _is_alternative(x.first, y.first) for y in met)]


def _is_alternative(a: Collective, b: Collective) -> bool:
    return a.excludes(b) or a.root != b.root


def deadlocks(run: Run) -> Iterator[Deadlock]:
    unseen = {(x.ranks.test, x.ranks.mask) for call in run.events(UnseenForSomeRanks) for x in call.guards if x.ranks}
    for visits in _visits(run).values():
        for visit in _unmet(visits):
            collective, guard = visit.first, visit.guard
            if (guard.test, EVERY_RANK - guard.mask) in unseen or not is_reportable(run, collective):
                continue
            steps = collective.steps()
            depth = next((i for i, (frame, _) in enumerate(steps) if frame is guard.frame), len(steps) - 1)
            yield Deadlock(collective, guard, steps[depth][1], depth)
