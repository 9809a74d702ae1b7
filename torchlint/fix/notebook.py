"""Puts cells' new sources into a notebook's JSON, and leaves every other byte as it was."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping

from torchlint.source.file import SourceFile
from torchlint.source.notebook import notebook_from_cells

_DECODER = json.JSONDecoder()
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def with_sources(notebook: SourceFile, sources: Mapping[int, str]) -> SourceFile:
    """`sources` is by cell number."""
    if not notebook.data:  # an editor's cells, which have no JSON
        texts = {cell.number: cell.file.data.decode() for cell in notebook.cells} | dict(sources)
        return notebook_from_cells(notebook.path, map(texts.get, range(1, max(texts) + 1)))
    document = notebook.data.decode()
    cells = list(_items(document, _member(document, document.index("{"), "cells").start))
    for number in sorted(sources, reverse=True):
        span = _member(document, cells[number - 1].start, "source")
        document = document[: span.start] + _spelled_like(document[span], sources[number]) + document[span.stop :]
    return SourceFile.decode(notebook.path, document.encode())


def _items(document: str, opening: int) -> Iterator[slice]:
    """Where the items of an array lie, or in turn the keys and values of an object."""
    end = opening + 1
    while (gap := _BETWEEN_VALUES.match(document, end)) and document[gap.end()] not in "]}":
        _, end = _DECODER.raw_decode(document, gap.end())
        yield slice(gap.end(), end)


def _member(document: str, opening: int, name: str) -> slice:
    items = _items(document, opening)
    return {json.loads(document[key]): value for key, value in zip(items, items, strict=True)}[name]


def _spelled_like(old: str, source: str) -> str:
    """As a string or a list, with the old value's layout and its spelling of the lines that stay."""
    escapes_unicode = old.isascii() and not "".join(json.loads(old)).isascii()
    spans = list(_items(old, 0)) if old.startswith("[") else None
    if not spans:
        return json.dumps(source if spans is None else _LINE.findall(source), ensure_ascii=escapes_unicode)
    spellings = {json.loads(old[span]): old[span] for span in spans}
    lines = [spellings.get(line) or json.dumps(line, ensure_ascii=escapes_unicode) for line in _LINE.findall(source)]
    opening, closing = old[: spans[0].start], old[spans[-1].stop :]
    separator = old[spans[0].stop : spans[1].start] if len(spans) > 1 else f",{opening[1:]}"
    return opening + separator.join(lines) + closing if lines else "[]"
