"""Turns the text of a file into its IR."""

from __future__ import annotations

import gc

import libcst as cst

from torchlint.syntax import ir
from torchlint.syntax.errors import ParseError
from torchlint.syntax.statements import lower_module

__all__ = ["ParseError", "parse"]


def parse(text: str) -> ir.Module:
    """Parse decoded text that has no BOM and whose lines end in "\\n"."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return lower_module(cst.parse_module(text), text)
    except cst.ParserSyntaxError as error:
        lines = text.split("\n")[: error.raw_line - 1]
        raise ParseError(error.message, min(len(text), sum(len(line) + 1 for line in lines))) from None
    except cst.CSTValidationError as error:
        raise ParseError(str(error), 0) from None
    finally:
        if was_collecting:
            gc.enable()
