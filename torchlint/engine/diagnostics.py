"""Findings as front ends need them: tied to the very text that their offsets refer to."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from torchlint.engine.identity import Identity
from torchlint.findings import Finding, Site
from torchlint.rule import Rule
from torchlint.source.file import Position, SourceFile


class Place(NamedTuple):
    """In a notebook, `file` has the text of the one cell, and the positions are in that."""

    file: SourceFile
    start: Position
    end: Position
    cell: int | None = None

    @classmethod
    def of(cls, file: SourceFile, site: Site) -> Place:
        cell = file.cell_at(site.start)
        if cell is None:
            return cls(file, file.position(site.start), file.position(site.end))
        start, end = (cell.file.position(min(offset, cell.end) - cell.start) for offset in (site.start, site.end))
        return cls(cell.file, start, end, cell.number)


class Diagnostic(Struct, frozen=True, eq=False):
    rule: Rule
    finding: Finding
    files: Mapping[str, SourceFile]
    """Each file that the finding, its notes or its fix point into."""
    identity: Identity
    fix_obstacle: str | None = None
    """Why its fix cannot be applied in this run."""

    @property
    def place(self) -> Place:
        return self.locate(self.finding.site)

    def locate(self, site: Site) -> Place:
        return Place.of(self.files[site.path], site)

    def is_fixable(self, *, unsafe: bool) -> bool:
        fix = self.finding.fix
        return fix is not None and self.fix_obstacle is None and (unsafe or fix.risk is None)


class Result(Struct):
    diagnostics: list[Diagnostic] = []
    errors: list[str] = []
    """What could not be done, a line each."""
    warnings: list[str] = []
    """What was left out, though the run does not fail for it."""
    fixed: int = 0
    baselined: int = 0
    """How many more findings the baseline knows."""

    def add(self, other: Result) -> None:
        self.diagnostics += other.diagnostics
        self.diagnostics.sort(key=lambda found: (found.finding.site, found.rule.code, found.finding.message))
        self.errors += other.errors
        self.warnings += other.warnings
        self.fixed += other.fixed
        self.baselined += other.baselined
