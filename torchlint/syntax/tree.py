"""Gets libcst's tree for any text that Python accepts, and a useful error for any other."""

from __future__ import annotations

from torchlint.syntax.diagnosis import find_cause, offset_of, reworded
from torchlint.syntax.errors import ParseError
from torchlint.syntax.indentation import with_plain_indentation
from torchlint.syntax.limits import check_nesting
from torchlint.syntax.parser import cst, parse_module
from torchlint.syntax.tokens import logical_lines


def parse_tree(text: str) -> cst.Module:
    """The tree has the tokens of `text` in their order, but not always its indentation or spare parentheses."""
    if (nul := text.find("\0")) >= 0:
        raise ParseError("NUL byte: this is a binary file, or text in UTF-16", nul)
    check_nesting(text)
    try:
        return parse_module(text)
    except cst.ParserSyntaxError as error:
        complaint = error
    except UnicodeEncodeError as error:
        raise ParseError("lone surrogate, which is not a character", error.start) from None
    return _parse_reindented(text, complaint)


def _parse_reindented(text: str, complaint: cst.ParserSyntaxError) -> cst.Module:
    try:
        reindented = with_plain_indentation(_with_bare_annotated_targets(text))
    except ParseError as misindented:
        parser_error = reworded(text, complaint.message, complaint.raw_line, complaint.raw_column)
        is_earlier = _has_position(complaint) and "\n" in text[parser_error.offset : misindented.offset]
        raise _best_explanation(text, parser_error if is_earlier else misindented) from None
    try:
        return parse_module(reindented)
    except cst.ParserSyntaxError as error:
        if not _has_position(error):
            raise find_cause(text, len(text)) or reworded(text, error.message, 1, 0) from None
        # Only the start of a line was changed, so columns agree when they are counted from its end.
        line = error.raw_line
        shift = _length_of_line(text, line) - _length_of_line(reindented, line)
        raise _best_explanation(text, reworded(text, error.message, line, max(0, error.raw_column + shift))) from None


def _with_bare_annotated_targets(text: str) -> str:
    """`(a): int` as `a  : int`, since libcst refuses the parentheses."""
    pieces = []
    copied = 0
    for line in logical_lines(text):
        if len(line.tokens) < 4:
            continue
        opening, name, closing, colon = line.tokens[:4]
        spelling = text[opening.start : closing.start + 1]
        if (opening.text, name.kind, closing.text, colon.text) == ("(", "word", ")", ":") and "\n" not in spelling:
            pieces += [text[copied : opening.start], name.text.ljust(len(spelling))]
            copied = closing.start + 1
    return "".join([*pieces, text[copied:]])


def _has_position(error: cst.ParserSyntaxError) -> bool:
    return error.message.startswith("parser error")


def _best_explanation(text: str, error: ParseError) -> ParseError:
    return find_cause(text, error.offset) or error


def _length_of_line(text: str, line: int) -> int:
    return offset_of(text, line, len(text)) - offset_of(text, line, 0)
