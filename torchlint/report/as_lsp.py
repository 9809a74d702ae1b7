"""Findings in the Language Server Protocol's terms, for the server and for the `lsp` format."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from lsprotocol import converters, types

from torchlint.engine.diagnostics import Diagnostic, Place
from torchlint.findings import Severity
from torchlint.report.document import as_document
from torchlint.report.wording import one_line_message

SOURCE = "torchlint"
SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.INFO: types.DiagnosticSeverity.Information,
}
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
"""For each position encoding, its codec and the bytes in a unit."""


class Columns:
    """Converts between characters and the code units of a position encoding."""

    def __init__(self, encoding: str = types.PositionEncodingKind.Utf16) -> None:
        self._codec, self._width = CODECS[encoding]

    def units(self, text: str) -> int:
        return len(text.encode(self._codec, "surrogatepass")) // self._width

    def characters(self, line: str, units: int) -> int:
        """How many characters start within the first `units` of a line."""
        for index, character in enumerate(line):
            if units <= 0:
                return index
            units -= self.units(character)
        return len(line)


class Translator:
    def __init__(self, columns: Columns) -> None:
        self._columns = columns

    def uri(self, place: Place) -> str:
        """Only an editor that has a notebook open has real URIs for its cells."""
        return Path(place.file.path).as_uri() + (f"#cell={place.cell}" if place.cell else "")

    def location(self, place: Place) -> types.Location:
        start, end = (
            types.Position(at.row - 1, self._columns.units(place.file.lines[at.row - 1][: at.column - 1]))
            for at in (place.start, place.end)
        )
        return types.Location(self.uri(place), types.Range(start, end))

    def diagnostic(self, found: Diagnostic) -> types.Diagnostic:
        evidence = [
            types.DiagnosticRelatedInformation(self.location(found.locate(note.site)), note.message)
            for note in found.finding.related
        ]
        return types.Diagnostic(
            range=self.location(found.place).range,
            message=one_line_message(found.finding),
            severity=SEVERITIES[found.rule.severity],
            code=found.rule.code,
            source=SOURCE,
            related_information=evidence or None,
        )

    def by_uri(self, diagnostics: Sequence[Diagnostic]) -> dict[str, list[types.Diagnostic]]:
        grouped: dict[str, list[types.Diagnostic]] = {}
        for found in diagnostics:
            grouped.setdefault(self.uri(found.place), []).append(self.diagnostic(found))
        return grouped


def render(diagnostics: Sequence[Diagnostic]) -> str:
    """A `PublishDiagnosticsParams` for each file with findings. Columns count UTF-16 units, the protocol's default."""
    converter = converters.get_converter()
    grouped = Translator(Columns()).by_uri(diagnostics)
    return as_document([converter.unstructure(types.PublishDiagnosticsParams(*x)) for x in grouped.items()])
