"""A file's bytes, its text, and positions in that text."""

from __future__ import annotations

import re
import tokenize
from bisect import bisect_right
from codecs import BOM_UTF8
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from msgspec import Struct

from torchlint.source.paths import is_shell

SIZE_LIMIT = 5_000_000
NOTEBOOK_SUFFIX = ".ipynb"
# The empty line tells "after the last line of this cell" from "before the first line of the next".
CELL_GAP = "\n\n"
MARKED_CELL_GAP = "\n\0"
LINE_END = re.compile(r"\r\n|\r|\n")


class Position(NamedTuple):
    """Counted from 1, in characters."""

    row: int
    column: int


class Flaw(NamedTuple):
    """Why some bytes are not source text."""

    message: str
    offset: int = 0


TOO_LARGE = Flaw(f"the code is over the limit of {SIZE_LIMIT // 10**6} MB; exclude the file")


class Cell(NamedTuple):
    """A code cell of a notebook."""

    number: int
    """Counted from 1, among cells of every kind."""
    start: int
    """Its offset in the notebook's text."""
    file: SourceFile
    """Its own text."""

    @property
    def end(self) -> int:
        return self.start + len(self.file.text)


class SourceFile(Struct, frozen=True, eq=False, dict=True):
    path: str
    data: bytes
    text: str
    """With line ends read as "\\n". If the file has a flaw, this is only good for showing it."""
    encoding: str = "utf-8"
    flaw: Flaw | None = None
    cells: tuple[Cell, ...] = ()

    @classmethod
    def of_text(cls, path: str, text: str) -> SourceFile:
        return cls(path, text.encode(), _with_plain_line_ends(text))

    @classmethod
    def read(cls, path: str) -> SourceFile:
        with open(path, "rb") as stream:
            return cls.decode(path, stream.read(-1 if _is_notebook(path) else SIZE_LIMIT + 1))

    @classmethod
    def decode(cls, path: str, data: bytes) -> SourceFile:
        """Decode as Python does: by the byte-order mark or the declared encoding, else as UTF-8."""
        if _is_notebook(path):
            from torchlint.source.notebook import decode_notebook

            return decode_notebook(path, data)
        if len(data) > SIZE_LIMIT:
            return cls(path, data, "", flaw=TOO_LARGE)
        if b"\0" in data:
            return cls(path, data, "", flaw=Flaw("the file has null bytes: it is binary, or UTF-16 instead of UTF-8"))
        try:
            if is_shell(path):
                return cls._decode_script(path, data)
            # Unlike Python itself, `tokenize` wants the declaration's line, and the one above, to be UTF-8.
            head = (line.decode(errors="replace").encode() for line in data.splitlines(keepends=True))
            encoding, _ = tokenize.detect_encoding(head.__next__)
            text = _with_plain_line_ends(data.decode(encoding))
            text.encode()  # a few codecs can yield lone surrogates, which Python refuses too
            return cls(path, data, text, encoding)
        except (SyntaxError, UnicodeError, LookupError) as error:
            text = _with_plain_line_ends(data.decode("utf-8-sig", "replace"))
            message = f"the file cannot be decoded ({error}); save it as UTF-8, or declare its encoding"
            return cls(path, data, text, flaw=Flaw(message, max(text.find("\ufffd"), 0)))

    @classmethod
    def _decode_script(cls, path: str, data: bytes) -> SourceFile:
        """A shell reads bytes, so a comment may be in any encoding. Latin-1 keeps each byte as it is."""
        encoding = "utf-8-sig" if data.startswith(BOM_UTF8) else "utf-8"
        if data.decode(encoding, "replace").encode(encoding) != data:
            encoding = "latin-1"
        return cls(path, data, _with_plain_line_ends(data.decode(encoding)), encoding)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines[:-1]), initial=0))

    @cached_property
    def line_ends(self) -> list[str]:
        """How each line ends on disk. The last of `lines` has no end."""
        return LINE_END.findall(self.data.decode(self.encoding))

    @property
    def parser_input(self) -> str:
        """The text, with the same offsets. A null character, which no sound text has, marks the end of each cell."""
        return "".join(cell.file.text + MARKED_CELL_GAP for cell in self.cells) or self.text

    def cell_at(self, offset: int) -> Cell | None:
        """None unless this is a notebook."""
        return self.cells[bisect_right(self.cells, offset, key=lambda cell: cell.start) - 1] if self.cells else None

    def position(self, offset: int) -> Position:
        row = bisect_right(self.line_starts, offset)
        return Position(row, offset - self.line_starts[row - 1] + 1)


def _is_notebook(path: str) -> bool:
    """In any case of letters: JSON can pass for Python, and would then seem clean."""
    return path.lower().endswith(NOTEBOOK_SUFFIX)


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
