"""What several formats say of a finding, in the same words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from torchlint.engine.diagnostics import Diagnostic, Place
from torchlint.findings import Finding, Fix, Note
from torchlint.report.terminal import inert
from torchlint.rule import Rule
from torchlint.source.paths import shown


def one_line_message(finding: Finding) -> str:
    return f"{finding.message}; {finding.help}" if finding.help else finding.message


def applicability(fix: Fix) -> str:
    return "safe" if fix.risk is None else "unsafe"


def with_risk(title: str, fix: Fix) -> str:
    return f"{title} (unsafe: {fix.risk})" if fix.risk else title


def note_line(diagnostic: Diagnostic, note: Note) -> str:
    return f"{_row_address(diagnostic.locate(note.site))}: {inert(note.message)}"


def address(place: Place) -> str:
    return f"{_row_address(place)}:{place.start.column}"


def _row_address(place: Place) -> str:
    cell = f":cell {place.cell}" if place.cell else ""
    path = inert(shown(place.file.path))
    if path.lstrip().startswith(":"):  # GitHub Actions obeys a line that starts with `::`
        path = f"./{path}"
    return f"{path}{cell}:{place.start.row}"


def tally(diagnostics: Sequence[Diagnostic], *, unsafe: bool) -> list[tuple[Rule, int, int]]:
    """Each rule with its number of findings and of fixable ones, the commonest first."""
    found = Counter(diagnostic.rule for diagnostic in diagnostics)
    fixable = Counter(diagnostic.rule for diagnostic in diagnostics if diagnostic.is_fixable(unsafe=unsafe))
    return [(rule, found[rule], fixable[rule]) for rule in sorted(found, key=lambda rule: (-found[rule], rule.code))]
