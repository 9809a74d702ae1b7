"""The registry of library calls that need code to describe them."""

from __future__ import annotations

from collections.abc import Callable

from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import Value
from torchlint.knowledge import lookup

Handler = Callable[[Machine, Invocation], Value | None]
"""Returns None to leave the call to the tables. A method's handler gets the object as its first argument."""

HANDLERS: dict[str, Handler] = {}


def handles(names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(lookup.expand(names), handler))
        return handler

    return register
