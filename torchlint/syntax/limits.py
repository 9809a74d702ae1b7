"""Refuses text that is nested too deeply, before libcst overflows the stack on it and kills the process."""

from __future__ import annotations

import re
from itertools import islice

from msgspec import Struct

from torchlint.syntax.errors import ParseError
from torchlint.syntax.operators import COMPARISON
from torchlint.syntax.tokens import CLOSERS, OPENERS, Token, logical_lines

NESTING_LIMIT = 1000
# Chains and brackets that are each within the limit can still be stacked on one another.
_COMBINED_LIMIT = 3 * NESTING_LIMIT

# Strings and comments are matched only to be passed over. The keywords cannot continue an expression.
_STATEMENT_START = re.compile(
    r"""'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*(?:''')?
      | \"\"\"[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*(?:\"\"\")?
      | '[^'\\\n]*(?:\\.[^'\\\n]*)*'?
      | "[^"\\\n]*(?:\\.[^"\\\n]*)*"?
      | \#[^\n]*
      | \n[ \t]*(def|class|return|import|raise|with|while|assert|elif)[ ]""",
    re.VERBOSE | re.DOTALL,
)
_POSSIBLE_LINK = re.compile(r"[-+*/%@&|^~.(\[{]|<<|>>|or\b|and\b|not\b|if\b|lambda\b|await\b")

# Precedences, from the loosest. The binary operators follow comparisons, and `**` shares a level with the signs.
_BRACKET, _LOOSEST, _CLAUSE, _CONDITIONAL, _OR, _AND, _NOT, _COMPARISON = range(8)
_UNARY, _AWAIT, _TRAILER = 14, 15, 16
_WORD_PRECEDENCE = {"for": _CLAUSE, "if": _CONDITIONAL, "or": _OR, "and": _AND, "not": _NOT, "await": _AWAIT}
_BINARY_LEVELS = ("|", "^", "&", "<< >>", "+ -", "* / // % @", "**")
_BINARY_PRECEDENCE = {op: level for level, ops in enumerate(_BINARY_LEVELS, _COMPARISON + 1) for op in ops.split()}
# These add no depth, and end the chains of this precedence and tighter.
_FLAT_PRECEDENCE = dict.fromkeys(",;=", _LOOSEST) | {"else": _OR} | dict.fromkeys(COMPARISON.values(), _COMPARISON)


def check_nesting(text: str) -> None:
    if not _may_be_too_deep(text):
        return
    open_chains: list[tuple[int, int]] = []  # for each enclosing level: its indentation, the `elif`s so far
    for line in logical_lines(text):
        width = len(line.indentation)
        while open_chains and open_chains[-1][0] > width:
            open_chains.pop()
        elifs = open_chains.pop()[1] if open_chains and open_chains[-1][0] == width else 0
        first = line.tokens[0]
        open_chains.append((width, elifs + (first.text == "elif") if first.text in ("elif", "else") else 0))
        if first.text == "elif" and sum(count for _, count in open_chains) > NESTING_LIMIT:
            raise ParseError(f"chain of `elif`s is longer than the nesting limit of {NESTING_LIMIT:,}", first.start)
        if len(line.tokens) > NESTING_LIMIT:
            _DepthGauge().measure(line.tokens)


def _may_be_too_deep(text: str) -> bool:
    """A quick test that clears nearly all files: no run of statements has enough operators to pass the limit."""
    if text.count("elif") > NESTING_LIMIT:
        return True
    starts = [match.start() for match in _STATEMENT_START.finditer(text) if match.lastindex]
    return any(
        end - start > NESTING_LIMIT and _has_many_links(text[start:end])
        for start, end in zip([0, *starts], [*starts, len(text)], strict=True)
    )


def _has_many_links(code: str) -> bool:
    """The dots and slashes in a table of paths do not count, but the fields of an f-string do."""
    code = _STATEMENT_START.sub(lambda text: text[0] if "{" in text[0] else " ", code)
    return any(islice(_POSSIBLE_LINK.finditer(code), NESTING_LIMIT, None))


