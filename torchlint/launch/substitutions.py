"""What `$name`, `${name...}`, `$((...))` and `$(...)` stand for."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from torchlint.findings import Site
from torchlint.launch import words
from torchlint.launch.arithmetic import calculate
from torchlint.launch.model import HOLE, Word
from torchlint.launch.state import ARGUMENTS, START, Text, as_word, spelled, unknown

if TYPE_CHECKING:
    from tree_sitter import Node

    from torchlint.launch.shell import Shell

_TOO_LONG_TO_TRIM, _TOO_MANY_STARS = 1000, 3  # the pattern is tried at every cut
_PARAMETER = re.compile(
    r"\$\{?(?P<count>#(?=[\w@*]))?(?P<name>\w+|[@*#])(?:\[(?P<index>[^\]]*)\])?"
    r"(?:(?P<operator>:?[-=+?]|##?|%%?|//?|:)(?P<operand>.*))?",
    re.DOTALL,
)


def substitute(shell: Shell, node: Node) -> Sequence[Text]:
    written, site = shell.file.source(node).lstrip(" \t\n\\"), shell.file.site(node)
    if node.type == "command_substitution":
        return [_output(shell, node, site)]
    if node.type == "arithmetic_expansion":
        return [_number(shell, written[3:-2] if written.startswith("$((") else written[2:-1], site)]
    parameter = _PARAMETER.fullmatch(written[:-1] if written.startswith("${") else written)
    if parameter is None:
        return [unknown(site)]
    name, index, operator = parameter["name"], parameter["index"], parameter["operator"]
    items = _look_up(shell, ARGUMENTS if name == "#" else name, site)
    is_whole = name in "@*#" or index in ("@", "*")
    if not is_whole:
        items = _item(items, spelled(_number(shell, index, site)) if index else "0")
    if parameter["count"] or name == "#":
        is_known = items is not None and HOLE not in "".join(map(spelled, items))
        count = len(items or ()) if is_whole else len(spelled(items[0] if items else ()))
        return [(Word(str(count), site),) if is_known else unknown(site)]
    if operator:
        return _modify(shell, node, parameter, items, is_whole)
    if items is None:
        return [unknown(site)]
    if "*" in (name, index):
        return [_joined(items, site)]
    return items if is_whole else [_first(items, site)]


def value_of(shell: Shell, name: str, site: Site) -> Text:
    items = _look_up(shell, name, site)
    return unknown(site) if items is None else _first(items, site)


def _first(items: tuple[Text, ...], site: Site) -> Text:
    return items[0] if items and items[0] else (Word("", site),)


def _joined(items: Sequence[Text], site: Site) -> Text:
    return tuple(piece for item in items for piece in (Word(" ", site), *item))[1:]


def _look_up(shell: Shell, name: str, site: Site) -> tuple[Text, ...] | None:
    state = shell.state
    if name.isdecimal() and name != "0":
        return _item(_look_up(shell, ARGUMENTS, site), str(int(name) - 1))
    if variable := state.variables.get(ARGUMENTS if name == "*" else name):
        shell.note_read(variable)
        return variable.items
    given = {"0": shell.name, "BASH_SOURCE": shell.file.path, "PWD": state.folder, "SLURM_SUBMIT_DIR": START}
    return ((Word(given[name], site),),) if name in given else None


def _item(items: tuple[Text, ...] | None, index: str) -> tuple[Text, ...] | None:
    """An item that may be any number of words hides the places of those after it."""
    if items is None or not index.isdecimal() or any(spelled(item) == HOLE for item in items[: int(index)]):
        return None
    return items[int(index) : int(index) + 1]


def _number(shell: Shell, expression: str, site: Site) -> Text:
    used: list[Word] = []

    def spell(name: str) -> str:
        used.append(as_word(value_of(shell, name, site), site))
        return used[-1].text

    number = calculate(expression, spell)
    if number is None and re.search(r"\+\+|--|[^=!<>]=[^=]", expression):
        shell.state.forget(re.findall(r"\w+", expression))
    return unknown(site) if number is None else (Word(str(number), site, any(word.is_default for word in used)),)


def _modify(
    shell: Shell, node: Node, parameter: re.Match[str], items: tuple[Text, ...] | None, is_whole: bool
) -> Sequence[Text]:
    name, operator, operand = parameter["name"], parameter["operator"], parameter["operand"]
    site = shell.file.site(node)
    value = HOLE if items is None else " ".join(map(spelled, items))
    if operator[-1] in "-=+":
        is_set = bool(value) or (bool(items) and operator[0] != ":")
        nodes = [x for x in node.children[:-1] if x.start_byte >= site.end - 1 - len(operand)]
        other = _joined([words.string(shell, x) for x in nodes], site)
        other = other if len(nodes) < 2 or " " in operand else unknown(site)
        if value == HOLE:
            is_from_outside = (ARGUMENTS if name.isdecimal() else name) not in shell.state.variables
            if operator[-1] == "+" or not (other and is_from_outside):
                return [unknown(site)]
            other, is_set = tuple(piece._replace(is_default=True) for piece in other), False
        if operator[-1] == "=" and not is_set:
            shell.state.assign(name, (other,), site)
        if operator[-1] == "+":
            return [other if is_set else ()]
        return (items or ()) if is_set else [other]
    if items is not None and operator[-1] == "?":
        return items
    if items is not None and is_whole and operator == ":" and operand.isdecimal() and HOLE not in value:
        return items[max(int(operand) - (name == ARGUMENTS), 0) :]
    if not items or is_whole or HOLE in value or re.search(r"""[$`"'\\]""", operand):
        return [unknown(site)]
    return [(Word(_trimmed(value, operator, operand), site, as_word(items[0], site).is_default),)]


def _trimmed(value: str, operator: str, operand: str) -> str:
    cuts = range(len(value) + 1) if len(value) < _TOO_LONG_TO_TRIM and operand.count("*") < _TOO_MANY_STARS else None
    if cuts and operator[0] == "#":
        rests = [value[cut:] for cut in cuts if fnmatchcase(value[:cut], operand)]
    elif cuts and operator[0] == "%":
        rests = [value[:cut] for cut in reversed(cuts) if fnmatchcase(value[cut:], operand)]
    elif operator[0] == "/" and operand[:1] not in "#%/" and not re.search(r"[*?\[]", operand):
        old, _, new = operand.partition("/")
        return value.replace(old, new, -1 if operator == "//" else 1)
    else:
        return HOLE
    return rests[-1 if operator[1:] else 0] if rests else value


def _output(shell: Shell, node: Node, site: Site) -> Text:
    match shell.capture(node.named_children):
        case [Word() as line]:
            return (line._replace(site=site),)
    return unknown(site)


def output_of(shell: Shell, command: Sequence[Word]) -> Word | None:
    """What a command prints, for those few that scripts use to find their folder or to count."""
    given = [word.text for word in command[1:] if word.text not in ("--", "-f", "-P")]
    if any(HOLE in text or text.startswith("-") for text in given):
        return None
    match command[0].text, given:
        case "pwd", []:
            printed = shell.state.folder
        case "dirname", [path]:
            printed = os.path.dirname(path.rstrip("/")) or "." if path != START else f"{START}/.."
        case "basename", [path] if START not in path:
            printed = os.path.basename(path.rstrip("/"))
        case "realpath" | "readlink", [path]:
            printed = os.path.join(shell.state.folder, path)
        case "echo", _:
            printed = " ".join(given)
        case "seq", _:
            printed = " ".join(words.sequence(given))
        case _:
            return None
    return Word(printed, command[0].site, any(word.is_default for word in command))
