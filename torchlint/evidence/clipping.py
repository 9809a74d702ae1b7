"""Clips that come at the wrong time: outside their step, or before the scaler has divided the gradients."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from torchlint.evidence import accumulation, surroundings
from torchlint.evidence.timeline import SOURCES, Lapse, Timeline, is_optimizer_step, timeline
from torchlint.flow.record import Run
from torchlint.flow.topics.gradient_events import Action, Kind
from torchlint.knowledge import training


def stray_clips(run: Run) -> Iterator[Lapse]:
    """Clips that no step sees: `other` has used or cleared the gradients. With a `period`, clips of a partial sum."""
    line = timeline(run)
    for clip in line.each(Kind.CLIP):
        if not clip.is_plain:
            continue
        backward, between = line.since_backward(clip)
        later = line.until_backward(clip)
        if _may_be_used_unseen(line, clip, later):
            continue
        given = (clip, backward) if backward else (clip,)
        sure = [x for x in between if line.is_sure(x, *given) and x.owner.may_overlap(clip.owner)]
        used = next((x for x in sure if is_optimizer_step(x)), None)
        cleared = next((x for x in sure if x.kind is Kind.ZERO and x.owner.overlaps(clip.owner)), None)
        coming = [x for x in later if _may_use(x, clip)]
        if coming:
            cycle = backward and backward.is_plain and accumulation.period(run, backward, coming[0])
            if cycle and backward and _is_of_partial_sum(line, clip, backward, coming[0]):
                yield Lapse(clip, backward, coming[0], period=cycle.site)
        elif used and backward:
            if not any(x.kind is Kind.CLIP and x.order < used.order and x.owner.overlaps(clip.owner) for x in between):
                yield Lapse(clip, backward, used, used if used.order < clip.order else None)
        elif step := next((x for x in line.after(clip) if _may_use(x, clip)), None):
            if line.training_round(clip):
                is_first = not any(x.kind is Kind.BACKWARD for x in line.before(clip))
            else:
                is_first = clip.frame is step.frame and not any(x.kind in SOURCES for x in line.before(clip))
            if cleared or is_first or any(x.kind is Kind.ZERO and x.owner is step.owner for x in sure):
                yield Lapse(clip, backward, step, cleared or next((x for x in sure if x.kind is Kind.ZERO), None))


def _may_be_used_unseen(line: Timeline, clip: Action, later: list[Action]) -> bool:
    for action in later:
        if action.kind is Kind.ZERO and action.owner.overlaps(clip.owner) and line.is_sure(action, clip):
            break
        if action.kind in (Kind.UNSEEN, Kind.EDIT):
            return True
    return False


def _may_use(action: Action, clip: Action) -> bool:
    """An unknown object that is stepped beside a known optimizer, and never cleared, is a scheduler."""
    return is_optimizer_step(action) and action.owner.may_overlap(clip.owner)


def _is_of_partial_sum(line: Timeline, clip: Action, backward: Action, step: Action) -> bool:
    """Whether every micro-batch is followed by the clip, and the gradients do add up."""
    if accumulation.period(line.run, backward, clip) or clip.order < backward.order:
        return False
    actions = line.during(line.training_round(clip), clip)
    is_reset = any(x.kind in (Kind.ZERO, Kind.STEP) and line.is_sure(x, backward) for x in actions)
    return not is_reset and accumulation.period(line.run, clip, step) is not None


def scaled_clips(run: Run) -> Iterator[Lapse]:
    """Clips of gradients that a scaler has multiplied, and has yet to divide."""
    line = timeline(run)
    for clip in line.each(Kind.CLIP):
        step = next((x for x in line.until_backward(clip) if x.scaler and _may_use(x, clip)), None)
        if not (clip.is_plain and step and step.scaler and step.order > clip.order) or step.scaler.is_disabled:
            continue
        earlier = _since_step(line, clip)
        backward = next((x for x in earlier if x.kind is Kind.BACKWARD and x.scaler is step.scaler), None)
        if backward and backward.order > clip.order:
            continue
        if not backward and not _is_scaled_by_caller(line, step, earlier):
            continue
        if backward and _is_for_unscaled_path(line, clip, backward):
            continue
        between = [x for x in line.before(clip) if (backward.order if backward else 0) < x.order < clip.order]
        if any(_may_unscale(x, clip) for x in between):
            continue
        is_partly_unseen = not backward or any(x.kind in (Kind.UNSEEN, Kind.EDIT) for x in between)
        if is_partly_unseen and (step.scaler.is_lent or any(map(run.project.mentioning, training.UNSCALING_WORDS))):
            continue
        place = surroundings.place(run, clip.site)
        if "get_scale" not in place.source(place.local[0]):  # else the limit may be scaled to match
            yield Lapse(clip, backward, step)


def _since_step(line: Timeline, clip: Action) -> list[Action]:
    return list(takewhile(lambda x: not _may_use(x, clip), line.before(clip)))


def _is_scaled_by_caller(line: Timeline, step: Action, earlier: list[Action]) -> bool:
    is_updated = any(x.kind is Kind.UPDATE and x.scaler is step.scaler for x in line.after(step))
    return is_updated and not any(x.kind is Kind.BACKWARD for x in earlier)


def _is_for_unscaled_path(line: Timeline, clip: Action, backward: Action) -> bool:
    """Whether only some paths scale, and a branch beside the clip's unscales: the two tests are taken to agree."""
    actions = line.during(line.training_round(clip), clip)
    is_beside = any(x.kind is Kind.UNSCALE and line.are_exclusive(x, clip) for x in actions)
    return is_beside and not line.is_sure(backward, clip)


def _may_unscale(action: Action, clip: Action) -> bool:
    is_unscaling = action.kind is Kind.UNSCALE or (action.kind is Kind.STEP and action.scaler is not None)
    return is_unscaling and action.owner.may_overlap(clip.owner)