class _Chain(Struct):
    """An open bracket, or a run of operators of one precedence."""

    precedence: int
    links: int = 0
    deepest_operand: int = 0
    awaits_colon: bool = False


class _DepthGauge:
    """Bounds the depth of the tree that one logical line would parse to, by operator precedence."""

    def __init__(self) -> None:
        self.chains = [_Chain(_BRACKET)]
        self.brackets = 0
        self.operand_depth = 0  # of what was read last, and is not yet part of a chain

    def measure(self, line: list[Token]) -> None:
        follows_operand = False
        for token in line:
            spelling = token.text
            is_operand = False
            if spelling in OPENERS:
                if follows_operand and spelling != "{":
                    self._link(_TRAILER, token)
                self._open(token, _Chain(_BRACKET, links=0 if follows_operand else 1))
            elif spelling == "lambda":
                self._open(token, _Chain(_BRACKET, awaits_colon=True))  # its commas end nothing outside it
            elif spelling in CLOSERS:
                self._close(token)
                is_operand = True
            elif spelling == ":":
                self._colon(token)
            elif spelling == "," and self._is_in_loop_target():
                self._end_chains(_CLAUSE + 1, token)
            elif spelling in _FLAT_PRECEDENCE:
                self._end_chains(_FLAT_PRECEDENCE[spelling], token)
                self._absorb_operand()
            elif spelling in _WORD_PRECEDENCE:
                self._link(_WORD_PRECEDENCE[spelling], token)
            elif spelling == ".":
                self._link(_TRAILER, token)
            elif spelling in _BINARY_PRECEDENCE and follows_operand:
                self._link(_BINARY_PRECEDENCE[spelling], token)
            elif spelling in ("-", "+", "~"):
                self._link(_UNARY, token)
            else:
                is_operand = token.kind != "operator" or spelling == "..."
            follows_operand = is_operand
        while self.brackets:
            self._close(line[-1])
        self._end_chains(_LOOSEST, line[-1])

    def _is_in_loop_target(self) -> bool:
        """A comma after a comprehension's `for` is part of a target, and the chain of clauses goes on."""
        return self._innermost(_CLAUSE).precedence == _CLAUSE

    def _innermost(self, highest_precedence: int) -> _Chain:
        return next(chain for chain in reversed(self.chains) if chain.precedence <= highest_precedence)

    def _open(self, token: Token, bracket: _Chain) -> None:
        self.chains.append(bracket)
        self.brackets += 1
        if self.brackets > NESTING_LIMIT:
            raise _too_deep(token)

    def _close(self, token: Token) -> None:
        self._end_chains(_LOOSEST, token)
        if self.brackets:
            self.brackets -= 1
            self._pop(token)

    def _colon(self, token: Token) -> None:
        if self._innermost(_BRACKET).awaits_colon:
            self._close(token)
            self._link(_CONDITIONAL, token)  # lambdas and conditionals nest in each other's tails

    def _link(self, precedence: int, token: Token) -> None:
        self._end_chains(precedence + 1, token)
        if self.chains[-1].precedence != precedence:
            self.chains.append(_Chain(precedence))
        self._absorb_operand()
        self.chains[-1].links += 1
        if self.chains[-1].links > NESTING_LIMIT:
            raise _too_deep(token)

    def _end_chains(self, lowest_precedence: int, token: Token) -> None:
        while self.chains[-1].precedence >= lowest_precedence:
            self._pop(token)

    def _absorb_operand(self) -> None:
        chain = self.chains[-1]
        chain.deepest_operand = max(chain.deepest_operand, self.operand_depth)
        self.operand_depth = 0

    def _pop(self, token: Token) -> None:
        self._absorb_operand()
        chain = self.chains.pop()
        self.operand_depth = chain.links + chain.deepest_operand
        if self.operand_depth > _COMBINED_LIMIT:
            raise _too_deep(token)


def _too_deep(token: Token) -> ParseError:
    return ParseError(f"expression is nested deeper than the limit of {NESTING_LIMIT:,}", token.start)
