"""The `sarif` format, version 2.1.0."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, repeat
from pathlib import Path
from urllib.parse import quote

from torchlint import __version__
from torchlint.engine.diagnostics import Diagnostic, Place
from torchlint.findings import Fix, Severity
from torchlint.fix.splice import content_for_disk
from torchlint.report.document import as_document
from torchlint.report.hosts import cell_prefix, checkout_folder, fingerprints, path_in_checkout
from torchlint.report.wording import applicability, one_line_message, with_risk
from torchlint.rule import Rule
from torchlint.settings.rules import by_code

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.INFO: "note"}
CHECKOUT = "SRCROOT"
# In a plain message, SARIF reads `{0}` as a placeholder and `[text](target)` as a link.
LINK_ESCAPES = str.maketrans({"[": "\\[", "]": "\\]"})

Json = dict[str, object]


def render(diagnostics: Sequence[Diagnostic]) -> str:
    rules = by_code({diagnostic.rule for diagnostic in diagnostics})
    checkout = checkout_folder()
    run = {
        "tool": {"driver": {"name": "torchlint", "version": __version__, "rules": list(map(_rule, rules))}},
        "columnKind": "unicodeCodePoints",
        "originalUriBaseIds": {CHECKOUT: {"uri": Path(checkout).as_uri().removesuffix("/") + "/"}},
        "results": list(map(_result, diagnostics, fingerprints(diagnostics), repeat(checkout))),
    }
    return as_document({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(rule: Rule) -> Json:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.summary},
        "help": {"text": rule.documentation, "markdown": rule.documentation},
        "defaultConfiguration": {"level": LEVELS[rule.severity]},
    }


def _result(diagnostic: Diagnostic, fingerprint: str, checkout: str) -> Json:
    finding, place = diagnostic.finding, diagnostic.place
    result: Json = {
        "ruleId": diagnostic.rule.code,
        "level": LEVELS[diagnostic.rule.severity],
        "message": _message(cell_prefix(place) + one_line_message(finding)),
        "locations": [_location(place, checkout)],
        "partialFingerprints": {"torchlint/v1": fingerprint},
    }
    if finding.related:
        evidence = [(diagnostic.locate(note.site), note.message) for note in finding.related]
        steps = [
            {"location": _location(at, checkout) | {"message": _message(cell_prefix(at) + text)}}
            for at, text in (*evidence, (place, finding.message))
        ]
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    # A SARIF replacement cannot reach into a cell.
    if finding.fix and not any(diagnostic.files[edit.site.path].cells for edit in finding.fix.edits):
        result["fixes"] = [_fix(finding.fix, diagnostic, checkout)]
    return result


def _fix(fix: Fix, diagnostic: Diagnostic, checkout: str) -> Json:
    changes = []
    for path, edits in groupby(sorted(fix.edits), key=lambda edit: edit.site.path):
        replacements = [
            {
                "deletedRegion": _region(diagnostic.locate(edit.site)),
                "insertedContent": {"text": content_for_disk(diagnostic.files[path], edit)},
            }
            for edit in edits
        ]
        changes.append({"artifactLocation": _artifact(path, checkout), "replacements": replacements})
    return {
        "description": _message(with_risk(fix.message, fix)),
        "artifactChanges": changes,
        "properties": {"applicability": applicability(fix)},
    }


def _location(place: Place, checkout: str) -> Json:
    region = _region(place) if place.cell is None else {"startLine": 1}
    location: Json = {"physicalLocation": {"artifactLocation": _artifact(place.file.path, checkout), "region": region}}
    if place.cell is not None:
        location["properties"] = {"cell": place.cell, "regionInCell": _region(place)}
    return location


@lru_cache
def _artifact(file: str, checkout: str) -> Json:
    path = path_in_checkout(file, checkout)
    if os.path.isabs(path):
        return {"uri": Path(path).as_uri()}
    return {"uri": quote(os.fsencode(path)), "uriBaseId": CHECKOUT}


def _region(place: Place) -> Json:
    start, end = place.start, place.end
    return {"startLine": start.row, "startColumn": start.column, "endLine": end.row, "endColumn": end.column}


def _message(text: str) -> Json:
    text = text.replace("{", "{{").replace("}", "}}")
    return {"text": text.translate(LINK_ESCAPES) if "](" in text else text}
