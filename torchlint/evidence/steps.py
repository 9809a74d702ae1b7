"""What a program does in every step of training."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

from torchlint.evidence.order import happens_whenever
from torchlint.evidence.reportable import is_reportable
from torchlint.flow.context import Loop
from torchlint.flow.events import Backward, Event, Step
from torchlint.flow.record import Run
from torchlint.flow.topics.tuning import GpuBackward, Lever, Tuning

E = TypeVar("E", bound=Event)


def in_every_step(run: Run, kind: type[E]) -> Iterator[tuple[E, Backward]]:
    """The events that happen as often as a loop's backward pass, whatever the options; each with that pass."""
    loops = run.remember(_step_loops) if run.events(kind) else {}
    for event in run.events(kind):
        backward = next((loops[x.loop] for x in reversed(event.rounds) if x.loop in loops), None)
        if backward and happens_whenever(event, backward) and is_reportable(run, event):
            yield event, backward


def _step_loops(run: Run) -> dict[Loop, Backward]:
    loops: dict[Loop, Backward] = {}
    stepping = {round_.loop for step in run.events(Step) for round_ in step.rounds}
    for backward in run.events(Backward):
        repeated = [round_.loop for round_ in backward.rounds if round_.item is None]
        if not stepping.isdisjoint(repeated):
            loops.setdefault(repeated[-1], backward)
    return loops


def untuned_training(run: Run, lever: Lever) -> GpuBackward | None:
    """Where a script trains on a GPU, if the program never makes this choice."""
    if not run.events(Step) or any(lever in tuning.levers for tuning in run.events(Tuning)):
        return None
    return next((backward for backward in run.events(GpuBackward) if not backward.root), None)
