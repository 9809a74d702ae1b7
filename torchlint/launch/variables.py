"""Assignments, declarations, and the builtins that change variables."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from torchlint.launch import words
from torchlint.launch.model import HOLE, Word
from torchlint.launch.state import ARGUMENTS, Text, Variable, as_items, spelled, unknown

if TYPE_CHECKING:
    from tree_sitter import Node

    from torchlint.launch.shell import Shell

BUILTINS = frozenset({"getopts", "let", "mapfile", "read", "readarray", "set", "shift"})


def name_of(shell: Shell, node: Node) -> str:
    return re.split(r"\W", shell.file.source(node), maxsplit=1)[0]


def assign(shell: Shell, node: Node, is_statement: bool = False) -> str:
    name, site, value = name_of(shell, node), shell.file.site(node), node.child_by_field_name("value")
    is_array = value is not None and value.type == "array"
    items: tuple[Text, ...] | None
    if node.children[0].type == "subscript" or (is_array and "]=" in shell.file.source(node)):
        items = None
    elif value and is_array:
        items = tuple(words.fields(shell, [child for child in value.named_children if child.type != "comment"]))
    else:
        items = (words.string(shell, value),)
    if items is not None and node.children[1].type == "+=":
        before = shell.state.variables.get(name)
        old = before.items if before and before.items is not None else (unknown(site),)
        items = (*old, *items) if is_array else ((*(old[0] if old else ()), *items[0]), *old[1:])
    shell.state.assign(name, items if len(items or ()) < words.MOST_CHARACTERS else None, site, is_statement)
    return name


def declare(shell: Shell, node: Node) -> None:
    """`export`, `local`, `declare`, `readonly` or `unset`."""
    keyword, state = node.children[0].type, shell.state
    flags = ""
    for child in node.named_children:
        site, written = shell.file.site(child), shell.file.source(child)
        if written.startswith("-"):
            flags += written
        elif "f" in flags or child.type == "comment":
            continue
        elif child.type not in ("variable_assignment", "variable_name") or "$" in written.partition("=")[0]:
            _declare_computed(shell, keyword, words.expand(shell, [child]))
        elif keyword == "unset":
            state.variables[written] = Variable((), site)
        else:
            name = name_of(shell, child)
            if keyword in ("local", "declare", "typeset") and "g" not in flags:
                shell.shadowed.setdefault(name, state.variables.get(name))
            if child.type == "variable_assignment":
                assign(shell, child)
            if keyword == "export" or "x" in flags:
                state.export(name, site, "n" not in flags)
            elif set(flags) & set("Ailnu") or (keyword == "local" and child.type == "variable_name"):
                state.forget([name])


def _declare_computed(shell: Shell, keyword: str, given: Sequence[Word]) -> None:
    for word in given:
        name, equals, value = word.text.partition("=")
        if HOLE in name:
            shell.state.forget_all()
        elif keyword != "export":
            shell.state.forget([name.partition("[")[0]])
        else:
            if equals:
                shell.state.assign(name, ((word._replace(text=value),),), word.site)
            shell.state.export(name, word.site)


def run_builtin(shell: Shell, command: Sequence[Word]) -> None:
    state, site = shell.state, command[0].site
    given = [word.text for word in command[1:]]
    if command[0].text == "shift":
        arguments = state.variables.get(ARGUMENTS)
        count = given[0] if given else "1"
        if arguments and arguments.items and count.isdecimal() and HOLE not in map(spelled, arguments.items):
            state.assign(ARGUMENTS, arguments.items[int(count) :], site)
        else:
            state.forget([ARGUMENTS])
    elif command[0].text == "set":
        for flag, following in zip(given, [*given[1:], ""], strict=False):
            if re.fullmatch(r"[-+]\w*a\w*", flag) or following == "allexport":
                state.exports_all = flag.startswith("-")
        if given and (given[0] == "--" or given[0][:1] not in "-+"):
            state.assign(ARGUMENTS, as_items(command[1 + (given[0] == "--") :]), site)
    else:
        for name in re.findall(r"(?<![-\w])[A-Za-z_]\w*", " ".join(given)):
            state.assign(name, None, site)
