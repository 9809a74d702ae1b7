"""Branches and loops. A branch that we cannot decide is walked both ways, and joined."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from torchlint.launch import conditions, words
from torchlint.launch.model import HOLE
from torchlint.launch.state import spelled, unknown

if TYPE_CHECKING:
    from tree_sitter import Node

    from torchlint.launch.shell import Outcome, Shell

MOST_UNROLLED_STEPS = 3_000
"""After so many statements, the rest of each loop is walked once, with its variable unknown."""


def _branch(
    shell: Shell, outcome: Outcome, tested: Sequence[Node], then: Callable[[], object], otherwise: Callable[[], object]
) -> None:
    if shell.is_stopped:
        return
    if outcome is not None:
        (then if outcome else otherwise)()
        return
    before, ends = shell.state, []
    doubted = {name: before.variables[name] for name in conditions.subjects(shell, tested) if name in before.variables}
    blurred = before.copy()
    blurred.forget(doubted)
    for arm in (then, otherwise):
        shell.state, shell.is_stopped = blurred.copy(), False
        arm()
        ends += [] if shell.is_stopped else [shell.state]
    shell.meet(ends)
    if len(ends) == 2:
        kept = shell.state.variables
        kept.update({name: x for name, x in doubted.items() if kept.get(name) is blurred.variables[name]})


def run_list(shell: Shell, children: Sequence[Node]) -> Outcome:
    left, sign, *right = children
    outcomes = [shell.run(left)]
    goes_on = None if outcomes[0] is None else outcomes[0] == (sign.type == "&&")
    # `train && evaluate` tests nothing about the variables that the first command is given.
    tested = [left] if re.search(r"\[ |\(\(|\b(?:test|grep) ", shell.file.source(left)) else []
    _branch(shell, goes_on, tested, lambda: outcomes.append(shell.run_all(right)), lambda: None)
    return conditions.combine(sign.type, outcomes)


def run_if(shell: Shell, children: Sequence[Node]) -> None:
    kinds = [child.type for child in children]
    start = kinds.index("then")
    end = next((index for index, kind in enumerate(kinds) if kind in ("elif_clause", "else_clause")), len(kinds))
    rest = children[end:]
    is_chained = bool(rest) and rest[0].type == "elif_clause"
    otherwise = partial(run_if, shell, [*rest[0].children, *rest[1:]]) if is_chained else partial(shell.run_all, rest)
    tested = children[:start]
    _branch(shell, shell.run_all(tested), tested, partial(shell.run_all, children[start:end]), otherwise)


def run_case(shell: Shell, node: Node) -> None:
    subject = node.children_by_field_name("value")
    value = conditions.certain(shell, subject[0]) if subject else None

    def try_items(items: Sequence[Node]) -> None:
        if items:
            patterns = items[0].children_by_field_name("value")
            outcome = conditions.combine("||", [conditions.matches(shell, value, x) for x in patterns])
            body = [child for child in items[0].named_children if child not in patterns]
            _branch(shell, outcome, subject, partial(shell.run_all, body), partial(try_items, items[1:]))

    try_items([child for child in node.children if child.type == "case_item"])


def run_for(shell: Shell, node: Node) -> None:
    variable, body = node.children[1], node.children[-1]
    name, site = shell.file.source(variable), shell.file.site(variable)
    listed = node.children_by_field_name("value")
    items = words.fields(shell, listed) if listed and node.children[0].type == "for" else [unknown(site)]
    with shell.until("break"):
        for item in items:
            if shell.is_stopped:
                break
            if spelled(item) == HOLE or shell.reading.steps > MOST_UNROLLED_STEPS:
                shell.state.assign(name, None, site)
                _repeat(shell, [body])
                break
            shell.state.assign(name, (item,), site)
            with shell.until("continue"):
                shell.run(body)


def run_while(shell: Shell, node: Node) -> None:
    if node.type == "c_style_for_statement":
        shell.state.forget(re.findall(r"(\w+)\s*(?:=|\+\+|--)", shell.file.source(node).partition("))")[0]))
    with shell.until("break"):
        _repeat(shell, node.children if node.type == "while_statement" else node.children[-1:])


def _repeat(shell: Shell, body: Sequence[Node]) -> None:
    """Walk a body that runs any number of times. Only the round that forgets nothing more is recorded."""
    while True:
        before = shell.state.copy()
        take_back = shell.reading.mark()
        with shell.until("continue"):
            shell.run_all(body)
        shell.meet([before] if shell.is_stopped else [before, shell.state])
        changed = [
            name for name, x in before.variables.items() if x.spellings() != shell.state.variables[name].spellings()
        ]
        shell.state.forget(changed)
        if not changed and shell.state.folder == before.folder:
            return
        take_back()
