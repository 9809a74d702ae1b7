"""What fixing would change, as a unified diff."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Sequence

from torchlint.fix.change import Change
from torchlint.fix.lines import LineMatcher
from torchlint.report.terminal import CYAN, GREEN, RED, Style, inert
from torchlint.source.paths import shown

COLORS = {"+": GREEN, "-": RED, "@": CYAN}
_BYTE_FOR_BYTE = "latin-1"


def as_patch(change: Change) -> bytes:
    """With the file's own bytes, so that `patch -p0` gives what `--fix` would."""
    name = os.fsencode(inert(shown(change.before.path))).decode(_BYTE_FOR_BYTE)
    if " " in name:
        name += "\t"  # without it, patch ends the name at the space
    before, after = (io.StringIO(file.data.decode(_BYTE_FOR_BYTE), newline="\n").readlines() for file in change)
    lines = _unified(name, before, after, header_end="\n")
    patch = "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)
    return patch.encode(_BYTE_FOR_BYTE)


def for_terminal(change: Change, style: Style) -> str:
    name = shown(change.before.path)
    cells = zip(change.before.cells, change.after.cells, strict=True)
    parts = {f"{name}:cell {old.number}": Change(old.file, new.file) for old, new in cells} or {name: change}
    lines = [inert(line) for title, part in parts.items() for line in _text_diff(title, part)]
    return "\n".join(style.paint(line, COLORS[line[0]]) if line[0] in COLORS else line for line in lines)


def _text_diff(title: str, change: Change) -> Iterator[str]:
    before, after = (file.text.removesuffix("\n").split("\n") for file in change)
    return _unified(title, before, after)


def _unified(title: str, before: Sequence[str], after: Sequence[str], header_end: str = "") -> Iterator[str]:
    """Like `difflib.unified_diff`, which cannot be given another matcher."""
    for number, hunk in enumerate(LineMatcher(before, after).get_grouped_opcodes()):
        if number == 0:
            yield from (f"{sign} {title}{header_end}" for sign in ("---", "+++"))
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        yield f"@@ -{_rows(old_start, old_end)} +{_rows(new_start, new_end)} @@{header_end}"
        for kind, old_start, old_end, new_start, new_end in hunk:
            yield from ((" " if kind == "equal" else "-") + line for line in before[old_start:old_end])
            if kind != "equal":
                yield from ("+" + line for line in after[new_start:new_end])


def _rows(start: int, end: int) -> str:
    """An empty range is named by the row before it."""
    return str(end) if end - start == 1 else f"{min(start + 1, end)},{end - start}"
