"""Reads one script from its start, with the scripts that it sources or runs, and finds the files that it names."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from torchlint.findings import Site
from torchlint.knowledge.shell import CUDA_VARIABLES, VISIBLE_DEVICES
from torchlint.launch import slurm, tree
from torchlint.launch.model import HOLE, Launch, Script, Unexported, Word
from torchlint.launch.options import Options
from torchlint.launch.shell import Shell
from torchlint.launch.state import ARGUMENTS, START, State, Variable, as_items
from torchlint.program.project import Project
from torchlint.source.paths import SHELL_SUFFIXES, ancestors, is_inside

MOST_STEPS = 20_000
_MENTION = re.compile(r"(?<![\w./-])([\w./-]+\.py)\b|\s-m\s+([\w.]+)")


class _TooLongError(Exception):
    pass


def read_script(project: Project, path: str) -> Script:
    reading = Reading(project, path)
    try:
        if file := reading.open(path):
            reading.run_script(file, None, {}, START, None)
    except (_TooLongError, RecursionError):
        for opened in sorted(reading.script.files):
            reading.suspect_file(opened)
    script = reading.script
    script.launches = list(dict.fromkeys(script.launches))
    script.unexported = [each for each in dict.fromkeys(script.unexported) if each.site not in reading.handed_on]
    return script


class Reading:
    def __init__(self, project: Project, path: str) -> None:
        self.script = Script()
        self.steps = 0
        self.job = Options()
        """The Slurm job that the running script is in."""
        self.handed_on: set[Site] = set()
        """The assignments whose values the script itself has a use for."""
        self._project = project
        self._running: list[object] = []
        above = [folder for folder in ancestors(os.path.dirname(path)) if is_inside(folder, project.root)]
        self._starts = list(dict.fromkeys([*above, project.root]))

    def spend(self) -> None:
        self.steps += 1
        if self.steps > MOST_STEPS:
            raise _TooLongError

    @contextmanager
    def entering(self, code: object) -> Iterator[bool]:
        """Gives False for a recursive call."""
        self._running.append(code)
        yield code not in self._running[:-1]
        self._running.pop()

    def mark(self) -> Callable[[], None]:
        """Gives a function that takes back what is recorded from now on."""
        launches, unexported = len(self.script.launches), len(self.script.unexported)

        def take_back() -> None:
            del self.script.launches[launches:], self.script.unexported[unexported:]

        return take_back

    def add(self, launch: Launch, state: State) -> None:
        self.script.launches.append(launch)
        for name in sorted(CUDA_VARIABLES.intersection(state.variables)):
            variable = state.variables[name]
            if variable.is_exported is False and variable.items != () and launch.variable(name) is None:
                self.script.unexported.append(Unexported(name, variable.site, launch.site, variable.is_statement))

    def suspect(self, text: str, site: Site) -> None:
        """Text that we cannot follow may start the programs that it names, with anything."""
        anything = Word(HOLE, site)
        for file, module in _MENTION.findall(text):
            tail = file or module.replace(".", "/") + ".py"
            tail = os.sep + os.path.normpath(tail.rpartition("./")[2].lstrip("/"))
            for program in self._project.named(os.path.basename(tail)):
                inside = program[len(self._project.root) :]
                if inside.endswith(tail) or tail.endswith(inside):
                    self.script.launches.append(Launch(site, program, (anything,), ((VISIBLE_DEVICES, anything),)))

    def suspect_file(self, path: str) -> None:
        self.suspect(re.sub(r"(?m)^[ \t]*#.*", "", self._project.text(path)), Site(path, 0, 0))

    def open(self, path: str) -> tree.ShellFile | None:
        self.script.files.add(path)
        file = tree.parse(path, self._project.text(path))
        if file is None:
            self.suspect_file(path)
        return file

    def open_script(self, folder: str, name: str) -> tree.ShellFile | None:
        found = self._find(folder, [name]) if name.endswith(SHELL_SUFFIXES) else []
        return self.open(found[0]) if found else None

    def run_script(
        self,
        file: tree.ShellFile,
        arguments: Sequence[Word] | None,
        environment: Mapping[str, Word],
        folder: str,
        submitted: Options | None,
    ) -> None:
        """Run it in a shell of its own. `submitted` holds the options of `sbatch`."""
        state = State({name: Variable(((word,),), word.site, True) for name, word in environment.items()}, folder)
        if arguments is not None:
            state.assign(ARGUMENTS, as_items(arguments), Site(file.path, 0, 0))
        outer = self.job
        if arguments is None or submitted is not None:
            self.job = slurm.overridden(slurm.directives(file), submitted or Options())
            slurm.start_job(state, self.job)
            if elsewhere := self.job.find("chdir", "D"):
                state.folder = os.path.join(folder, elsewhere.text)
        with self.entering(file.path) as is_new:
            if is_new:
                Shell(self, file, state).run_file()
        self.job = outer

    def find_program(self, folder: str, name: str, is_module: bool, search_path: Word | None) -> list[str]:
        """The likeliest first."""
        if not is_module:
            return self._find(folder, [name if name.endswith(".py") else f"{name}/__main__.py"])
        bases = [".", *(search_path.text.split(":") if search_path else ()), "src"]
        stems = [os.path.join(base, *name.split(".")) for base in bases]
        return self._find(folder, [f"{stem}{end}" for stem in stems for end in ("/__main__.py", ".py")])

    def _find(self, folder: str, names: Sequence[str]) -> list[str]:
        """A script is started from its own folder or from one above it."""
        paths = [path for name in names if HOLE not in (path := os.path.join(folder, name))]
        # We spell `$0` in full, which is what `$(pwd)/$0` is meant to do.
        paths = [path.replace(f"{START}/{self._project.root}", self._project.root) for path in paths]
        candidates = (os.path.normpath(path.replace(START, start, 1)) for start in self._starts for path in paths)
        return [path for path in dict.fromkeys(candidates) if self._project.has(path)]
