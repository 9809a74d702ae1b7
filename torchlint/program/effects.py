"""What importing a module does for a script that uses none of its names."""

from __future__ import annotations

import re
from hashlib import sha256
from typing import NamedTuple

from torchlint.syntax import ir

_EFFECT = re.compile(r"cuda|seed|environ|sys\.path|grad|parse_\w*args|\bimport\b")


class Effects(NamedTuple):
    statements: list[ir.Stmt]
    """The imports, and what looks as if it changes the state."""
    mutated_attributes: list[str]
    rebound_names: list[str]
    digest: bytes
    """Of all the above, wherever in the file it stands."""


def effects_of(module: ir.Module, text: str) -> Effects:
    statements = [x for x in module.body if not _only_declares(x) and _EFFECT.search(text, x.start, x.end)]
    names = module.mutated_attributes, module.rebound_names
    written = ascii([[text[statement.start : statement.end] for statement in statements], names])
    return Effects(statements, *names, sha256(written.encode()).digest()[:12])


def _only_declares(statement: ir.Stmt) -> bool:
    match statement:
        case ir.If(test=ir.Name(id="TYPE_CHECKING") | ir.Attribute(name="TYPE_CHECKING"), orelse=[]):
            return True
    return isinstance(statement, (ir.Function, ir.Class))
