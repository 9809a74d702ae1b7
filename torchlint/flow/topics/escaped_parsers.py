"""Notices when a parser reaches code that we cannot see, which may add options to it."""

from __future__ import annotations

from torchlint.flow import watch
from torchlint.flow.contents import leaves
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.parsers import PARSER, Parser, Parsers
from torchlint.flow.values import Value


@watch.unseen_call
def _unseen_call(m: Machine, name: str, call: Invocation, receiver: Value | None) -> None:
    if m.project.scripts and not m.forward and m.ledger(Parsers).made:
        if name.startswith("add_argument") and not name.endswith("group"):
            _open(*m.ledger(Parsers).made)
        _open(*(leaf for value in (*call.values(), receiver) if value for leaf in leaves(value, 2)))


@watch.library_call("*")
def _library_call(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if m.project.scripts and not name.startswith((PARSER, "builtins.", "torch.")):
        _open(*call.values())


def _open(*values: Value) -> None:
    for value in values:
        if isinstance(value, Parser):
            value.grammar.is_open = True
