"""The one error that parsing raises. It lives apart, so that catching it does not import libcst."""

from __future__ import annotations


class ParseError(Exception):
    """The text is not Python 3, or is nested past the limit. `offset` counts characters."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message, offset)
        self.message = message
        self.offset = offset

    def __str__(self) -> str:
        return self.message
