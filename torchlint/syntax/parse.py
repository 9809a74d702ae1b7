"""Turns the text of a file into its IR."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from torchlint.syntax import ir
from torchlint.syntax.statements import lower_module
from torchlint.syntax.tree import parse_tree


def parse(text: str) -> ir.Module:
    """Parse decoded text that has no BOM and whose lines end in "\\n", or raise ParseError.

    Text near the nesting limit needs a recursion limit of 20,000 and a stack of 64 MB.
    """
    with _collector_paused():
        return lower_module(parse_tree(text), text)


def parse_cells(cells: Sequence[str]) -> ir.Module:
    """Parse a notebook's code as IPython would. Offsets are those of the cells, each followed by `CELL_GAP`.

    A cell that does not parse is listed in the module's `errors`.
    """
    from torchlint.syntax.cells import lower_cells

    with _collector_paused():
        return lower_cells(cells)


@contextmanager
def _collector_paused() -> Iterator[None]:
    was_collecting = gc.isenabled()
    gc.disable()  # trees have no cycles, and searching them for some takes a third of the time
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()
