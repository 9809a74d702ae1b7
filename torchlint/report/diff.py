"""What fixing would change, as a unified diff."""

from __future__ import annotations

import difflib
import io
import os
from collections.abc import Iterator

from torchlint.fix.change import Change
from torchlint.report.terminal import CYAN, GREEN, RED, Style, inert
from torchlint.source.paths import shown

COLORS = {"+": GREEN, "-": RED, "@": CYAN}


def as_patch(change: Change) -> bytes:
    """With the file's own bytes, so that `patch -p0` gives what `--fix` would."""
    name = os.fsencode(inert(shown(change.before.path)))
    if b" " in name:
        name += b"\t"  # without it, patch ends the name at the space
    before, after = (io.BytesIO(file.data).readlines() for file in change)
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, name, name)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def for_terminal(change: Change, style: Style) -> str:
    name = shown(change.before.path)
    cells = zip(change.before.cells, change.after.cells, strict=True)
    parts = {f"{name}:cell {old.number}": Change(old.file, new.file) for old, new in cells} or {name: change}
    lines = [inert(line) for title, part in parts.items() for line in _text_diff(title, part)]
    return "\n".join(style.paint(line, COLORS[line[0]]) if line[0] in COLORS else line for line in lines)


def _text_diff(title: str, change: Change) -> Iterator[str]:
    before, after = (file.text.removesuffix("\n").split("\n") for file in change)
    return difflib.unified_diff(before, after, title, title, lineterm="")
