"""Places and edits as the editor knows them: by its own URIs, versions and columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from io import StringIO

from lsprotocol import types

from torchlint.engine.diagnostics import Diagnostic, Place
from torchlint.fix.change import Change
from torchlint.fix.lines import LineMatcher
from torchlint.lsp.documents import Buffer, Document
from torchlint.report.as_lsp import Columns, Translator
from torchlint.source.file import Position, SourceFile


class View(Translator):
    def __init__(self, documents: Iterable[Document], columns: Columns) -> None:
        super().__init__(columns)
        self._documents = {document.path: document for document in documents}

    def uri(self, place: Place) -> str:
        buffer = self._buffer(place)
        return buffer.uri if buffer else super().uri(place)

    def touching(self, diagnostics: Iterable[Diagnostic], uri: str, wanted: types.Range) -> Iterator[Diagnostic]:
        for diagnostic in diagnostics:
            found = self.location(diagnostic.place)
            if found.uri == uri and found.range.start <= wanted.end and wanted.start <= found.range.end:
                yield diagnostic

    def workspace_edit(self, changes: Iterable[Change], *, with_versions: bool) -> types.WorkspaceEdit:
        edits = [edit for change in changes for edit in self._document_edits(change) if edit[1]]
        if not with_versions:
            return types.WorkspaceEdit(changes={target.uri: lines for target, lines in edits})
        return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(*edit) for edit in edits])

    def _buffer(self, place: Place) -> Buffer | None:
        document = self._documents.get(place.file.path)
        return document.buffers[(place.cell or 1) - 1] if document and document.buffers else None

    def _document_edits(
        self, change: Change
    ) -> Iterator[tuple[types.OptionalVersionedTextDocumentIdentifier, list[types.TextEdit]]]:
        cells = zip(change.before.cells, change.after.cells, strict=True)
        pairs: list[tuple[SourceFile, SourceFile, int | None]] = [(x.file, y.file, x.number) for x, y in cells]
        for before, after, cell in pairs or [(*change, None)]:
            top = Place(before, Position(1, 1), Position(1, 1), cell)
            buffer = self._buffer(top)
            target = types.OptionalVersionedTextDocumentIdentifier(self.uri(top), buffer.version if buffer else None)
            yield target, list(self._line_edits(before, after))

    def _line_edits(self, before: SourceFile, after: SourceFile) -> Iterator[types.TextEdit]:
        """Only the lines that differ, so that the cursor, marks and folds stay."""
        old, new = (StringIO(file.data.decode(before.encoding), newline="").readlines() for file in (before, after))
        for kind, first, last, new_first, new_last in LineMatcher(old, new).get_opcodes():
            if kind != "equal":
                place = Place(before, _line_start(before, first), _line_start(before, last))
                yield types.TextEdit(self.location(place).range, "".join(new[new_first:new_last]))


def _line_start(file: SourceFile, index: int) -> Position:
    return Position(index + 1, 1) if index < len(file.lines) else file.position(len(file.text))
