"""What a launch script is found to do."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from torchlint.findings import Site

HOLE = "\0"
"""Stands for text that we cannot resolve. No file that we read has this character."""
WIDEST_GAP = 2
"""Between pieces of text that count as written together, for quotes or a blank."""


class Word(NamedTuple):
    """An argument or a variable's value, after expansion."""

    text: str
    site: Site
    """Where its start is spelled out, which may be in an assignment far from the command."""
    is_default: bool = False
    """Whether whoever runs the script can change it, as in `${GPU:-0}`."""

    @property
    def known(self) -> str | None:
        return None if HOLE in self.text else self.text

    @property
    def is_anything(self) -> bool:
        """Whether it may be any number of words, such as `"$@"`."""
        return HOLE in self.text and not self.text.strip(HOLE)


class Count(NamedTuple):
    number: int
    site: Site
    is_default: bool = False


class Launch(NamedTuple):
    """A command that starts a Python program."""

    site: Site
    """The command, up to the program's name."""
    program: str | None
    """Its file, if that is in the project."""
    arguments: tuple[Word, ...]
    environment: tuple[tuple[str, Word], ...] = ()
    launcher: str = ""
    """What starts its processes, unless that is the shell."""
    processes: Count | None = None
    """On each node."""
    rank_flag: Site | None = None
    """The launcher, if it adds `--local_rank` to the arguments."""
    namesakes: tuple[str, ...] = ()
    """The files that the command means if the script is started from other folders."""

    @property
    def tells_nothing(self) -> bool:
        is_open = bool(self.arguments) and all(word.is_anything for word in self.arguments)
        return is_open and all(word.known is None for _, word in self.environment)

    def variable(self, name: str) -> Word | None:
        return dict(self.environment).get(name)


class Unexported(NamedTuple):
    """An assignment that the launch after it does not inherit."""

    variable: str
    site: Site
    launch: Site
    can_take_export: bool
    """Whether it is a statement of its own, so that `export` can go in front."""


class Script(Struct, dict=True):
    """What a shell file does when it is run by itself, with the files that it sources or runs."""

    files: set[str] = set()
    launches: list[Launch] = []
    unexported: list[Unexported] = []

    @cached_property
    def sites(self) -> set[Site]:
        return {launch.site for launch in self.launches}
