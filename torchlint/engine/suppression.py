"""Comments that silence findings, on a line or in a whole file."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from torchlint.findings import Site
from torchlint.rule import Rule
from torchlint.settings.rules import labels, normalized
from torchlint.source.file import SourceFile
from torchlint.source.paths import is_shell
from torchlint.syntax import ir

EVERY_RULE = "*"
NOQA = re.compile(
    # Codes and hyphenated names, up to the first word of an explanation.
    r"#\s*(?P<ours>torchlint\s*:\s*)?noqa\b(?:\s*:\s*(?P<rules>(?:[,\s]*(?:[a-z]+\d+|\w+(?:-\w+)+))*))?",
    re.IGNORECASE,
)
IGNORE = re.compile(
    r"#\s*torchlint\s*:\s*(?P<verb>file-ignore|ignore-file|ignore)(?:\s*\[(?P<rules>[^\]]*)\]|\s*(?=#|$))",
    re.IGNORECASE,
)


class Directive(Struct):
    match: re.Match[str]
    """In the file's text."""
    rows: set[int] | None
    """None for the whole file."""
    used: set[str] = set()
    """The labels that have silenced something."""

    @property
    def listed(self) -> list[str]:
        """As they are written."""
        rules = self.match["rules"]
        return [EVERY_RULE] if rules is None else rules.replace(",", " ").split()

    @property
    def is_shared(self) -> bool:
        """Whether other tools read it too."""
        return self.match.re is NOQA and not self.match["ours"]


class Suppressions:
    def __init__(self, file: SourceFile, module: ir.Module) -> None:
        self.file = file
        self._module = module
        self._cell_magic_rows = {file.position(at).row for at, _ in module.magics if file.text.startswith("%%", at)}
        code_start = next((node.start for node in module.body if not _is_docstring(node)), len(file.text))
        self.directives = [
            directive
            for start, end in module.comments
            for directive in self._read_comment(start, end, is_header=start < code_start)
        ]

    def covers(self, rule: Rule, site: Site, *, by_name: bool = False) -> bool:
        """Whether the finding is silenced. The comments that silence it count as used."""
        rows = self.rows_of(site)
        wanted = labels(rule) if by_name else {EVERY_RULE, *labels(rule)}
        is_covered = False
        for directive in self.directives:
            if directive.rows is None or not directive.rows.isdisjoint(rows):
                named = wanted.intersection(map(normalized, directive.listed))
                directive.used |= named
                is_covered |= bool(named)
        return is_covered

    def rows_of(self, site: Site) -> range:
        """The rows on which a comment counts for this site. IPython allows none beside a cell magic, only below it."""
        last = self.file.position(max(site.start, site.end - 1)).row
        while not self.can_take_comment(last) and last < len(self.file.lines):
            last += 1
        first = self.file.position(site.start).row
        while is_shell(self.file.path) and first > 1 and not self.can_take_comment(first - 1):
            first -= 1  # a comment above a continued command counts for all of it
        return range(first, last + 1 + (last in self._cell_magic_rows))

    def can_take_comment(self, row: int) -> bool:
        """Not if the line ends inside a string or with a backslash. The next comment then counts for it."""
        line = self.file.lines[row - 1]
        end = self.file.line_starts[row - 1] + len(line)
        if line.endswith("\\"):
            return any(stop == end for _, stop in self._module.comments)
        return not any(opening < end < closing for opening, closing in self._module.multiline_strings)

    def _read_comment(self, start: int, end: int, *, is_header: bool) -> Iterator[Directive]:
        row, column = self.file.position(start)
        stands_alone = not self.file.lines[row - 1][: column - 1].strip()
        for match in NOQA.finditer(self.file.text, start, end):
            yield Directive(match, None if match["ours"] and stands_alone else {row})
        for match in IGNORE.finditer(self.file.text, start, end):
            if match["verb"].lower() != "ignore" or (stands_alone and is_header):
                yield Directive(match, None)
            else:
                yield Directive(match, {row, self._next_row_of_code(row)} if stands_alone else {row})

    def _next_row_of_code(self, row: int) -> int:
        lines = self.file.lines
        return next((index + 1 for index in range(row, len(lines)) if lines[index].strip()[:1] not in ("", "#")), row)


def _is_docstring(node: ir.Stmt) -> bool:
    return isinstance(node, ir.Evaluate) and isinstance(node.value, ir.Constant)
