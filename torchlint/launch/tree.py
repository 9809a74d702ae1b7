"""Parses a shell file. This is the only module that loads tree-sitter."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from torchlint.findings import Site
from torchlint.syntax import ir

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MOST_CHARACTERS = 500_000
_SHEBANG = re.compile(r"#![ \t]*(?:\S*/)?(?:env[ \t]+(?:-\S+[ \t]+)*)?(\w+)")
_FOREIGN_SHELL = re.compile(r"t?csh|fish|python|perl|ruby|node|expect")


class ShellFile(NamedTuple):
    path: str
    text: str
    root: Node

    def source(self, node: Node) -> str:
        return self.text[node.start_byte : node.end_byte]

    def site(self, node: Node) -> Site:
        return Site(self.path, node.start_byte, node.end_byte)


def parse(path: str, text: str) -> ShellFile | None:
    """None unless all of the file is Bash that we can read."""
    root = None if why_unreadable(text) else _tree(text)
    return None if root is None else ShellFile(path, text, root)


def why_unreadable(text: str) -> str | None:
    shebang = _SHEBANG.match(text)
    if shebang and _FOREIGN_SHELL.match(shebang[1]):
        return f"it is written for {shebang[1]}"
    root = _tree(text)
    if root is None:
        return f"it is over the limit of {MOST_CHARACTERS:,} characters"
    return "it does not parse as Bash" if root.has_error else None


def outline(text: str) -> ir.Module:
    """A shell file's comments, strings and start of code, in the form that suppression and baselines read."""
    root = _tree(text)
    module = ir.Module([], [], [], [], [])
    for node in _descendants(root) if root else ():
        span = node.start_byte, node.end_byte
        if node.type == "comment":
            module.comments.append(span)
        elif node.type in ("string", "raw_string", "ansi_c_string", "heredoc_body") and "\n" in text[slice(*span)]:
            module.multiline_strings.append(span)
    first = next((node for node in root.children if node.type != "comment"), None) if root else None
    if first:
        module.body.append(ir.Pass(first.start_byte, first.end_byte))
    return module


def _descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


@lru_cache(maxsize=16)
def _tree(text: str) -> Node | None:
    if len(text) > MOST_CHARACTERS:
        return None
    # With one byte for each character, the nodes' offsets are those of the text.
    plain = text if text.isascii() else re.sub(r"[^\0-\x7f]", "%", text)
    # The grammar breaks words such as `$a/$b.log` apart, so it is shown plain names, and we expand them ourselves.
    plain = re.sub(r"\$(?=\w)", "_", plain)
    plain = re.sub(r"\\(?=\n*\Z)", " ", plain)
    return _parser().parse(f"{plain}\n".encode()).root_node


@cache
def _parser() -> Parser:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
