"""Which measured intervals end while the work that they are about is still queued."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from torchlint.evidence.reportable import is_reportable
from torchlint.findings import Site
from torchlint.flow.context import Frame
from torchlint.flow.events import Interval, Work, WorkKind
from torchlint.flow.record import Run
from torchlint.flow.topics.awaited_passes import AwaitedPass
from torchlint.flow.values import HAS_GPU


class Mismeasurement(Struct):
    interval: Interval
    work: Work
    frame: Frame
    """The innermost function that both queues the work and stops the clock."""
    site: Site
    """Where that function stops the clock: a clock read, or a call of a timer."""


def mismeasurements(run: Run) -> Iterator[Mismeasurement]:
    deadlines = {interval.site for interval in run.events(Interval) if interval.is_deadline}
    steady = _steady_sites(run)
    # A call that may run any of several models is spared if one of them waits.
    awaited = {(x.site, x.frame) for x in run.events(AwaitedPass)}
    for interval in run.events(Interval):
        opening, closing = interval.opening, interval.closing
        pending = [work for work in closing.queue if work.order > opening.order and _is_measured(work, interval)]
        pending = [work for work in pending if (work.site, work.frame) not in awaited]
        if not pending or interval.site in deadlines or _place(interval) in steady:
            continue
        if is_reportable(run, interval):
            work = min(reversed(pending), key=lambda work: work.kind is WorkKind.LIGHT)
            yield Mismeasurement(interval, work, *closing.shared_steps(work)[-1])


def _place(interval: Interval) -> tuple[Site, ...]:
    return tuple(site for read in (interval.opening, interval.closing) for _, site in read.steps())


def _steady_sites(run: Run) -> set[tuple[Site, ...]]:
    """The step timers that add up to the truth.

    Each round waits for its own forward pass and for the last round's backward pass, and only while it is timed.
    """
    steady = set()
    previous: dict[tuple[Site, ...], Interval] = {}
    for interval in run.events(Interval):
        place, opening = _place(interval), interval.opening
        last = previous.get(place)
        is_unbroken = last and opening.rounds and opening.last_sure_wait < last.closing.order < opening.order
        leaves_forward = any(work.kind is WorkKind.FORWARD for work in interval.closing.queue)
        if is_unbroken and interval.closing.last_finished_work > opening.order and not leaves_forward:
            steady.add(place)
        previous[place] = interval
    return steady


def _is_measured(work: Work, interval: Interval) -> bool:
    """Whether the interval is about this work, and would be badly wrong without it."""
    opening, closing = interval.opening, interval.closing
    if work.excludes(closing) or work.excludes(opening):
        return False
    if any(guard.origin is HAS_GPU and guard.is_default is False for guard in closing.guards):
        return False  # the timer for a machine without a GPU
    spanned = [round_.loop for round_ in work.rounds if round_ not in opening.rounds or round_ not in closing.rounds]
    if any(loop.waits or (loop.may_block and loop.frame.depth <= work.frame.depth) for loop in spanned):
        return False  # a progress timer: what one round leaves queued, the next waits for
    if opening.order < work.last_paced_loop:
        return False  # the tail of a long run
    has_waited = closing.last_wait > opening.order
    if work.kind is WorkKind.LIGHT:
        return not has_waited and work.device.is_certain and work.frame is closing.frame and not opening.queue
    return True
