"""What an argparse parser accepts, and what it makes of a command line of which parts are unknown."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from torchlint.findings import Site
from torchlint.launch.model import HOLE, Word

RANK_FLAGS = ("--local_rank", "--local-rank")
_TRUTHS = {
    **dict.fromkeys(("yes", "true", "t", "y", "1"), True),
    **dict.fromkeys(("no", "false", "f", "n", "0"), False),
}
_NEGATIVE_NUMBER = re.compile(r"-\.?\d")
_ANY_NUMBER = 10**6
_NUMBER_OF_VALUES = {"?": (0, 1), "*": (0, _ANY_NUMBER), "+": (1, _ANY_NUMBER), "...": (0, _ANY_NUMBER), None: (1, 1)}


class Option(Struct, frozen=True, eq=False, dict=True):
    flags: tuple[str, ...]
    """Empty for a positional argument."""
    name: str
    site: Site
    nargs: int | str | None = None
    action: str = "store"
    """Empty if we cannot tell what it takes or does."""
    type: str = "str"
    """A builtin's name, "truth" for a parser of words such as "false", or empty for any other."""
    choices: tuple[object, ...] | None = None
    has_computed_choices: bool = False
    is_required: bool = False

    @cached_property
    def counts(self) -> tuple[int, int]:
        """The fewest and the most values that it takes."""
        nargs = self.nargs if self.action else "*"
        return (nargs, nargs) if isinstance(nargs, int) else _NUMBER_OF_VALUES[nargs]


class Grammar(Struct, eq=False):
    options: dict[str, Option] = {}
    positionals: list[Option] = []
    commands: dict[str, Grammar] = {}
    abbreviates: bool = True
    is_open: bool = False
    """Whether code that we could not follow may have added to it."""
    reads_files: bool = False
    """Whether a word such as `@options.txt` stands for further words."""

    def add(self, option: Option) -> None:
        """A flag that is defined twice is so on different paths, or replaced. We cannot tell which one holds."""
        earlier = [self.options[flag] for flag in option.flags if flag in self.options]
        if any(other.site != option.site for other in earlier):
            option = replace(option, action="", is_required=False)
        self.options.update(dict.fromkeys(option.flags, option))
        if not option.flags and all(other.site != option.site for other in self.positionals):
            self.positionals.append(option)

    def every_option(self) -> Iterator[Option]:
        yield from (*self.options.values(), *self.positionals)
        for command in self.commands.values():
            yield from command.every_option()

    def copy(self) -> Grammar:
        commands = {name: command.copy() for name, command in self.commands.items()}
        return replace(self, options=dict(self.options), positionals=list(self.positionals), commands=commands)


class Given(NamedTuple):
    option: Option
    flag: Word
    """For a positional argument, its first value."""
    values: list[Word]
    may_be_overridden: bool = False


class Fault(Enum):
    UNKNOWN_FLAG, AMBIGUOUS, SURPLUS, TOO_FEW, TAKES_NO_VALUE, UNKNOWN_COMMAND = range(6)


class Problem(NamedTuple):
    fault: Fault
    word: Word
    grammar: Grammar
    options: Sequence[Option] = ()


class Match(Struct):
    grammars: list[Grammar]
    """The parser, and the subcommands that are chosen."""
    commands: list[str] = []
    given: list[Given] = []
    problems: list[Problem] = []
    left_over: list[Word] = []
    is_complete: bool = True
    """False if some word may be any further options."""


def convert(kind: str, text: str) -> bool | int | float | str:
    """A word as an option of this type reads it. Raises ValueError if that rejects it."""
    if kind == "truth":
        if text.lower() not in _TRUTHS:
            raise ValueError(text)
        return _TRUTHS[text.lower()]
    return int(text) if kind == "int" else float(text) if kind == "float" else bool(text) if kind == "bool" else text


def match(grammar: Grammar, words: Sequence[Word]) -> Match:
    return _Matcher(grammar, words).run()


