"""A shell's variables and working folder, as far as they are known."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from torchlint.findings import Site
from torchlint.launch.model import HOLE, WIDEST_GAP, Word

START = "/\1"
"""The folder that the script is started from."""
ARGUMENTS = "@"

Text = tuple[Word, ...]
"""A string, in pieces that each remember where they are written."""


def unknown(site: Site) -> Text:
    return (Word(HOLE, site),)


def as_items(given: Iterable[Word]) -> tuple[Text, ...]:
    return tuple((word,) for word in given)


def spelled(text: Iterable[Word]) -> str:
    return "".join(piece.text for piece in text)


def as_word(text: Sequence[Word], otherwise: Site) -> Word:
    if len(text) == 1:
        return text[0]
    path, start, end = text[0].site if text else otherwise
    for piece in text[1:]:
        if piece.site.path != path or not 0 <= piece.site.start - end <= WIDEST_GAP:
            break
        end = piece.site.end
    return Word(spelled(text), Site(path, start, end), any(piece.is_default for piece in text))


class Variable(NamedTuple):
    items: tuple[Text, ...] | None
    """One for a string, and none if it is unset. None if even their number is unknown."""
    site: Site
    """Where it was last assigned."""
    is_exported: bool | None = False
    """None if that depends on the path."""
    is_statement: bool = False
    """Whether the assignment stands by itself."""

    def spellings(self) -> list[str] | None:
        return None if self.items is None else [spelled(item) for item in self.items]


class State(Struct):
    variables: dict[str, Variable] = {}
    folder: str = START
    exports_all: bool | None = False
    """`set -a`. None after code that we cannot see, which may have exported any name."""

    def copy(self) -> State:
        return replace(self, variables=dict(self.variables))

    def assign(self, name: str, items: tuple[Text, ...] | None, site: Site, is_statement: bool = False) -> None:
        before = self.variables.get(name)
        is_exported = before.is_exported if before and before.is_exported is not False else self.exports_all
        self.variables[name] = Variable(items, site, self.exports_all or is_exported, is_statement)

    def export(self, name: str, site: Site, is_exported: bool = True) -> None:
        self.variables[name] = self.variables.get(name, Variable(None, site))._replace(is_exported=is_exported)

    def forget(self, names: Iterable[str]) -> None:
        for name in self.variables.keys() & names:
            self.variables[name] = self.variables[name]._replace(items=None)

    def forget_all(self) -> None:
        self.exports_all = self.exports_all or None
        for name, variable in self.variables.items():
            self.variables[name] = Variable(None, variable.site, variable.is_exported or None)

    def environment(self) -> dict[str, Word]:
        """What a child process inherits from this script."""
        inherited = {}
        for name, (items, site, is_exported, _) in self.variables.items():
            if is_exported is not False and items != () and name != ARGUMENTS:
                text = items[0] if items and is_exported else unknown(site)
                inherited[name] = as_word(text, site)._replace(site=site)
        return inherited


def join(states: Sequence[State]) -> State:
    """What holds after any of several paths."""
    first, *others = states
    joined = first.copy()
    for other in others:
        joined.folder = joined.folder if joined.folder == other.folder else HOLE
        joined.exports_all = joined.exports_all if joined.exports_all == other.exports_all else None
        for name in {**joined.variables, **other.variables}:
            ours, theirs = joined.variables.get(name), other.variables.get(name)
            if ours is theirs:
                continue
            if ours and theirs:
                joined.variables[name] = _either(ours, theirs)
            elif only := ours or theirs:
                joined.variables[name] = only._replace(items=None, is_exported=only.is_exported and None)
    return joined


def _either(a: Variable, b: Variable) -> Variable:
    is_exported = a.is_exported if a.is_exported == b.is_exported else None
    return a._replace(items=_common_items(a, b), is_exported=is_exported)


def _common_items(a: Variable, b: Variable) -> tuple[Text, ...] | None:
    """The start that both values share, as when one path has added a flag to a list of options."""
    if a.spellings() == b.spellings():
        return a.items
    if not a.items or not b.items:
        return None
    if len(a.items) == len(b.items) == 1:
        count = _shared(a.items[0], b.items[0])
        is_new_word = all(spelled(text[count:])[:1] in ("", " ", "\n") for text in (a.items[0], b.items[0]))
        return ((*a.items[0][:count], Word(f" {HOLE}" if is_new_word and count else HOLE, a.site)),)
    return (*a.items[: _shared(a.items, b.items)], unknown(a.site))


def _shared(a: Sequence[object], b: Sequence[object]) -> int:
    return next((index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
