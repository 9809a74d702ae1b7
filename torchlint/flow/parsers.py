"""Parsers of the command line, as values and as events."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow.events import Event
from torchlint.flow.values import Foreign, Plain, Value
from torchlint.launch.grammar import Grammar, Match, match
from torchlint.launch.model import Word

PARSER = "argparse.ArgumentParser"


class Parser(Foreign):
    """Its attributes hold the options' defaults under `(name,)`, and are shared with its subcommands."""

    def __init__(self, born: int) -> None:
        super().__init__(born, PARSER)
        self.grammar = Grammar()
        self.commands: dict[str, Parser] = {}
        self.command_name: str | None = None
        """Where the chosen subcommand is stored."""
        self.defaults: dict[str, Value] = {}
        """Those that it has set itself."""
        self.guard_depth = 0


class Parsers(Struct):
    """What a walk keeps about all of its parsers."""

    made: list[Parser] = []
    keywords: dict[Site, dict[str, Value]] = {}
    """What each definition of an option was given."""


class Arguments(Plain):
    """`sys.argv[1:]`, less what some parsers have taken from it."""

    def __init__(self, earlier: tuple[Grammar, ...] = ()) -> None:
        self.earlier = earlier


class Parse(Event):
    """A parser reads the command line."""

    grammar: Grammar
    earlier: tuple[Grammar, ...]
    is_strict: bool
    """Whether it rejects what it does not know."""
    definitions: frozenset[Site]
    """Where the options of all parsers so far are defined."""

    def match(self, words: Sequence[Word]) -> Match:
        for grammar in self.earlier:
            words = match(grammar, words).left_over
        return match(self.grammar, words)
