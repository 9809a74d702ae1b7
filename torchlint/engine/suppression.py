"""Comments that silence findings, on a line or in a whole file."""

from __future__ import annotations

import re
from collections import defaultdict

from torchlint.findings import Site
from torchlint.rule import Rule
from torchlint.settings.rules import labels, normalized
from torchlint.source.file import SourceFile
from torchlint.syntax import ir

EVERY_RULE = "*"
NOQA = re.compile(r"#\s*(?P<ours>torchlint\s*:\s*)?noqa\b(?:\s*:\s*(?P<rules>[^#]*))?", re.IGNORECASE)
IGNORE = re.compile(
    r"#\s*torchlint\s*:\s*(?P<verb>file-ignore|ignore-file|ignore)(?:\s*\[(?P<rules>[^\]]*)\]|\s*(?=#|$))",
    re.IGNORECASE,
)
# Codes and hyphenated names, up to the first word of an explanation.
LEADING_LABELS = re.compile(r"(?:(?:[a-z]+\d+|\w+(?:-\w+)+)[,\s]*)*", re.IGNORECASE)


class Suppressions:
    def __init__(self, file: SourceFile, module: ir.Module) -> None:
        self._file = file
        self._strings = module.multiline_strings
        self._in_file: set[str] = set()
        self._on_row: defaultdict[int, set[str]] = defaultdict(set)
        code_start = next((node.start for node in module.body if not _is_docstring(node)), len(file.text))
        for start, end in module.comments:
            self._read_comment(file.text[start:end], start, is_header=start < code_start)

    def covers(self, rule: Rule, site: Site) -> bool:
        last = max(site.start, site.end - 1)
        # No comment fits inside a string, so the one after it counts.
        last = next((end for start, end in self._strings if start <= last < end), last)
        rows = range(self._file.position(site.start).row, self._file.position(last).row + 1)
        silenced = self._in_file.union(*(self._on_row.get(row, ()) for row in rows))
        return not silenced.isdisjoint({EVERY_RULE, *labels(rule)})

    def _read_comment(self, comment: str, start: int, *, is_header: bool) -> None:
        row, column = self._file.position(start)
        stands_alone = not self._file.lines[row - 1][: column - 1].strip()
        for match in NOQA.finditer(comment):
            listed = match["rules"] and LEADING_LABELS.match(match["rules"])
            scope = self._in_file if match["ours"] and stands_alone else self._on_row[row]
            scope.update(_labels_in(listed[0] if listed else match["rules"]))
        for match in IGNORE.finditer(comment):
            silenced = _labels_in(match["rules"])
            if match["verb"].lower() != "ignore" or (stands_alone and is_header):
                self._in_file |= silenced
            else:
                self._on_row[row] |= silenced
                if stands_alone:
                    self._on_row[self._next_row_of_code(row)] |= silenced

    def _next_row_of_code(self, row: int) -> int:
        lines = self._file.lines
        return next((index + 1 for index in range(row, len(lines)) if lines[index].strip()[:1] not in ("", "#")), row)


def _labels_in(listed: str | None) -> set[str]:
    return {EVERY_RULE} if listed is None else set(map(normalized, listed.replace(",", " ").split()))


def _is_docstring(node: ir.Stmt) -> bool:
    return isinstance(node, ir.Evaluate) and isinstance(node.value, ir.Constant)
