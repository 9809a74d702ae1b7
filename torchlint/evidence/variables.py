"""Environment variables that are set after they have been read."""

from __future__ import annotations

from collections.abc import Iterator

from torchlint.flow.events import CudaUse, EnvWrite, ProcessLaunch
from torchlint.flow.record import Run
from torchlint.flow.topics.late_variables import LateWrite, ThreadCount
from torchlint.knowledge.devices import THREAD_VARIABLES
from torchlint.knowledge.pytorch import DRIVER_VARIABLES


def late_driver_variables(run: Run) -> Iterator[tuple[EnvWrite, CudaUse]]:
    """Each with the call that has started the driver."""
    for write in run.events(EnvWrite):
        start = write.cuda_start
        if start is None or write.variable not in DRIVER_VARIABLES or write.repeats or write.excludes(start):
            continue
        if run.stands(write) and not _is_only_for_child(run, write):
            yield write, start


def _is_only_for_child(run: Run, write: EnvWrite) -> bool:
    launches = [launch for launch in run.events(ProcessLaunch) if launch.root == write.root]
    uses = [use for use in run.events(CudaUse) if use.root == write.root and not use.is_query]
    return any(launch.order > write.order for launch in launches) and all(use.order < write.order for use in uses)


def late_library_variables(run: Run) -> Iterator[LateWrite]:
    for late in run.events(LateWrite):
        may_be_for_child = any(launch.order > late.order for launch in run.events(ProcessLaunch))
        is_made_up_for = late.write.variable in THREAD_VARIABLES and run.events(ThreadCount)
        is_read_elsewhere = late.reading and late.excludes(late.reading)
        if not (late.is_honoured or late.root or may_be_for_child or is_made_up_for or is_read_elsewhere):
            yield late
