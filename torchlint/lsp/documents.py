"""What is open in the editor. Each change makes a new object, so the analysis can hold on to the old one."""

from __future__ import annotations

import json
import os
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar
from urllib.parse import quote

from lsprotocol import types
from pygls.uris import to_fs_path

from torchlint.report.as_lsp import Columns
from torchlint.source.file import LINE_END, NOTEBOOK_SUFFIX, SourceFile

Changes = Sequence[types.TextDocumentContentChangeEvent]


@dataclass(frozen=True)
class Buffer:
    """The text of a file, or of a notebook's cell."""

    uri: str
    version: int
    text: str
    is_python: bool

    @classmethod
    def of(cls, item: types.TextDocumentItem) -> Buffer:
        return cls(item.uri, item.version, item.text, item.language_id == "python")

    def edited(self, target: types.VersionedTextDocumentIdentifier, changes: Changes, columns: Columns) -> Buffer:
        if target.uri != self.uri:
            return self
        text = self.text
        for change in changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                start, end = (_offset(text, at, columns) for at in (change.range.start, change.range.end))
                text = text[:start] + change.text + text[end:]
            else:
                text = change.text
        return replace(self, version=target.version, text=text)


@dataclass(frozen=True, eq=False)
class Document:
    uri: str
    buffers: tuple[Buffer, ...]
    """One for a file, and one for each cell of a notebook."""

    SUFFIX: ClassVar[str] = ""

    @cached_property
    def saved_path(self) -> str | None:
        """None if it is untitled, or if the editor shows a notebook as text or a text as a notebook."""
        path = to_fs_path(self.uri)
        if not path or not os.path.isabs(path) or not os.path.basename(path):
            return None
        return os.path.normpath(path) if path.endswith(NOTEBOOK_SUFFIX) == isinstance(self, Notebook) else None

    @cached_property
    def path(self) -> str:
        """Its name in the analysis. No import can reach one that is made up."""
        return self.saved_path or os.path.abspath(f"{os.sep}<{quote(self.uri, safe='')}>{self.SUFFIX}")

    @cached_property
    def file(self) -> SourceFile:
        return _source_file(self.path, self.buffers[0].text)

    def edited(self, target: types.VersionedTextDocumentIdentifier, changes: Changes, columns: Columns) -> Document:
        return replace(self, buffers=tuple(buffer.edited(target, changes, columns) for buffer in self.buffers))


class Notebook(Document):
    SUFFIX = NOTEBOOK_SUFFIX

    @classmethod
    def of(cls, params: types.DidOpenNotebookDocumentParams) -> Notebook:
        opened = map(Buffer.of, params.cell_text_documents)
        return cls(params.notebook_document.uri, tuple(_buffers_of(params.notebook_document.cells, opened)))

    @cached_property
    def file(self) -> SourceFile:
        """By way of JSON, which is the form that fixes are applied to."""
        cells = [{"cell_type": "code" if x.is_python else "raw", "source": x.text} for x in self.buffers]
        return SourceFile.decode(self.path, json.dumps({"cells": cells}).encode())

    def changed(self, change: types.NotebookDocumentCellChanges, columns: Columns) -> Document:
        buffers = list(self.buffers)
        if structure := change.structure:
            known = [*buffers, *map(Buffer.of, structure.did_open or ())]
            moved = structure.array
            buffers[moved.start : moved.start + moved.delete_count] = _buffers_of(moved.cells or (), known)
        notebook: Document = replace(self, buffers=tuple(buffers))
        for content in change.text_content or ():
            notebook = notebook.edited(content.document, content.changes, columns)
        return notebook


def _buffers_of(cells: Iterable[types.NotebookCell], known: Iterable[Buffer]) -> Iterator[Buffer]:
    by_uri = {buffer.uri: buffer for buffer in known}
    for cell in cells:
        buffer = by_uri.get(cell.document) or Buffer(cell.document, 0, "", is_python=False)
        yield buffer if cell.kind == types.NotebookCellKind.Code else replace(buffer, is_python=False)


def _offset(text: str, position: types.Position, columns: Columns) -> int:
    """A position past the end of its line, or of the text, stands for that end."""
    start = 0
    line_ends = LINE_END.finditer(text)
    for _ in range(position.line):
        if (end := next(line_ends, None)) is None:
            return len(text)
        start = end.end()
    end = next(line_ends, None)
    return start + columns.characters(text[start : end.start() if end else None], position.character)


def _source_file(path: str, text: str) -> SourceFile:
    """The editor has decoded the text already, so a declared encoding must not be applied to it a second time."""
    data = text.encode("utf-8", "surrogatepass")
    try:
        encoding, _ = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)
        return SourceFile.decode(path, data if encoding == "utf-8-sig" else text.encode(encoding))
    except (SyntaxError, UnicodeError, LookupError):
        file = SourceFile.decode(path, data)
        return file if file.flaw else SourceFile.of_text(path, text)
