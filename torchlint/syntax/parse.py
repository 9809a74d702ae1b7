"""Turns the text of a file into its IR."""

from __future__ import annotations

import gc

from torchlint.syntax import ir
from torchlint.syntax.errors import ParseError
from torchlint.syntax.statements import lower_module
from torchlint.syntax.tree import parse_tree

__all__ = ["ParseError", "parse"]


def parse(text: str) -> ir.Module:
    """Parse decoded text that has no BOM and whose lines end in "\\n", or raise ParseError.

    Text near the nesting limit needs a recursion limit of 20,000 and a stack of 64 MB.
    """
    was_collecting = gc.isenabled()
    gc.disable()  # trees have no cycles, and searching them for some takes a third of the time
    try:
        return lower_module(parse_tree(text), text)
    finally:
        if was_collecting:
            gc.enable()
