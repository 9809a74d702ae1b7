"""Runs a simple command: its assignments, and the builtins that steer the shell itself."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from torchlint.findings import Site
from torchlint.knowledge.shell import INERT_COMMANDS
from torchlint.launch import launchers, substitutions, variables, words
from torchlint.launch.model import HOLE, Word
from torchlint.launch.state import ARGUMENTS, Variable, as_items

if TYPE_CHECKING:
    from tree_sitter import Node

    from torchlint.launch.shell import Shell

_ESCAPED_BLANK = re.compile(r"[ \t]+(\\[ \t])[ \t]*(?:#.*)?$", re.MULTILINE)
_ACTIVATES_ENVIRONMENT = re.compile(r"activate|conda|bashrc|profile|modules|lmod|venv")


def run_redirected(shell: Shell, node: Node) -> bool | None:
    body, *redirects = node.children
    more: list[Node] = []
    following: list[Node] = []
    for redirect in redirects:
        if redirect.type == "heredoc_redirect":
            shell.reading.suspect(shell.file.source(redirect), shell.file.site(body))
            following += [x for x in redirect.children if x.type == "pipeline"]
            following += redirect.children_by_field_name("right")
        # The parser takes the arguments after a redirection for more of its targets.
        more += redirect.children_by_field_name("destination")[1:] + redirect.children_by_field_name("argument")
    if re.search(r"<[\w./ -]+>", shell.file.text[body.end_byte : node.end_byte]):  # a placeholder, such as <path>
        more = redirects
    last = body
    while last.type in ("list", "pipeline", "negated_command"):
        last = last.children[-1]
    shell.stray_arguments[last] = more
    outcome = shell.run(body)
    shell.run_all(following)
    return outcome


def run(shell: Shell, nodes: Sequence[Node]) -> bool | None:
    text = shell.file.text
    for index in range(1, len(nodes)):
        # The parser sometimes lets a command run on into the next line.
        if nodes[index].type == "comment" or _is_line_end(text, nodes[index - 1], nodes[index]):
            run(shell, nodes[:index])
            rest = [node for node in nodes[index:] if node.type != "comment"]
            return run(shell, rest) if rest and not shell.is_stopped else None
    count = next((index for index, node in enumerate(nodes) if node.type != "variable_assignment"), len(nodes))
    if count == len(nodes):
        for node in nodes:
            variables.assign(shell, node, is_statement=count == 1)
        return None
    head = shell.file.source(nodes[count])
    if head in ("echo", "printf") and shell.printed is None and "-v" not in map(shell.file.source, nodes):
        return True
    command = words.expand(shell, nodes[count:]) + _stray_blank(shell, nodes[-1])
    hidden = {name: shell.state.variables.get(name) for name in (variables.name_of(shell, x) for x in nodes[:count])}
    for node in nodes[:count]:
        shell.state.export(variables.assign(shell, node), shell.file.site(node))
    site = Site(shell.file.path, nodes[0].start_byte, nodes[-1].end_byte)
    outcome = _execute(shell, command, site) if command else None
    shell.restore(hidden)
    return outcome


def _is_line_end(text: str, before: Node, after: Node) -> bool:
    return "\n" in text[before.end_byte : after.start_byte].replace("\\\n", "")


def _stray_blank(shell: Shell, last: Node) -> list[Word]:
    """A backslash with a blank after it continues no line. It makes an argument, which the parser drops."""
    found = _ESCAPED_BLANK.match(shell.file.text, last.end_byte)
    return [Word(" ", Site(shell.file.path, *found.span(1)))] if found else []


def _execute(shell: Shell, command: list[Word], site: Site) -> bool | None:
    name, state = command[0].text, shell.state
    if name in shell.functions:
        shell.call(name, as_items(command[1:]), site)
    elif name in ("true", "false", ":"):
        return None if command[0].is_default else name != "false"
    elif name in ("cd", "pushd", "popd"):
        folders = [word.text for word in command[1:] if word.text not in ("--", "-P", "-L")]
        _change_folder(shell, name, folders[0] if folders and folders[0] != "-" else None, site)
        return True
    elif name in ("break", "continue", "return", "exit"):
        if name in ("break", "continue") and command[1:]:
            state.forget_all()
        shell.stop(name)
    elif name in variables.BUILTINS or (name == "printf" and command[1:] and command[1].text == "-v"):
        variables.run_builtin(shell, command)
    elif name in ("source", ".") and command[1:]:
        _source(shell, command[1], command[2:], site)
    elif name == "eval":
        _evaluate(shell, command[1:], site)
    else:
        shell.show(substitutions.output_of(shell, command) if shell.printed is not None else None)
        if name not in INERT_COMMANDS:
            launchers.start(shell, command, site)
    return None


def _change_folder(shell: Shell, command: str, folder: str | None, site: Site) -> None:
    state = shell.state
    slot = "OLDPWD" if command == "cd" else "DIRSTACK"
    kept = state.variables.get(slot)
    earlier = (kept.items or ()) if kept else ()
    here = ((Word(state.folder, site),),)
    state.variables[slot] = Variable(earlier[1:] if command == "popd" else here + earlier * (command == "pushd"), site)
    state.folder = os.path.join(state.folder, folder) if folder else earlier[0][0].text if earlier else HOLE


def _source(shell: Shell, path: Word, arguments: Sequence[Word], site: Site) -> None:
    file = shell.reading.open_script(shell.state.folder, path.text)
    if file is None:
        if not _ACTIVATES_ENVIRONMENT.search(shell.file.text, site.start, site.end):
            shell.state.forget_all()
        return
    hidden = {ARGUMENTS: shell.state.variables.get(ARGUMENTS)} if arguments else {}
    if arguments:
        shell.state.assign(ARGUMENTS, as_items(arguments), site)
    shell.include(file, file.root)
    shell.restore(hidden)


def _evaluate(shell: Shell, given: Sequence[Word], site: Site) -> None:
    command = launchers.plain_command(given)
    if command and any(launchers.is_starter(word) for word in command):
        launchers.start(shell, [Word("env", site), *command], site)
    elif not _ACTIVATES_ENVIRONMENT.search(shell.file.text, site.start, site.end):
        shell.reading.suspect(" ".join(word.text for word in given), site)
        shell.state.forget_all()
