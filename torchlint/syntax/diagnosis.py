"""Finds the place and the cause of a syntax error.

libcst reports its tokenizer's errors on line 1, and an unclosed bracket wherever parsing gave up.
"""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from torchlint.syntax.errors import ParseError
from torchlint.syntax.tokens import CLOSERS, OPENERS, Token, logical_lines

_CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7}|={7}|\|{7})(?: |$)", re.MULTILINE)
_LIBCST_WRAPPING = re.compile(r"^(?:parser|tokenizer) error: | at byte range \d+\.\.\d+$")
_UNSUPPORTED = re.compile(r"unsupported syntax on line (\d+): (.*)")
_REWORDED = {"shorter concatenated string": "more adjacent strings than the limit of 3,000"}
_LONG_INTEGER = re.compile(r"(?:0[xX][0-9a-fA-F]+|[0-9]+)[lL]")
_OLD_OCTAL = re.compile(r"0+[1-9][0-9]*")
_LONGEST_MESSAGE = 120


def reworded(text: str, message: str, line: int, column: int) -> ParseError:
    """libcst's complaint about `text` in plain words; `line` counts from 1."""
    if unsupported := _UNSUPPORTED.match(message):
        line, column, message = int(unsupported[1]), 0, _REWORDED.get(unsupported[2], unsupported[2])
    plain = _LIBCST_WRAPPING.sub("", message.strip()).partition("\n")[0][:_LONGEST_MESSAGE]
    plain = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in plain)
    return ParseError(plain[:1].lower() + plain[1:], offset_of(text, line, column))


def offset_of(text: str, line: int, column: int) -> int:
    """The offset of a position, kept within its line and before the blanks that end the text."""
    start = sum(len(earlier) + 1 for earlier in text.split("\n", line - 1)[: line - 1])
    end = text.find("\n", start)
    return min(start + column, end if end >= 0 else len(text), len(text.rstrip()))


def find_cause(text: str, failure: int) -> ParseError | None:
    """A better explanation than the parser's for its failure at this offset, if there is one."""
    for line in logical_lines(text):
        if line.start > failure:
            break
        tokens = line.tokens
        if cause := _conflict(text, tokens) or _lookalike(tokens) or _python2(tokens) or _unbalanced(tokens):
            return cause
    return None


def _conflict(text: str, line: list[Token]) -> ParseError | None:
    for token in line:
        if token.kind == "operator" and _CONFLICT_MARKER.match(text, token.start):
            return ParseError("unresolved merge conflict marker", token.start)
    return None


def _lookalike(line: list[Token]) -> ParseError | None:
    """Pasted code brings no-break spaces, curly quotes and wide brackets, which are hard to tell from the real ones."""
    for token in line:
        for offset, character in enumerate(token.text if token.kind == "word" else "", token.start):
            if not f"a{character}".isidentifier() and (name := unicodedata.name(character, None)):
                return ParseError(f"the character U+{ord(character):04X} ({name.lower()}) is not Python", offset)
    return None


def _unbalanced(line: list[Token]) -> ParseError | None:
    opened: list[Token] = []
    for token in line:
        if token.kind == "unterminated":
            return ParseError("string is never closed", token.start)
        if token.text in OPENERS:
            opened.append(token)
        elif token.text in CLOSERS:
            if not opened:
                return ParseError(f"`{token.text}` closes nothing", token.start)
            opening = opened.pop().text
            if OPENERS[opening] != token.text:
                return ParseError(f"`{token.text}` does not match the open `{opening}`", token.start)
    return ParseError(f"`{opened[-1].text}` is never closed", opened[-1].start) if opened else None


def _python2(line: list[Token]) -> ParseError | None:
    for index, token in enumerate(line):
        if form := _python2_form(line, index):
            return ParseError(f"Python 2 code is not supported ({form})", token.start)
        if token.text == "async" and [x.text for x in line[index + 1 : index + 2]] == ["="]:
            return ParseError("`async` is a keyword since Python 3.7; PyTorch renamed it `non_blocking`", token.start)
    return None


def _python2_form(line: list[Token], index: int) -> str | None:
    token = line[index]
    following = line[index + 1] if index + 1 < len(line) else None
    if token.kind == "number":
        if _LONG_INTEGER.fullmatch(token.text):
            return "an `L` after an integer"
        return "an octal number without `0o`" if _OLD_OCTAL.fullmatch(token.text) else None
    if token.text == "<>":
        return "the `<>` operator"
    if token.text == "`" and following is not None and following.text != "`":
        return "backticks"
    if token.kind == "string" and token.text.lower().startswith("ur"):
        return "a `ur` string"
    if following is None or (index > 0 and line[index - 1].text not in (":", ";")):
        return None
    if token.text in ("print", "exec") and following.kind != "operator":
        return None if keyword.iskeyword(following.text) else f"`{token.text}` as a statement"
    if token.text == "def" and _unpacks_a_parameter(line[index:]):
        return "a tuple as a parameter"
    if token.text == "raise" and _has_bare_comma(line[index:]):
        return "`raise Error, message`"
    return None


def _unpacks_a_parameter(tokens: list[Token]) -> bool:
    for (token, depth), (following, _) in pairwise(_with_depths(tokens)):
        if depth == 1 and token.text in ("(", ",") and following.text == "(":
            return True
        if depth == 0 and token.text == ")":
            break
    return False


def _has_bare_comma(tokens: list[Token]) -> bool:
    separators = (token.text for token, depth in _with_depths(tokens) if depth == 0 and token.text in (",", ";"))
    return next(separators, None) == ","


def _with_depths(tokens: list[Token]) -> Iterator[tuple[Token, int]]:
    """Each token, with the number of brackets that are open after it."""
    depth = 0
    for token in tokens:
        depth += (token.text in OPENERS) - (token.text in CLOSERS)
        yield token, depth
