"""A fix that is safe in a script can change what a notebook's cell shows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from torchlint.findings import Fix
from torchlint.source.file import Cell, SourceFile
from torchlint.syntax import ir


def regraded(fix: Fix, files: Mapping[str, SourceFile], targets: Mapping[str, ir.Module]) -> Fix:
    """A cell shows its last expression, but not once that is in a block or has a statement after it."""
    for edit in fix.edits:
        path, start, end = edit.site
        cell = files[path].cell_at(start)
        last = _shown_expression(targets[path].body, cell) if cell and path in targets else None
        if last is None or fix.risk:
            continue
        is_indented = end == last.start and edit.content.endswith((" ", "\t"))
        if is_indented or (end > last.start and "\n" in edit.content):
            return replace(fix, risk="the cell will no longer show the value of its last expression")
    return fix


def _shown_expression(body: Sequence[ir.Stmt], cell: Cell) -> ir.Stmt | None:
    last = next((each for each in reversed(body) if cell.start <= each.start < cell.end), None)
    match last:
        case ir.With(items=[ir.WithItem(manager=ir.Name(id="%time"))]):
            return _shown_expression(last.body, cell)
        case ir.Evaluate(value=ir.Call(func=ir.Name(id="print" | "%shell"))):
            return None
        case ir.Evaluate() if not cell.file.text.startswith(";", last.end - cell.start):
            return last
    return None
