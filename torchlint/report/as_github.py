"""The `github` format: workflow commands, which GitHub Actions shows as annotations."""

from __future__ import annotations

import os
from collections.abc import Sequence

from torchlint.engine.diagnostics import Diagnostic
from torchlint.findings import Severity
from torchlint.report.hosts import checkout_folder, lines_on_disk, path_in_checkout
from torchlint.report.terminal import inert
from torchlint.report.wording import address, note_line, one_line_message

LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFO: "notice"}
IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
IN_PROPERTY = IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(diagnostics: Sequence[Diagnostic]) -> str:
    checkout = os.environ.get("GITHUB_WORKSPACE") or checkout_folder()
    return "\n".join(_annotation(diagnostic, checkout) for diagnostic in diagnostics)


def _annotation(diagnostic: Diagnostic, checkout: str) -> str:
    rule, place = diagnostic.rule, diagnostic.place
    first, last = lines_on_disk(place)
    properties: dict[str, object] = {
        "title": f"torchlint ({rule.code} {rule.name})",
        "file": path_in_checkout(place.file.path, checkout),
        "line": first,
        "endLine": last,
    }
    if first == last and place.cell is None:  # GitHub takes columns only within one line
        properties |= {"col": place.start.column, "endColumn": place.end.column}
    listed = ",".join(f"{key}={inert(str(value)).translate(IN_PROPERTY)}" for key, value in properties.items())
    # The job's log shows only the message, so that has the place too.
    headline = f"{address(place)}: {rule.code} {inert(one_line_message(diagnostic.finding))}"
    message = "\n".join([headline, *(f"note: {note_line(diagnostic, note)}" for note in diagnostic.finding.related)])
    return f"::{LEVELS[rule.severity]} {listed}::{message.translate(IN_MESSAGE)}"
