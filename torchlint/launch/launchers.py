"""Peels wrappers and launchers off a command, down to the Python program or the shell script that it starts."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from torchlint.findings import Site
from torchlint.knowledge import shell as known
from torchlint.launch import slurm, words
from torchlint.launch.model import HOLE, Count, Launch, Word
from torchlint.launch.options import Options, is_number, take_options
from torchlint.source.paths import SHELL_SUFFIXES

if TYPE_CHECKING:
    from torchlint.launch.shell import Shell

_PYTHON = re.compile(r"python[\d.]*(?:\.exe)?")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_STARTERS = {"accelerate", "deepspeed", "env", "sbatch", "srun", "torchrun", *known.SHELLS}


def start(shell: Shell, command: Sequence[Word], site: Site) -> None:
    state = shell.state
    _Process(shell, site, state.environment(), state.folder, shell.reading.job).run(command)


def is_starter(word: Word) -> bool:
    name = os.path.basename(word.text)
    return name in _STARTERS or bool(_PYTHON.fullmatch(name)) or name.endswith((".py", *SHELL_SUFFIXES))


def plain_command(given: Sequence[Word]) -> list[Word] | None:
    """The words of a command that is given as text, unless it needs a shell to be understood."""
    if any(re.search(r"""[;|&<>()'"$`\\#\n{]""", word.text) for word in given):
        return None
    return [part for word in given for part in words.split((word,), word.site)]


class _Process(Struct):
    shell: Shell
    site: Site
    environment: dict[str, Word]
    folder: str
    job: Options
    launcher: str = ""
    processes: Count | None = None
    rank_flag: Site | None = None

    def run(self, command: Sequence[Word]) -> None:
        if not command:
            return
        first, *rest = command
        name = os.path.basename(first.text)
        if _PYTHON.fullmatch(name):
            self._python(rest)
        elif name.endswith(".py"):
            self._program(command, is_module=False)
        elif name in ("torchrun", "deepspeed"):
            self._launcher(name, first, rest)
        elif name == "accelerate" and rest and rest[0].text == "launch":
            self._launcher("accelerate launch", first, rest[1:])
        elif name in ("srun", "sbatch"):
            self._slurm(name, rest)
        elif name == "env":
            self._env(rest)
        elif name in known.SHELLS or name.endswith(SHELL_SUFFIXES):
            self._script(rest if name in known.SHELLS else command)
        elif name in known.PREFIXES or name in known.ISOLATING_PREFIXES:
            if name in known.ISOLATING_PREFIXES:
                self._lose_environment()
            is_start = [is_starter(word) or (name == "time" and "=" in word.text.lstrip("-")) for word in rest]
            if any(is_start):
                self._env(rest[is_start.index(True) :])
        else:
            self._suspect(command)

    def _suspect(self, command: Sequence[Word]) -> None:
        """A command that we do not know may start what it names, in any way."""
        self.shell.reading.suspect(" ".join(word.text for word in command), self.site)

    def _lose_environment(self) -> None:
        self.environment = {name: word._replace(text=HOLE) for name, word in self.environment.items()}

    def _env(self, given: Sequence[Word]) -> None:
        options, rest = take_options("env", given)
        if options or options.is_open:
            self._lose_environment()
        while rest and _ASSIGNMENT.match(rest[0].text):
            word = rest.pop(0)
            name, _, value = word.text.partition("=")
            self.environment[name] = word._replace(text=value)
        (self._suspect if options.find("C", "chdir", "S") else self.run)(rest)

    def _python(self, given: Sequence[Word]) -> None:
        rest = list(given)
        while rest and rest[0].text.startswith("-"):
            word = rest.pop(0)
            if module := re.fullmatch(r"-[bBdEIOqsSuv]*m(.*)", word.text):
                rest = [word._replace(text=module[1]), *rest] if module[1] else rest
                if rest and rest[0].text in known.LAUNCHER_MODULES:
                    self._launcher(known.LAUNCHER_MODULES[rest[0].text], rest[0], rest[1:])
                elif rest and rest[0].text not in known.TOOL_MODULES:
                    self._program(rest, is_module=True)
                return
            if word.text in ("-W", "-X"):
                del rest[:1]
            elif not re.fullmatch(r"-[bBdEiIOPqsSuv]+|-[WX].+", word.text):
                return
        self._program(rest, is_module=False)

    def _slurm(self, name: str, given: Sequence[Word]) -> None:
        step, rest = take_options("slurm", given)
        if name == "sbatch":
            self._suspect([step["wrap"]] if "wrap" in step else [])
            self._script(rest, step)
            return
        job = slurm.overridden(self.job, step)
        if step.find("export") and not step["export"].text.upper().startswith("ALL"):
            self._lose_environment()
        # A step gets its GPUs from Slurm, which may or may not keep a list that the script has made.
        inherited, devices = self.environment.get(known.VISIBLE_DEVICES), slurm.visible_devices(job, is_task=True)
        granted = slurm.visible_devices(self.job, is_task=False)
        if devices or step.is_open:
            is_own = inherited is not None and not (granted and inherited.site == granted.site)
            self.environment[known.VISIBLE_DEVICES] = devices if devices and not is_own else Word(HOLE, self.site)
        if folder := step.find("chdir", "D"):
            self.folder = os.path.join(self.folder, folder.text)
        self.launcher, self.processes = name, None if "gpus_per_task" in job else slurm.tasks_per_node(job)
        self.run(rest)

    def _script(self, given: Sequence[Word], submitted: Options | None = None) -> None:
        rest = list(given)
        while rest and rest[0].text.startswith("-"):
            flag = rest.pop(0).text
            if re.fullmatch(r"-\w*c", flag):
                command = plain_command(rest[:1])
                (self._env if command else self._suspect)(command or rest)
                return
            del rest[: int(flag.endswith("o"))]
        if rest and (file := self.shell.reading.open_script(self.folder, rest[0].text)):
            self.shell.reading.run_script(file, rest[1:], self.environment, self.folder, submitted)

    def _launcher(self, name: str, word: Word, given: Sequence[Word]) -> None:
        family = "torchrun" if name.startswith("torch") else name.split()[0]
        options, rest = take_options(family, given)
        self.launcher = name
        if family == "torchrun":
            self.processes = options.count(*(x for x in options if len(x) > 1 and "nproc_per_node".startswith(x)))
            passes_rank = name != "torchrun" and "use_env" not in options
        elif family == "accelerate":
            self._accelerate(options)
            passes_rank = False
        else:
            self._deepspeed(options)
            passes_rank = "no_local_rank" not in options
        self.rank_flag = word.site if passes_rank and not options.is_open else None
        if options.is_open:
            self.processes = None
        if "no_python" in options:
            self.run(rest)
        else:
            self._program(rest, is_module=options.find("m", "module") is not None)

    def _accelerate(self, options: Options) -> None:
        devices, machines = options.get("gpu_ids"), options.count("num_machines")
        if devices and devices.text != "all":
            self.environment[known.VISIBLE_DEVICES] = devices
        total = options.count("num_processes")
        # A configuration file may spread the processes over several machines.
        nodes = machines.number if machines else 0 if options.find("num_machines", "config_file") else 1
        is_on_gpus = not options.find("cpu", "tpu")
        self.processes = total._replace(number=total.number // nodes) if total and nodes and is_on_gpus else None

    def _deepspeed(self, options: Options) -> None:
        """It sets the variable itself, and ignores the one that it inherits if any of these options is given."""
        self.processes = None
        chosen = options.find(
            "include", "i", "num_gpus", "num_accelerators", "exclude", "e", "num_nodes", "hostfile", "H"
        )
        if chosen is None:
            if options.is_open:
                self._lose_environment()
            return
        devices = HOLE
        if listed := re.fullmatch(r"[\w.-]+:([\d,]+)", chosen.text if options.find("include", "i") else ""):
            devices = listed[1]
        elif options.find("num_gpus", "num_accelerators") and is_number(chosen.text):
            devices = ",".join(map(str, range(int(chosen.text))))
            if granted := slurm.visible_devices(self.job, is_task=False):
                self.processes = Count(int(chosen.text), chosen.site, chosen.is_default)
                if granted.known and granted.text.count(",") < devices.count(","):
                    chosen, devices = granted, granted.text
        self.environment[known.VISIBLE_DEVICES] = chosen._replace(text=devices)

    def _program(self, command: Sequence[Word], is_module: bool) -> None:
        if not command:
            return
        reading, (target, *arguments) = self.shell.reading, command
        files = reading.find_program(self.folder, target.text, is_module, self.environment.get("PYTHONPATH"))
        if not files:
            self._suspect([Word("python -m" if is_module else "python", self.site), *command])
        path, start, end = self.site
        is_inside = target.site.path == path and start < target.site.end < end
        site = Site(path, start, target.site.end) if is_inside else self.site
        if is_inside and self.shell.file.text[site.end] in "\"'":
            site = site._replace(end=site.end + 1)
        environment = tuple(self.environment.items())
        program = files[0] if files else None
        launch = Launch(site, program, tuple(arguments), environment, self.launcher, self.processes, self.rank_flag)
        reading.add(launch._replace(namesakes=tuple(files[1:])), self.shell.state)
