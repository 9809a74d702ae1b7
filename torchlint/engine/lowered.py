"""The result of parsing a text, as the bytes that travel between processes and lie in the cache."""

from __future__ import annotations

import msgspec

from torchlint.errors import describe
from torchlint.source.file import MARKED_CELL_GAP
from torchlint.syntax import ir


class Rejected(msgspec.Struct, tag=True):
    """The text is not Python."""

    message: str
    offset: int


class Crashed(msgspec.Struct, tag=True):
    """The fault is ours."""

    reason: str


Lowered = ir.Module | Rejected | Crashed


class _Parsed(msgspec.Struct, tag=True):
    """Gives a module the tag that tells it from the other results."""

    module: ir.Module


_decoder = msgspec.msgpack.Decoder(_Parsed | Rejected | Crashed)


def lower(text: str) -> bytes:
    """`text` is a file's `parser_input`."""
    # Imported here so that a fully cached run never loads libcst.
    from torchlint.syntax.errors import ParseError
    from torchlint.syntax.parse import parse, parse_cells

    cells = text.split(MARKED_CELL_GAP)[:-1]
    try:
        return pack(parse_cells(cells) if cells else parse(text))
    except ParseError as error:
        return pack(Rejected(error.message, error.offset))
    except Exception as error:
        return pack(Crashed(describe(error)))


def pack(lowered: Lowered) -> bytes:
    return msgspec.msgpack.encode(_Parsed(lowered) if isinstance(lowered, ir.Module) else lowered)


def unpack(payload: bytes) -> Lowered:
    try:
        result: _Parsed | Rejected | Crashed = _decoder.decode(payload)
        return result.module if isinstance(result, _Parsed) else result
    except (msgspec.DecodeError, RecursionError) as error:
        return Crashed(describe(error))
