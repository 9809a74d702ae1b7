"""Expands words as the shell does: quotes, variables, a few command substitutions, and splitting."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from torchlint.findings import Site
from torchlint.launch import substitutions
from torchlint.launch.model import HOLE, Word
from torchlint.launch.state import Text, as_word, spelled, unknown

if TYPE_CHECKING:
    from tree_sitter import Node

    from torchlint.launch.shell import Shell

MOST_ITEMS = 200
MOST_CHARACTERS = 20_000
_BRACES = re.compile(r"([^{}]*)\{(?:(\d+)\.\.(\d+)|([^{}]*,[^{}]*))\}([^{}]*)")
_ESCAPE = re.compile(r"\\(.)")
_QUOTED_ESCAPE = re.compile(r'\\([$`"\\])')
_TOKEN = re.compile(r"\\\n|\$(?P<name>\d|[A-Za-z_][A-Za-z_0-9]*)|(?P<text>(?:\\.|[^\\$])+|\$)")
_SPECIAL = re.compile(r"""[$`"'\\*?\[{~]""")
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion")


def expand(shell: Shell, nodes: Sequence[Node]) -> list[Word]:
    """The arguments that some nodes of a command come to."""
    return [as_word(text, shell.file.site(nodes[0])) for text in fields(shell, nodes)]


def fields(shell: Shell, nodes: Sequence[Node]) -> list[Text]:
    found: list[Text] = []
    text = shell.file.text
    written = ""
    for group in _adjoining(text, nodes):
        site = Site(shell.file.path, group[0].start_byte, group[-1].end_byte)
        previous, written = written, text[site.start : site.end]
        if not _SPECIAL.search(written):
            found.append((Word(written, site),))
        elif _is_left_to_fill_in(shell, previous, written, found):
            found.append(unknown(site))
        elif (braces := _BRACES.fullmatch(written)) and not _SPECIAL.search(written.replace("{", "")):
            found += _unfold(braces, site)
        else:
            found += _split([part for node in group for part in _parts(shell, node, is_quoted=False)], site)
    return found


def _is_left_to_fill_in(shell: Shell, flag: str, written: str, before: Sequence[Text]) -> bool:
    """Whether a flag's value is a variable that the script sets to the empty string."""
    name = re.fullmatch(r'"?\$\{?([A-Za-z_]\w*)\}?"?', written)
    variable = name and shell.state.variables.get(name[1])
    if not (variable and variable.spellings() == [""] and before) or spelled(before[0]) in ("[", "test"):
        return False
    return bool(re.fullmatch(r"--?[A-Za-z][-\w.]*", flag))


def string(shell: Shell, node: Node | None) -> Text:
    """The value of a word that is not split, such as the right side of an assignment."""
    if node is None:
        return ()
    text = tuple(piece or Word(" ", shell.file.site(node)) for piece, _ in _parts(shell, node, is_quoted=True))
    return text if sum(len(piece.text) + 1 for piece in text) < MOST_CHARACTERS else unknown(shell.file.site(node))


def split(text: Text, site: Site) -> list[Word]:
    return [as_word(field, site) for field in _split([(piece, True) for piece in text], site)]


def _adjoining(text: str, nodes: Sequence[Node]) -> list[list[Node]]:
    """The parser breaks a word at a continued line, and the shell does not."""
    groups: list[list[Node]] = []
    for node in nodes:
        if groups and text[groups[-1][-1].end_byte : node.start_byte] in ("", "\\\n"):
            groups[-1].append(node)
        else:
            groups.append([node])
    return groups


def _unfold(braces: re.Match[str], site: Site) -> list[Text]:
    before, first, last, listed, after = braces.groups()
    items = listed.split(",") if listed else sequence([first, last])
    return [(Word(f"{before}{item}{after}", site),) for item in items]


def sequence(bounds: Sequence[str]) -> list[str]:
    if not all(re.fullmatch(r"0|[1-9]\d{0,8}", bound) for bound in bounds) or not 0 < len(bounds) < 4:
        return [HOLE]
    first, step = int(bounds[0]) if bounds[1:] else 1, int(bounds[1]) if bounds[2:] else 1
    numbers = range(first, int(bounds[-1]) + 1, step or 1)
    return [str(number) for number in numbers] if 0 < len(numbers) <= MOST_ITEMS else [HOLE]


Part = tuple[Word | None, bool]
"""A piece, and whether blanks split it. None is the border between two items of an array."""


def _split(parts: Sequence[Part], site: Site) -> list[Text]:
    found: list[list[Word]] = [[]]
    for piece, is_split in parts:
        if piece is None:
            found.append([])
        elif not is_split:
            found[-1].append(piece)
        elif not piece.text and piece.is_default:
            found[-1] += unknown(site)
        else:
            path, start, end = piece.site
            is_verbatim = end - start == len(piece.text)
            for match in re.finditer(r"([ \t\n]+)|[^ \t\n]+", piece.text):
                where = Site(path, start + match.start(), start + match.end()) if is_verbatim else piece.site
                if match[1]:
                    found.append([])
                else:
                    is_glob = re.search("[*?]", match[0])
                    found[-1].append(Word(HOLE if is_glob else match[0], where, piece.is_default))
    return [tuple(field) for field in found if field]


def _parts(shell: Shell, node: Node, is_quoted: bool) -> Iterator[Part]:
    written, site, kind = shell.file.source(node), shell.file.site(node), node.type
    inside = Site(site.path, site.start + 1, site.end - 1)
    if kind in ("concatenation", "command_name"):
        if not is_quoted and any(child.type == "word" and shell.file.source(child) in "{[" for child in node.children):
            yield Word(HOLE, site), False
            return
        for child in node.children:
            yield from _parts(shell, child, is_quoted)
    elif kind == "string":
        yield from _quoted(shell, node, inside)
    elif kind == "raw_string":
        yield Word(written[1:-1], inside), False
    elif kind in _EXPANSIONS:
        yield from _substituted(shell, substitutions.substitute(shell, node), site, is_quoted)
    elif kind in ("word", "number", "variable_name", "extglob_pattern", "regex") or not node.is_named:
        if written.startswith("~") or re.search(r"\$(?!\w)|`" if is_quoted else r"\$(?!\w)|[`*?\[{]", written):
            yield Word(HOLE, site), False
        else:
            yield from _literal(shell, site, _ESCAPE, is_quoted)
    else:
        yield Word(HOLE, site), False


def _literal(shell: Shell, site: Site, escape: re.Pattern[str], is_quoted: bool) -> Iterator[Part]:
    """Text in which only `$name` and backslashes are special."""
    for token in _TOKEN.finditer(shell.file.text, site.start, site.end):
        where = Site(site.path, *token.span())
        if token["name"]:
            yield from _substituted(shell, [substitutions.value_of(shell, token["name"], where)], where, is_quoted)
        elif token["text"]:
            yield Word(escape.sub(r"\1", token["text"]), where), False


def _substituted(shell: Shell, items: Sequence[Text], site: Site, is_quoted: bool) -> Iterator[Part]:
    separators = shell.state.variables.get("IFS")
    is_split_otherwise = separators and separators.items != () and not is_quoted
    for index, item in enumerate([unknown(site)] if is_split_otherwise else items):
        if index:
            yield None, False
        for piece in item:
            # As in `${name:-"two words"}`.
            is_within = piece.site.path == site.path and site.start < piece.site.start < site.end
            yield piece, not (is_quoted or (is_within and shell.file.text[piece.site.start - 1] in "\"'"))


def _quoted(shell: Shell, node: Node, inside: Site) -> Iterator[Part]:
    path, done, end = inside
    if done == end:
        yield Word("", shell.file.site(node)), False
    for child in (*(child for child in node.children if child.type in _EXPANSIONS), None):
        # The parser may count the blanks before an expansion as a part of it.
        stop = child.end_byte - len(shell.file.source(child).lstrip(" \t\n\\")) if child else end
        yield from _literal(shell, Site(path, done, stop), _QUOTED_ESCAPE, is_quoted=True)
        if child:
            yield from _parts(shell, child, is_quoted=True)
            done = child.end_byte
