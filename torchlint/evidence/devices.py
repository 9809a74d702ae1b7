"""GPUs that are not there or are shared by all ranks, and tensors on two devices that meet."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from torchlint.evidence.order import precedes
from torchlint.evidence.reportable import reportable
from torchlint.findings import Note
from torchlint.flow.events import EnvWrite
from torchlint.flow.record import Run
from torchlint.flow.topics.collectives import CurrentDeviceUse, DeviceChoice, Framework, Join, Replication
from torchlint.flow.topics.device_indices import MissingGpu
from torchlint.flow.topics.gpu_outputs import ArrayFromGpu
from torchlint.flow.topics.placement import Mismatch

_SETS_DEFAULT_DEVICE = re.compile(r"set_default_(?:tensor_type|device)|with torch\.device\(")


def missing_gpus(run: Run) -> Iterator[MissingGpu]:
    """The first use of a GPU that each list of visible ones lacks."""
    reported = set()
    for use in run.events(MissingGpu):
        is_assumed = bool(use.visible.origin or use.chosen_by)
        if any(guard.implies_several for guard in use.guards) or (is_assumed and not use.is_by_default):
            continue
        if use.visible.site not in reported and run.stands(use):
            reported.add(use.visible.site)
            yield use


def index_origin(run: Run, use: MissingGpu) -> list[Note]:
    """A launch's arguments are bound as plain constants, so the one that names the GPU is looked for among them."""
    if use.chosen_by and use.chosen_by.site:
        return [use.chosen_by.site.note(f"the index comes from `{use.chosen_by.option}`")]
    words = run.launches[0].arguments if run.launches else ()
    for flag, value in zip(words, (*words[1:], None), strict=False):
        given = flag.text if "=" in flag.text or value is None else f"{flag.text} {value.text}"
        if re.match(rf"-[\w-]*(?:gpu|dev|cuda)[\w-]*[ =](?:cuda:|[\d,]*,)?{use.index}\b", given, re.IGNORECASE):
            return [flag.site.note(f"the launch passes `{given}`")]
    return []


def device_mismatches(run: Run) -> Iterator[Mismatch | ArrayFromGpu]:
    found: list[Mismatch | ArrayFromGpu] = [*reportable(run, Mismatch), *reportable(run, ArrayFromGpu)]
    if not found or run.events(Framework) or any(_SETS_DEFAULT_DEVICE.search(run.project.text(x)) for x in run.files):
        return
    reported = set()
    for mismatch in found:
        # The other arm of a test may be the one for a machine without a GPU.
        is_on_gpu_path = all(
            guard.is_default or (guard.is_default is None and guard.outcome) for guard in mismatch.guards
        )
        if is_on_gpu_path and mismatch.made_at not in reported:
            reported.add(mismatch.made_at)
            yield mismatch


class SharedGpu(NamedTuple):
    join: Join
    replication: Replication
    use: CurrentDeviceUse


def shared_gpus(run: Run) -> Iterator[SharedGpu]:
    if any((run.events(DeviceChoice), run.events(Framework))):
        return
    if any(x.variable == "CUDA_VISIBLE_DEVICES" and x.device_count is None for x in run.events(EnvWrite)):
        return  # each rank may see a GPU of its own
    for join in run.events(Join):
        replications = (x for x in run.events(Replication) if x.own_gpu and precedes(join, x))
        uses = (x for x in run.events(CurrentDeviceUse) if precedes(join, x))
        if join.may_use_nccl and run.stands(join) and (model := next(replications, None)) and (use := next(uses, None)):
            yield SharedGpu(join, model, use)
