"""Stands in for the `libcst` package while its parser, an extension module, builds a tree.

The parser looks each node's class up by name and calls it with keywords. libcst's own classes take longer to import
than a script takes to check, and a good part of a parse to fill. These only keep what they are given.
"""

from __future__ import annotations

from types import SimpleNamespace

from msgspec import defstruct


class ParserSyntaxError(Exception):
    def __init__(self, message: str, *, lines: object, raw_line: int, raw_column: int) -> None:
        super().__init__(message)
        self.message, self.raw_line, self.raw_column = message, raw_line, raw_column


class CSTNode(SimpleNamespace):
    # The parser leaves out the fields that are absent.
    annotation = asname = asynchronous = bound = cause = comma = conversion = default = exc = finalbody = None
    format_spec = guard = inner_for_in = keyword = lpar = msg = name = orelse = pattern = rest = returns = rpar = None
    second_colon = star = star_arg = star_kwarg = step = type = type_parameters = value = None


def _struct(name: str, fields: str) -> type:
    return defstruct(name, [(field, object, None) for field in fields.split()], gc=False, eq=False)


# The commonest nodes are quicker and smaller without a dictionary.
Name = _struct("Name", "value lpar rpar")
Integer = _struct("Integer", "value lpar rpar")
Float = _struct("Float", "value lpar rpar")
SimpleString = _struct("SimpleString", "value lpar rpar")
Attribute = _struct("Attribute", "value attr dot lpar rpar")
Call = _struct("Call", "func args lpar rpar whitespace_after_func whitespace_before_args")
Arg = _struct("Arg", "value keyword equal comma star whitespace_after_star whitespace_after_arg")
Element = _struct("Element", "value comma")
Comma = _struct("Comma", "whitespace_before whitespace_after")

# More than half of all nodes are layout, which nothing reads.
_NOTHING = "".format  # takes any keywords, and needs no Python frame
SimpleWhitespace = ParenthesizedWhitespace = TrailingWhitespace = EmptyLine = Newline = Comment = _NOTHING
Dot = AssignEqual = LeftSquareBracket = RightSquareBracket = _NOTHING


def __getattr__(name: str) -> type:
    """Any other class is made when it is first asked for."""
    if not name[0].isupper():
        raise AttributeError(name)
    made: type = globals().setdefault(name, type(name, (CSTNode,), {"__slots__": ()}))
    return made
