"""The `json` format, with ruff's keys."""

from __future__ import annotations

from collections.abc import Sequence

from torchlint.engine.diagnostics import Diagnostic, Place
from torchlint.findings import Fix
from torchlint.fix.splice import content_for_disk
from torchlint.report.document import as_document
from torchlint.report.wording import applicability, one_line_message, tally


def render(diagnostics: Sequence[Diagnostic]) -> str:
    return as_document([_finding(diagnostic) for diagnostic in diagnostics])


def statistics(diagnostics: Sequence[Diagnostic], *, unsafe: bool) -> str:
    rows = [
        {"code": rule.code, "name": rule.name, "count": count, "fixable": fixable == count, "fixable_count": fixable}
        for rule, count, fixable in tally(diagnostics, unsafe=unsafe)
    ]
    return as_document(rows)


def _finding(diagnostic: Diagnostic) -> dict[str, object]:
    rule, finding = diagnostic.rule, diagnostic.finding
    return {
        "code": rule.code,
        "name": rule.name,
        "severity": rule.severity.value,
        "message": one_line_message(finding),
        **_place(diagnostic.place),
        "fix": _fix(finding.fix, diagnostic) if finding.fix else None,
        "related": [{**_place(diagnostic.locate(note.site)), "message": note.message} for note in finding.related],
    }


def _fix(fix: Fix, diagnostic: Diagnostic) -> dict[str, object]:
    return {
        "applicability": applicability(fix),
        "message": fix.message,
        "risk": fix.risk,
        "edits": [
            {
                "content": content_for_disk(diagnostic.files[edit.site.path], edit),
                **_place(diagnostic.locate(edit.site)),
            }
            for edit in sorted(fix.edits, key=lambda edit: edit.site)
        ],
    }


def _place(place: Place) -> dict[str, object]:
    return {
        "filename": place.file.path,
        "cell": place.cell,
        "location": place.start._asdict(),
        "end_location": place.end._asdict(),
    }
