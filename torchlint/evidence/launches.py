"""What a script's launches come to, given the programs that they start."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from torchlint.flow.events import CudaUse, EnvWrite, RankSetup
from torchlint.flow.record import Run
from torchlint.knowledge.shell import VISIBLE_DEVICES
from torchlint.launch.groups import device_count
from torchlint.launch.model import Count, Launch, Unexported, Word

_SHARES_DEVICES = re.compile(
    r"% *(?:[\w.]*device_count\(|len\()|rank\w*(?:[\"'\])]*|\(\)) *%(?! *\d+ *==)", re.IGNORECASE
)


class Crowding(NamedTuple):
    launch: Launch
    processes: Count
    gpus: int
    devices: Word


def launches_in(run: Run) -> list[Launch]:
    """Those of a shell script's run. Any other run has none."""
    return run.others.launches.script(run.path).launches if run.is_shell else []


def unexported_variables(run: Run) -> list[Unexported]:
    index = run.others.launches
    return [x for x in index.script(run.path).unexported if index.stands(run.path, x.launch)] if run.is_shell else []


def crowded_launches(run: Run) -> Iterator[Crowding]:
    """The launches that start more processes on a node than it has visible GPUs."""
    for launch in launches_in(run):
        processes, gpus, devices = launch.processes, device_count(launch), launch.variable(VISIBLE_DEVICES)
        if processes and gpus and devices and processes.number > gpus and _wants_gpu_each(run, launch):
            yield Crowding(launch, processes, gpus, devices)


def _wants_gpu_each(run: Run, launch: Launch) -> bool:
    """Slurm's tasks are often independent jobs that share a card, while the other launchers start ranks."""
    is_task = launch.launcher == "srun"
    if launch.program is None:
        return not is_task
    program = run.others.run(launch.program)
    texts = [run.project.text(path) for path in program.files]
    given = {word.text.rpartition("=")[2] for word in launch.arguments}
    chooses_its_own = any(x.variable == VISIBLE_DEVICES and x.root is None for x in program.events(EnvWrite))
    if chooses_its_own or given & {"gloo", "cpu"}:
        return False
    if any(map(_SHARES_DEVICES.search, (line for text in texts for line in _about_devices(text)))):
        return False
    if any("gloo" in text for text in texts) and not any("nccl" in text for text in texts):
        return any(not use.is_query and use.device and use.device.varies for use in program.events(CudaUse))
    return not is_task or bool(program.events(RankSetup)) or any("SLURM_LOCALID" in text for text in texts)


def _about_devices(text: str) -> list[str]:
    return [line for line in text.split("\n") if "%" in line and re.search("device|cuda|gpu|rank", line, re.IGNORECASE)]
