"""The `gitlab` format: a Code Quality report."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import repeat

from torchlint.engine.diagnostics import Diagnostic
from torchlint.findings import Severity
from torchlint.report.document import as_document
from torchlint.report.hosts import cell_prefix, checkout_folder, fingerprints, lines_on_disk, path_in_checkout
from torchlint.report.wording import one_line_message

SEVERITIES = {Severity.ERROR: "critical", Severity.WARNING: "major", Severity.INFO: "info"}


def render(diagnostics: Sequence[Diagnostic]) -> str:
    checkout = os.environ.get("CI_PROJECT_DIR") or checkout_folder()
    return as_document(list(map(_issue, diagnostics, fingerprints(diagnostics), repeat(checkout))))


def _issue(diagnostic: Diagnostic, fingerprint: str, checkout: str) -> dict[str, object]:
    rule, place = diagnostic.rule, diagnostic.place
    first, last = lines_on_disk(place)
    return {
        "check_name": rule.code,
        "description": f"{rule.name}: {cell_prefix(place)}{one_line_message(diagnostic.finding)}",
        "severity": SEVERITIES[rule.severity],
        "fingerprint": fingerprint,
        "location": {
            "path": path_in_checkout(place.file.path, checkout),
            "lines": {"begin": first, "end": last},
        },
    }
