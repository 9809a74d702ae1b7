"""Debugging switches that stay on while a program trains."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

from torchlint.evidence.order import happens_whenever
from torchlint.evidence.reportable import is_reportable
from torchlint.flow.events import Backward, EnvWrite, Event, Step
from torchlint.flow.record import Run
from torchlint.flow.topics.tuning import AnomalySwitch, GpuBackward

E = TypeVar("E", bound=Event)


def lasting_debug_modes(run: Run) -> Iterator[tuple[AnomalySwitch | EnvWrite, Event]]:
    """The debugging switches that no option controls, each with a step of training that it slows."""
    anomaly = run.events(AnomalySwitch)
    blocking = [x for x in run.events(EnvWrite) if x.variable == "CUDA_LAUNCH_BLOCKING" and not x.cuda_start]
    if not (anomaly or blocking) or not run.events(Step):
        return
    steps: list[Event] = [x for x in run.events(Backward) if x.rounds]
    for switch in anomaly:
        if switch.is_on and (step := _slowed(run, switch, anomaly, steps)):
            yield switch, step
    blocked: list[Event] = [x for x in run.events(GpuBackward) if x.launches_block]
    for write in blocking:
        if step := _slowed(run, write, blocking, blocked):
            yield write, step


def _slowed(run: Run, switch: E, switches: list[E], steps: list[Event]) -> Event | None:
    block = switch.block if isinstance(switch, AnomalySwitch) else None
    later = (x.order for x in switches if x.order > switch.order and x.site != switch.site)
    until = None if block else next(later, None)
    for step in steps:
        is_covered = not block or any(
            site.path == block.path and block.start <= site.start < block.end for _, site in step.steps()
        )
        is_in_time = switch.order < step.order and (until is None or step.order < until)
        is_same_walk = switch.root in (None, step.root)
        if is_covered and is_in_time and is_same_walk and happens_whenever(switch, step) and is_reportable(run, step):
            return step
    return None
