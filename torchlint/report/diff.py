"""What fixing would change, as a unified diff."""

from __future__ import annotations

import difflib
import io
import os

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
    name = inert(shown(change.before.path))
    before, after = (file.text.removesuffix("\n").split("\n") for file in change)
    lines = map(inert, difflib.unified_diff(before, after, name, name, lineterm=""))
    return "\n".join(style.paint(line, COLORS[line[0]]) if line[0] in COLORS else line for line in lines)
