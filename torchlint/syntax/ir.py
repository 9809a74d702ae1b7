"""The lowered form of a Python file: all that the later stages know of its syntax.

`start` and `end` are character offsets into the file's text, with line ends read as "\\n".
An expression's span leaves out the parentheses around it, except for a tuple or a generator.
A statement's span runs from its first token (a decorator's `@` included) to its last.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Literal

from msgspec import Raw, Struct, msgpack


class Node(Struct, array_like=True, tag=True, gc=False, eq=False):
    start: int
    end: int


class Name(Node):
    id: str


class Constant(Node):
    value: bool | int | float | str | None


class Opaque(Node):
    """A literal whose value does not matter: bytes, `...`, a complex, huge or infinite number."""


class FString(Node):
    parts: list[Expr]


class Attribute(Node):
    value: Expr
    name: str


class Subscript(Node):
    value: Expr
    index: Expr


class Slice(Node):
    lower: Expr | None
    upper: Expr | None
    step: Expr | None


class Starred(Node):
    value: Expr


class Keyword(Node):
    name: str | None  # None for `**value`
    value: Expr


class Call(Node):
    func: Expr
    args: list[Expr]
    keywords: list[Keyword]


class BinOp(Node):
    op: str
    left: Expr
    right: Expr


class UnaryOp(Node):
    op: Literal["not", "-", "+", "~"]
    operand: Expr


class BoolOp(Node):
    op: Literal["and", "or"]
    left: Expr
    right: Expr


class Compare(Node):
    left: Expr
    ops: list[str]  # as written, with one space in "is not" and "not in"
    comparators: list[Expr]


class IfExp(Node):
    test: Expr
    body: Expr
    orelse: Expr


class Display(Node):
    kind: Literal["list", "tuple", "set"]
    items: list[Expr]


class Dict(Node):
    keys: list[Expr | None]  # None for `**value`
    values: list[Expr]


class Clause(Node):
    target: Expr
    iterable: Expr
    conditions: list[Expr]


class Comprehension(Node):
    kind: Literal["list", "set", "dict", "generator"]
    key: Expr | None
    element: Expr
    clauses: list[Clause]


class Await(Node):
    value: Expr


class Yield(Node):
    value: Expr | None
    delegates: bool


class Walrus(Node):
    name: str
    value: Expr


class Parameter(Node):
    name: str
    kind: Literal["positional", "*", "keyword", "**"]
    annotation: Expr | None
    default: Expr | None


class Function(Node):
    """A `def`, or a lambda: that is named "<lambda>", and its body is one `Return`."""

    name: str
    keyword_start: int  # where `def`, `async def` or `lambda` begins
    decorators: list[Expr]
    parameters: list[Parameter]
    stored_body: _MaybePacked
    is_async: bool
    is_generator: bool

    @property
    def body(self) -> list[Stmt]:
        """Unpacked on first use: most functions of an imported module are never called."""
        if isinstance(self.stored_body, Raw):
            self.stored_body = _block_decoder().decode(self.stored_body)
        return self.stored_body


class Class(Node):
    name: str
    decorators: list[Expr]
    bases: list[Expr]
    body: list[Stmt]


class Evaluate(Node):
    value: Expr


class Assign(Node):
    targets: list[Expr]
    value: Expr


class AnnAssign(Node):
    target: Expr
    annotation: Expr
    value: Expr | None


class AugAssign(Node):
    target: Expr
    op: str  # without the "="
    value: Expr


class Return(Node):
    value: Expr | None


class Raise(Node):
    value: Expr | None


class Break(Node):
    pass


class Continue(Node):
    pass


class Pass(Node):
    """`pass`, or a `type` statement."""


class Delete(Node):
    targets: list[Expr]


class Assert(Node):
    test: Expr


class Declare(Node):
    scope: Literal["global", "nonlocal"]
    names: list[str]


class Alias(Node):
    name: str  # dotted, or "*"
    asname: str | None


class Import(Node):
    names: list[Alias]


class ImportFrom(Node):
    module: str  # empty in `from . import x`
    level: int
    names: list[Alias]


class If(Node):
    """An `elif` is an `If` that stands alone in `orelse` and starts at its keyword."""

    test: Expr
    body: list[Stmt]
    orelse: list[Stmt]


class While(Node):
    test: Expr
    body: list[Stmt]
    orelse: list[Stmt]
    assigned: list[str]  # the plain names that the body binds, at any depth in this scope


class For(Node):
    target: Expr
    iterable: Expr
    body: list[Stmt]
    orelse: list[Stmt]
    assigned: list[str]


class WithItem(Node):
    manager: Expr
    target: Expr | None


class With(Node):
    items: list[WithItem]
    body: list[Stmt]


class Handler(Node):
    name: str | None
    body: list[Stmt]


class Try(Node):
    body: list[Stmt]
    handlers: list[Handler]
    orelse: list[Stmt]
    finalbody: list[Stmt]


class Case(Node):
    values: list[Expr] | None  # None unless the pattern is only literals or dotted names
    captures: list[str]
    guard: Expr | None
    body: list[Stmt]


class Match(Node):
    subject: Expr
    cases: list[Case]


class Module(Struct, array_like=True, gc=False, eq=False):
    body: list[Stmt]
    comments: list[tuple[int, int]]
    multiline_strings: list[tuple[int, int]]
    mutated_attributes: list[str]  # assigned outside any `__init__`, or augmented anywhere
    rebound_names: list[str]  # named by a `global` or `nonlocal` statement
    magics: list[tuple[int, int]] = []  # what is not Python in a notebook, and the rest of its line
    errors: list[tuple[int, str]] = []  # the offset and the cause, for each cell of a notebook that does not parse


Expr = (
    Name
    | Constant
    | Opaque
    | FString
    | Attribute
    | Subscript
    | Slice
    | Starred
    | Call
    | BinOp
    | UnaryOp
    | BoolOp
    | Compare
    | IfExp
    | Display
    | Dict
    | Comprehension
    | Await
    | Yield
    | Walrus
    | Function
)

Stmt = (
    Function
    | Class
    | Evaluate
    | Assign
    | AnnAssign
    | AugAssign
    | Return
    | Raise
    | Break
    | Continue
    | Pass
    | Delete
    | Assert
    | Declare
    | Import
    | ImportFrom
    | If
    | While
    | For
    | With
    | Try
    | Match
)

if TYPE_CHECKING:
    _MaybePacked = list[Stmt] | Raw
else:
    _MaybePacked = Raw  # which makes msgspec leave it packed


@cache
def _block_decoder() -> msgpack.Decoder[list[Stmt]]:
    return msgpack.Decoder(list[Stmt])