class _Matcher:
    def __init__(self, grammar: Grammar, words: Sequence[Word]) -> None:
        self.result = Match([grammar])
        self.grammar = grammar
        self.words = list(reversed(words))
        self.positionals = list(grammar.positionals)
        self.knows_position = True

    def run(self) -> Match:
        while self.words:
            word = self.words[-1]
            if word.text == "--" or (self._is_at_remainder() and not self._is_flag(word)):
                self.knows_position = False
                break
            if self._is_anything(word):
                self.result.left_over.append(self.words.pop())
                self._lose_track()
                if self.grammar.commands or any(option.nargs == "..." for option in self.positionals):
                    break
            elif self._is_flag(word):
                self._flag(self.words.pop())
            else:
                self._positional()
        self.result.is_complete &= not self.words
        return self.result

    def _is_at_remainder(self) -> bool:
        return bool(self.positionals) and self.positionals[0].nargs == "..."

    def _is_anything(self, word: Word) -> bool:
        is_computed_flag = word.text.startswith("-") and HOLE in word.text.partition("=")[0]
        return word.is_anything or is_computed_flag or (self.grammar.reads_files and word.text.startswith("@"))

    def _is_flag(self, word: Word) -> bool:
        text = word.text
        if not text.startswith("-") or text == "-":
            return False
        return not (" " in text or _NEGATIVE_NUMBER.match(text)) or bool(self._candidates(text))

    def _lose_track(self) -> None:
        self.knows_position = self.result.is_complete = False
        self.result.given = [given._replace(may_be_overridden=True) for given in self.result.given]

    def _candidates(self, text: str) -> list[tuple[str, str | None]]:
        """The flags that a word may mean, each with the value that is attached to it."""
        options = self.grammar.options
        name, equals, value = text.partition("=")
        if text in options or name in options:
            return [(text, None)] if text in options else [(name, value)]
        if self.grammar.is_open:
            return []
        is_long = text.startswith("--")
        found = [(flag, value if equals else None) for flag in options if flag.startswith(name)]
        found = found if self.grammar.abbreviates or not is_long else []
        return found if is_long or text[:2] not in options else [*found, (text[:2], text[2:])]

    def _flag(self, word: Word) -> None:
        candidates = self._candidates(word.text)
        meant = list(dict.fromkeys(self.grammar.options[flag] for flag, _ in candidates))
        if len(meant) != 1:
            self._complain(Fault.AMBIGUOUS if meant else Fault.UNKNOWN_FLAG, word, meant)
            self.result.left_over += [word, *([] if self.grammar.commands else self._take(_ANY_NUMBER))]
            self.knows_position = False
            return
        option, (flag, attached) = meant[0], candidates[0]
        fewest, most = option.counts
        if attached is not None and most == 0 and not flag.startswith("--") and "=" not in word.text:
            self.words.append(word._replace(text=f"-{attached}"))  # switches run together, as in -vq
            attached = None
        if option.nargs == "...":
            values, self.words = self.words[::-1], []
        else:
            values = self._take(most) if attached is None else [word._replace(text=attached)]
        is_counted = not any(value.is_anything for value in values)
        if len(values) > most:
            self._complain(Fault.TAKES_NO_VALUE, word, meant)
        elif len(values) < fewest and is_counted and not (self.words and self._is_anything(self.words[-1])):
            self._complain(Fault.TOO_FEW, word, meant)
        self.knows_position &= bool(option.action) and all(value.known is not None for value in values)
        self.result.given.append(Given(option, word if word.text == flag else word._replace(text=flag), values))

    def _take(self, most: int) -> list[Word]:
        values: list[Word] = []
        while self.words and len(values) < most and not self._is_flag(self.words[-1]):
            if self.words[-1].is_anything and values:
                break
            values.append(self.words.pop())
        return values

    def _positional(self) -> None:
        word, grammar = self.words[-1], self.grammar
        if grammar.commands and word.text in grammar.commands:
            self.grammar = grammar.commands[self.words.pop().text]
            self.grammar.is_open |= grammar.is_open
            self.positionals, self.knows_position = list(self.grammar.positionals), True
            self.result.grammars.append(self.grammar)
            self.result.commands.append(word.text)
        elif self.positionals:
            option = self.positionals[0]
            values = self._take(1 if grammar.commands else option.counts[1] or 1)
            is_fixed = all(each.counts[0] == each.counts[1] for each in self.positionals)
            self.knows_position &= not grammar.is_open and (is_fixed or len(self.positionals) == 1)
            if self.knows_position:
                self.result.given.append(Given(option, word, values))
            if option.nargs in (None, "?") or is_fixed or len(self.positionals) > 1:
                del self.positionals[0]
            if self._is_at_remainder():
                self.result.is_complete, self.words = False, []
        else:
            self.result.left_over.append(self.words.pop())
            if self.knows_position and word.known is not None:
                latest = [given.option for given in self.result.given[-1:] if given.option.flags]
                self._complain(Fault.UNKNOWN_COMMAND if grammar.commands else Fault.SURPLUS, word, latest)
            self.knows_position = False
            if grammar.commands:
                self.result.is_complete, self.words = False, []

    def _complain(self, fault: Fault, word: Word, options: Sequence[Option] = ()) -> None:
        if fault in (Fault.TOO_FEW, Fault.TAKES_NO_VALUE) or not self.grammar.is_open:
            self.result.problems.append(Problem(fault, word, self.grammar, options))
