"""What a Slurm job asks for."""

from __future__ import annotations

import re

from torchlint.findings import Site
from torchlint.knowledge.shell import VISIBLE_DEVICES
from torchlint.launch.model import HOLE, Count, Word
from torchlint.launch.options import Options, is_number, take_options
from torchlint.launch.state import State, Variable
from torchlint.launch.tree import ShellFile

_HEADER = re.compile(r"(?:[ \t]*(?:#.*)?\n)*")
_DIRECTIVE = re.compile(r"^#SBATCH[ \t]([^#\n]*)", re.MULTILINE)
_MOST_GPUS = 64
_GPU_OPTIONS = ("gres", "gpus_per_node", "gpus", "G", "gpus_per_task")


def directives(file: ShellFile) -> Options:
    """The `#SBATCH` lines that count: those before the first command."""
    header = _HEADER.match(file.text)
    found = Options()
    for line in _DIRECTIVE.finditer(file.text, 0, header.end() if header else 0):
        matches = re.compile(r"\S+").finditer(file.text, *line.span(1))
        given = [Word(re.sub("[\"']", "", match[0]), Site(file.path, *match.span())) for match in matches]
        found.update(take_options("slurm", given)[0])
    return found


def overridden(job: Options, step: Options) -> Options:
    """A job's options under those of `srun` or `sbatch`."""
    merged = Options(job)
    for group in (_GPU_OPTIONS, ("nodes", "N"), ("ntasks", "n", "ntasks_per_node")):
        for name in group if step.find(*group) else ():
            merged.pop(name, None)
    merged.update(step)
    merged.is_open = job.is_open or step.is_open
    return merged


def start_job(state: State, job: Options) -> None:
    """Slurm exports the variable, so that a later assignment needs no `export`."""
    if job:
        devices = visible_devices(job, is_task=False) or Word(HOLE, next(iter(job.values())).site)
        state.variables[VISIBLE_DEVICES] = Variable(((devices,),), devices.site, is_exported=True)
        if (count := _gpus(job, is_task=False)) is not None:
            state.variables["SLURM_GPUS_ON_NODE"] = Variable(((devices._replace(text=str(count)),),), devices.site)


def visible_devices(job: Options, is_task: bool) -> Word | None:
    word, count = job.find(*_GPU_OPTIONS), _gpus(job, is_task)
    return word and word._replace(text=HOLE if count is None else ",".join(map(str, range(count))))


def _gpus(job: Options, is_task: bool) -> int | None:
    """How many GPUs the batch script sees, or one task of `srun`."""
    if job.is_open or job.find("exclusive", "gpu_bind"):
        return None
    if each := job.get("gpus_per_task"):
        tasks = Count(1, each.site) if is_task else tasks_per_node(job)
        count = _last_number(each.text)
        return count * tasks.number if count and tasks else None
    if resources := job.get("gres"):
        asked = [item for item in resources.text.split(",") if re.match(r"(?:gres[:/])?gpu(?::|$)", item)]
        if len(asked) != 1 or HOLE in resources.text:
            return None
        return 1 if asked[0] == "gpu" else _last_number(asked[0])
    total = job.get("gpus_per_node") or (job.find("gpus", "G") if _has_one_node(job) else None)
    return _last_number(total.text) if total and "," not in total.text else None


def tasks_per_node(job: Options) -> Count | None:
    return job.count("ntasks_per_node") or (job.count("ntasks", "n") if _has_one_node(job) else None)


def _has_one_node(job: Options) -> bool:
    nodes, tasks = job.find("nodes", "N"), job.find("ntasks", "n")
    return nodes.text == "1" if nodes else tasks is None or tasks.text == "1"


def _last_number(text: str) -> int | None:
    number = text.rpartition(":")[2]
    return int(number) if is_number(number) and 0 < int(number) <= _MOST_GPUS else None
