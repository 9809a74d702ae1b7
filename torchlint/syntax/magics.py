"""Finds what IPython adds to Python: magics, shell lines and requests for help."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from torchlint.syntax.tokens import tokenize

# IPython also runs its commonest magics without the `%`, where the line is no use as Python.
_BARE = r"(?:pip|conda|mamba|cd|ls|cat|cp|mv|rm|mkdir|env|run|load_ext|autoreload|matplotlib|time|timeit)"
_MAGIC = re.compile(
    rf"""[ \t]*(?:
          (?:[\w.,*()\[\] \t]+=[ \t]*)?(?P<escaped>(?P<escape>%%?|!!?)(?P<name>(?<=%)[\w!]*)?)
        | (?P<bare>{_BARE})(?=[ \t]+(?!(?:if|in|is|and|or|not)\b)(?:[\w~$]|\.\.|--?[a-zA-Z]|\.?/[\w.]))
        | (?P<help>\?|[\w.*\[\]]+\?\??[ \t]*$)
        )(?P<arguments>(?:.*\\\n)*.*)""",
    re.VERBOSE | re.MULTILINE,
)
_BLANK_LINES = re.compile(r"(?:[ \t\f]*(?:#.*)?\n)*")


class Magic(NamedTuple):
    name: str
    """Without its `%`. It is "!" for a shell line and "?" for help."""
    start: int
    name_end: int
    line_end: int
    end: int
    """For a cell magic, the end of the cell."""
    is_for_cell: bool

    def moved(self, by: int) -> Magic:
        return self._replace(
            start=self.start + by, name_end=self.name_end + by, line_end=self.line_end + by, end=self.end + by
        )


def find_magics(text: str) -> Iterator[Magic]:
    """The magics that begin a statement or are assigned, so not a `%` in a string or between brackets."""
    position = 0
    while position < len(text):
        blank = _BLANK_LINES.match(text, position)
        assert blank
        match = _MAGIC.match(text, blank.end())
        if not match:
            ends = (token.start for token in tokenize(text, blank.end()) if token.kind == "newline")
            position = next(ends, len(text)) + 1
            continue
        form = next(form for form in ("escaped", "bare", "help") if match[form])
        name = "?" if form == "help" else match["bare"] or match["name"] or match["escape"][0]
        is_for_cell = match["escape"] == "%%"
        end = len(text) if is_for_cell else match.end()
        yield Magic(name, match.start(form), match.start("arguments"), match.end(), end, is_for_cell)
        position = end + 1
