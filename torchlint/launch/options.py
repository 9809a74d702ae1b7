"""The options that launchers such as torchrun and srun take for themselves."""

from __future__ import annotations

import re
from collections.abc import Sequence

from torchlint.findings import Site
from torchlint.knowledge.shell import SWITCHES
from torchlint.launch.model import HOLE, WIDEST_GAP, Count, Word


class Options(dict[str, Word]):
    """By name, without leading dashes and with `_` for `-`. Each value's site starts at its flag."""

    is_open = False
    """Whether there may be more than we can see."""

    def find(self, *names: str) -> Word | None:
        return next((self[name] for name in names if name in self), None)

    def count(self, *names: str) -> Count | None:
        word = self.find(*names)
        return Count(int(word.text), word.site, word.is_default) if word and is_number(word.text) else None


def is_number(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,4}", text))


def take_options(program: str, given: Sequence[Word]) -> tuple[Options, list[Word]]:
    """A program's own options, and the command that follows them."""
    options, rest = Options(), list(given)
    while rest and (rest[0].text.startswith("-") or (rest[0].is_anything and rest[1:])):
        word = rest.pop(0)
        flag, equals, value = word.text.partition("=")
        name = flag.lstrip("-").replace("-", "_")
        if HOLE in flag:
            options.is_open = True
        elif equals or not name or name in SWITCHES[program]:
            options[name] = word._replace(text=value)
        elif program == "slurm" and re.fullmatch(r"-\w.+", flag):
            options[flag[1]] = word._replace(text=flag[2:])
        elif rest and not rest[0].text.startswith("--") and not rest[0].text.endswith(".py"):
            following = rest.pop(0)
            options[name] = following._replace(site=span(word, following))
    return options, rest


def span(flag: Word, value: Word) -> Site:
    """A flag with its value, if that is written right after it."""
    path, start, end = flag.site
    is_next = value.site.path == path and 0 <= value.site.start - end <= WIDEST_GAP
    return Site(path, start, value.site.end) if is_next else flag.site
