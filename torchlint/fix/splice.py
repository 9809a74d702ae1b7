"""Puts edits into a file's bytes, and leaves every other byte as it was."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable

from torchlint.findings import Edit, Site
from torchlint.source.file import SourceFile


def splice(file: SourceFile, edits: Iterable[Edit]) -> SourceFile:
    """The edits must not overlap. Raises UnicodeError if the file's encoding cannot hold the result exactly."""
    if file.cells:
        return _splice_cells(file, edits)
    if _as_on_disk(file, 0, len(file.text)).encode(file.encoding) != file.data:
        raise UnicodeError(f"{file.encoding} would not give the same bytes back")
    return SourceFile.decode(file.path, _edited(file, edits).encode(file.encoding))


def localized(file: SourceFile, edit: Edit) -> tuple[SourceFile, Edit]:
    """A notebook's edit as an edit of its cell's own text. Any other stays as it is."""
    cell = file.cell_at(edit.site.start)
    if cell is None:
        return file, edit
    path, start, end = edit.site
    # The line end after a cell's last line is not in the cell.
    content = "\n" * (start > cell.end) + edit.content
    if end > cell.end:
        content = content.removesuffix("\n")
    return cell.file, Edit(Site(path, min(start, cell.end) - cell.start, min(end, cell.end) - cell.start), content)


def _splice_cells(file: SourceFile, edits: Iterable[Edit]) -> SourceFile:
    from torchlint.fix.notebook import with_sources

    by_cell = defaultdict(list)
    for edit in sorted(edits, key=lambda edit: edit.site):
        by_cell[file.cell_at(edit.site.start)].append(localized(file, edit)[1])
    return with_sources(file, {cell.number: _edited(cell.file, inside) for cell, inside in by_cell.items() if cell})


def _edited(file: SourceFile, edits: Iterable[Edit]) -> str:
    pieces = []
    done = 0
    for edit in sorted(edits, key=lambda edit: edit.site):
        pieces += [_as_on_disk(file, done, edit.site.start), content_for_disk(file, edit)]
        done = edit.site.end
    pieces.append(_as_on_disk(file, done, len(file.text)))
    return "".join(pieces)


def content_for_disk(file: SourceFile, edit: Edit) -> str:
    """The edit's content with the file's line ends.

    A line that was only indented or moved within the edit keeps its own end. A new line ends like the edit's first.
    """
    file, edit = localized(file, edit)
    ends = file.line_ends
    first = file.position(edit.site.start).row - 1
    usual = ends[min(first, len(ends) - 1)] if ends else "\n"
    kept: defaultdict[str, deque[str]] = defaultdict(deque)
    for index, line in enumerate(file.text[edit.site.start : edit.site.end].split("\n")[:-1], first):
        kept[line.strip()].append(ends[index])
    *lines, last = edit.content.split("\n")
    return "".join(line + (kept[line.strip()].popleft() if kept[line.strip()] else usual) for line in lines) + last


def _as_on_disk(file: SourceFile, start: int, end: int) -> str:
    *lines, last = file.text[start:end].split("\n")
    first = file.position(start).row - 1
    return "".join(line + file.line_ends[index] for index, line in enumerate(lines, first)) + last
