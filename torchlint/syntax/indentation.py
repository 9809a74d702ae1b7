"""Reads indentation as Python does, which libcst does not: it wants a block's lines to repeat the same blanks."""

from __future__ import annotations

from torchlint.syntax.errors import ParseError
from torchlint.syntax.tokens import logical_lines

_MOST_LEVELS = 100  # Python's own limit, which counts the top level


def with_plain_indentation(text: str) -> str:
    """The same tokens on the same lines, indented with one space a level. Raises ParseError where Python would."""
    levels = [(0, 0)]  # Python measures each twice, with tabs of 8 and of 1, and both must agree
    pieces = []
    copied = 0
    for line in logical_lines(text):
        start = line.tokens[0].start
        wide, narrow = len(line.indentation.expandtabs(8)), len(line.indentation)
        if wide > levels[-1][0] and narrow > levels[-1][1]:
            levels.append((wide, narrow))
        if len(levels) > _MOST_LEVELS:
            raise ParseError(f"blocks are nested deeper than Python's limit of {_MOST_LEVELS}", start)
        is_dedent = wide < levels[-1][0]
        while wide < levels[-1][0]:
            levels.pop()
        if is_dedent and wide != levels[-1][0]:
            raise ParseError("unindent does not match any outer indentation level", start)
        if (wide, narrow) != levels[-1]:
            raise ParseError("inconsistent use of tabs and spaces in indentation", start)
        pieces += [text[copied : line.start], "\n" * text.count("\n", line.start, start), " " * (len(levels) - 1)]
        copied = start
    return "".join([*pieces, text[copied:]])
