"""Which scripts launch which programs. A script is read only when its text says that it may matter."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from torchlint.findings import Site
from torchlint.launch.groups import Group, grouped
from torchlint.launch.model import Script
from torchlint.program.project import Project

_STARTS_SOMETHING = re.compile(r"python|\.py\b|torchrun|deepspeed|accelerate")
_COMPUTED_NAME = re.compile(r"\$[^\s/]{1,80}\.py\b|\s-m\s+[^\s$]{0,80}\$")
_SCRIPT_NAME = re.compile(r"[^\s/\"'=]*\.(?:sh|bash|slurm|sbatch)\b")
_TOO_LONG_FOR_A_PATH = 500
_ANY = "*"


class Launches:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._scripts: dict[str, Script] = {}
        self._mentions: dict[str, list[str]] | None = None
        self._starters: set[str] | None = None
        self._groups: dict[str, list[Group]] = {}

    def script(self, path: str) -> Script:
        if path not in self._scripts:
            from torchlint.launch.reading import read_script

            self._scripts[path] = read_script(self._project, path)
        return self._scripts[path]

    def groups(self, program: str) -> list[Group]:
        """The launches of a Python file."""
        if program not in self._groups and self._project.scripts:
            folder, name = os.path.split(program)
            stem = os.path.basename(folder) if name == "__main__.py" else name.removesuffix(".py")
            paths = self._with_callers([*self._mentioning(stem), *self._mentioning(_ANY)])
            launches = [
                launch
                for path in paths
                for launch in self.script(path).launches
                if launch.program == program and self.stands(path, launch.site)
            ]
            self._groups[program] = grouped(launches)
        return self._groups.get(program, [])

    def stands(self, path: str, launch: Site) -> bool:
        """False for a launch of a script read by itself, if another script leads there and so knows more."""
        callers = (self.script(x) for x in self._callers(path) if x not in self.script(path).files)
        return not any(path in caller.files and launch in caller.sites for caller in callers)

    def through(self, paths: Iterable[str]) -> list[str]:
        """The scripts that start something, and may read any of these on the way."""
        if self._starters is None:
            self._starters = set(self._with_callers(self._mentioning("")))
        return [path for path in self._with_callers(paths) if path in self._starters]

    def _with_callers(self, paths: Iterable[str]) -> list[str]:
        found = set(paths)
        pending = list(found)
        while pending:
            fresh = set(self._callers(pending.pop())) - found
            found |= fresh
            pending += fresh
        return sorted(found)

    def _callers(self, path: str) -> list[str]:
        return [*self._mentioning(os.path.basename(path)), *self._mentioning(f"{_ANY}.sh")]

    def _mentioning(self, name: str) -> list[str]:
        if self._mentions is None:
            self._mentions = {}
            for path in self._project.scripts:
                for mentioned in _mentioned(self._project.text(path)):
                    self._mentions.setdefault(mentioned, []).append(path)
        return self._mentions.get(name, [])


def _mentioned(text: str) -> set[str]:
    """The names of the scripts and modules that a text may start. The empty name is for any Python program."""
    names = {
        f"{_ANY}.sh" if "$" in name else name
        for word in text.split()
        if "." in word and len(word) < _TOO_LONG_FOR_A_PATH
        for name in _SCRIPT_NAME.findall(word)
    }
    if _STARTS_SOMETHING.search(text):
        names |= {"", *re.findall(r"[\w-]+", text), *re.findall(r"\s-u?m(\w+)", text)}
        names |= {_ANY} if _COMPUTED_NAME.search(text) else set()
    return names
