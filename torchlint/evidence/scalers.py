"""Loops that do not update their `GradScaler`."""

from __future__ import annotations

from collections.abc import Iterator

from torchlint.evidence import surroundings
from torchlint.evidence.timeline import Lapse, is_optimizer_step, timeline
from torchlint.flow.record import Run
from torchlint.flow.topics.gradient_events import Action, Kind
from torchlint.syntax import ir
from torchlint.syntax.walk import walk


def stale_scalers(run: Run) -> Iterator[Lapse]:
    """The last step of a round that scales its loss and never updates the scaler."""
    line = timeline(run)
    for backward in line.each(Kind.BACKWARD):
        scaler = backward.scaler
        if scaler is None or scaler.is_disabled or scaler.is_lent:
            continue
        steps = [x for x in line.after(backward) if is_optimizer_step(x)]
        scaled = [x for x in steps if x.scaler is scaler]
        step = max(scaled or steps, key=lambda x: x.order, default=None)
        loop = step and line.training_round(step)
        if not (step and loop):
            continue
        actions = line.during(loop, step)
        if any(x.kind is Kind.UNSEEN or (x.kind is Kind.UPDATE and not line.are_exclusive(x, step)) for x in actions):
            continue
        if scaled or (line.is_sure(step, backward) and not any(map(_may_undo_scale, line.during(None, step)))):
            yield Lapse(step, backward, step)


def _may_undo_scale(action: Action) -> bool:
    return action.kind is Kind.EDIT or (action.scaler is not None and action.kind is not Kind.BACKWARD)


def skipped_updates(run: Run) -> Iterator[Lapse]:
    """An `unscale_` whose only `update`, the `other`, is under a condition that is worked out between the two."""
    line = timeline(run)
    for unscale in line.each(Kind.UNSCALE):
        scaler, loop = unscale.scaler, line.training_round(unscale)
        if not (scaler and loop) or scaler.is_disabled or scaler.is_lent:
            continue
        updates = [x for x in line.during(loop, unscale) if x.kind is Kind.UPDATE and x.scaler is scaler]
        is_only_one = len({x.site for x in updates}) == 1 and updates[0].frame is unscale.frame
        if is_only_one and _is_decided_since(surroundings.place(run, updates[0].site), unscale.site.end):
            yield Lapse(unscale, other=updates[0])


def _is_decided_since(place: surroundings.Place, start: int) -> bool:
    for condition in place.conditions:
        site = condition.site
        branch = next(x for x in walk(place.scope) if isinstance(x, ir.If) and x.test is condition.test)
        if site.start < start or any(isinstance(x, (ir.Raise, ir.Break, ir.Return)) for x in walk(branch)):
            continue
        names = (x.id for x in walk(condition.test) if isinstance(x, ir.Name))
        if any(
            start < x.start < site.start and "%" not in place.source(x)
            for name in names
            for x in place.assignments(name)
        ):
            return True
    return False
