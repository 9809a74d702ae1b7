"""Decides when the peak has settled, and so when the run may end."""

from __future__ import annotations

import time
from collections.abc import Hashable
from typing import Any, NamedTuple, NoReturn

from .ledger import LEDGER
from .loops import iterations_left
from .outcome import FACTS, finish
from .places import user_place

STEPS, BATCHES = 2, 3
STEPS_WITHOUT_THE_OTHERS = 12  # a GAN's critic may take ten steps for each of its generator's
NEGLIGIBLE_GROWTH = 8192
NEW_PEAK = 1.05
MARKS_FOR_A_TREND = 5


class Effort(NamedTuple):
    """Work is counted in operators, which is repeatable, and bounded by processor time."""

    operations: int
    seconds: float

    @staticmethod
    def so_far() -> Effort:
        return Effort(LEDGER.operations, time.process_time())

    def plus_work_since(self, start: Effort, times: int) -> Effort:
        now = Effort.so_far()
        return Effort(
            self.operations + times * (now.operations - start.operations),
            self.seconds + times * (now.seconds - start.seconds),
        )

    def is_spent_since(self, start: Effort) -> bool:
        now = Effort.so_far()
        return now.operations - start.operations > self.operations or now.seconds - start.seconds > self.seconds


LOOKING_AHEAD = Effort(8_000, 3)  # for a validation loop or a second stage
EVALUATING = Effort(25_000, 6)
LOOKING_FOR_TRAINING = Effort(60_000, 12)
FOLLOWING_GROWTH = Effort(30_000, 6)
WHOLE_LOADER = Effort(10_000, 1.5)
QUIET_ALLOCATIONS = 50_000


class Mark(NamedTuple):
    live: int
    clock: int
    operations: int


class Loop:
    """The ends of the iterations of one loop: an optimizer's steps, or the calls of a model from one line."""

    def __init__(self, needed: int) -> None:
        self.needed, self.start = needed, Effort.so_far()
        self.marks: list[Mark] = []
        self.countdown: list[int | None] = []  # the iterations left in the script's loop, at each mark of this growth

    @property
    def is_growing(self) -> bool:
        recent = [mark.live for mark in self.marks[-3:]]
        return len(recent) > 1 and all(b - a > NEGLIGIBLE_GROWTH for a, b in zip(recent, recent[1:]))

    @property
    def is_steady(self) -> bool:
        return len(self.marks) >= self.needed and not self.is_growing


class Progress:
    def __init__(self) -> None:
        self.optimizers: dict[int, Loop] = {}
        self.inference: dict[Hashable, Loop] = {}
        self.manual_training = Loop(BATCHES)
        self.latest: Loop | None = None
        self.backward_passes = self.settled_peak = 0
        self.settled_at: Effort | None = None
        self.may_train_later = self.is_evaluating = False
        self.batches_left: int | None = None
        self.reason = ""

    def optimizer_made(self, identity: int) -> None:
        self.optimizers[identity] = Loop(STEPS)
        self._settle("")

    def optimizer_stepped(self, identity: int) -> None:
        FACTS["steps"] += 1
        self._mark(self.optimizers.setdefault(identity, Loop(STEPS)))

    def backward_ended(self) -> None:
        self.backward_passes += 1
        self.inference.clear()
        if not self.optimizers:
            self._mark(self.manual_training)

    def model_returned(self, site: Hashable) -> None:
        self._mark(self.inference.setdefault(site, Loop(BATCHES)))

    @property
    def has_trained(self) -> bool:
        loops = list(self.optimizers.values())
        if not loops:
            return self.manual_training.is_steady
        has_waited_enough = any(loop.is_steady and len(loop.marks) >= STEPS_WITHOUT_THE_OTHERS for loop in loops)
        return has_waited_enough or all(loop.is_steady for loop in loops)

    @property
    def awaits_training(self) -> bool:
        return self.may_train_later and not self.backward_passes

    def can_repeat(self, start: Effort) -> bool:
        """Whether looking ahead would outlast the work since `start`, done twice more."""
        return not (self.settled_at and LOOKING_AHEAD.is_spent_since(self.settled_at.plus_work_since(start, -2)))

    def allow_repeating(self, start: Effort, times: int) -> None:
        """Look ahead anew, from when the work since `start` will have been done that many times more."""
        self.settled_at = Effort.so_far().plus_work_since(start, times)

    def may_end_loader(self, served: int, start: Effort, backward_passes_before: int) -> bool:
        """Whether the rest of a DataLoader's batches would show nothing new."""
        if served < STEPS or any(loop.is_growing for loop in self.inference.values()):
            return False
        if self.backward_passes > backward_passes_before:
            return self.has_trained
        is_steady = any(
            loop.is_steady and loop.marks[-1].operations > start.operations for loop in self.inference.values()
        )
        return served >= BATCHES and is_steady and (self.has_trained or WHOLE_LOADER.is_spent_since(start))

    def check(self) -> None:
        if self.latest is None and LEDGER.clock - LEDGER.peak_time > QUIET_ALLOCATIONS and not self.optimizers:
            self._settle("a long stretch without a new peak")
        if self.settled_at is None or (self.latest and self.latest.is_growing):
            return
        if LEDGER.peak > self.settled_peak * NEW_PEAK:
            self.settled_at, self.settled_peak = max(self.settled_at, Effort.so_far()), LEDGER.peak
        effort = LOOKING_FOR_TRAINING if self.awaits_training else EVALUATING if self.is_evaluating else LOOKING_AHEAD
        if effort.is_spent_since(self.settled_at):
            self.stop()

    def stop(self, **ending: Any) -> NoReturn:
        finish(stopped_at=user_place(), awaited_training=self.awaits_training, **ending)

    def _mark(self, loop: Loop) -> None:
        self.latest = loop
        loop.marks.append(Mark(LEDGER.live, LEDGER.clock, LEDGER.operations))
        if loop.is_growing:
            self._follow_growth(loop)
        else:
            loop.countdown.clear()
        if self.has_trained:
            self._settle("two optimizer steps" if self.optimizers else "a few backward passes")
        elif self.optimizers or self.backward_passes:
            self._settle("")
        elif loop.is_steady:
            self._settle("a few batches of inference")

    def _settle(self, reason: str) -> None:
        if reason != self.reason:
            self.reason, self.settled_at = reason, Effort.so_far() if reason else None
            FACTS.update(settled=bool(reason), settled_after=reason)

    def _follow_growth(self, loop: Loop) -> None:
        """Run a growing loop to its end if that is cheap. If not, say how it grows and how long it has to go."""
        if self.optimizers and not self.has_trained and loop in self.inference.values():
            return  # training is still to come
        loop.countdown.append(iterations_left(self.batches_left))
        if len(loop.marks) > MARKS_FOR_A_TREND and FOLLOWING_GROWTH.is_spent_since(loop.start):
            clocks = [mark.clock for mark in loop.marks[-MARKS_FOR_A_TREND:]]
            self.stop(growth={"clocks": clocks, "countdown": loop.countdown})


PROGRESS = Progress()
