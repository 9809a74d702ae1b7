"""What the definition of an option says about the words that it accepts."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from msgspec.structs import replace

from torchlint.findings import Site
from torchlint.flow import imports, instances
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.parsers import Parser, Parsers
from torchlint.flow.values import TRUE, Class, Const, External, Seq, Value
from torchlint.knowledge import standard
from torchlint.launch.grammar import Option
from torchlint.syntax import ir

_ANNOTATION = re.compile(r"(?P<optional>Optional\[)?(?P<list>[Ll]ist\[)?(?P<type>bool|float|int|str|Literal\[.*?\])\]*")
_CHOICES = re.compile(r"""["']choices["']\s*:\s*([\[(][^\])]*[\])])\s*[,}]""")
_UNREAD_METADATA = re.compile(r"""["'](?:nargs|action|type)["']\s*:""")


def certain(value: Value | None) -> object:
    """A constant's value or what a library's name stands for, and otherwise the value itself."""
    if isinstance(value, External):
        return standard.ARGPARSE_NAMES.get(value.name, value)
    return value.value if isinstance(value, Const) and value.origin is None else value


def define(m: Machine, parser: Parser, name: str, call: Invocation) -> None:
    """For `add_argument`."""
    spellings = [certain(value) for value in call.args[1:]]
    flags = [flag for flag in spellings if isinstance(flag, str) and flag.startswith("-")]
    if call.more_args or not spellings or not all(isinstance(flag, str) for flag in spellings):
        parser.grammar.is_open = True
        return
    m.ledger(Parsers).keywords[call.site] = call.keywords
    action, nargs, kind = (certain(call.keywords.get(key)) for key in ("action", "nargs", "type"))
    if action == "negatable":
        flags += [f"--no-{flag[2:]}" for flag in flags if flag.startswith("--")]
    option = Option(tuple(flags), name, call.site, action="")
    is_conditional = len(m.guards) > parser.guard_depth
    if not flags and is_conditional:
        parser.grammar.is_open = True
    elif call.more_keywords or not (
        action is None or action in (*standard.SWITCH_ACTIONS, "store", "append", "extend")
    ):
        parser.grammar.is_open |= not call.more_keywords  # an action of the user's may load or add options
    elif nargs is None or isinstance(nargs, int) or nargs in ("?", "*", "+", "..."):
        choices = call.keywords.get("choices")
        items = tuple(map(certain, choices.items)) if isinstance(choices, Seq) and choices.is_exact else ()
        written = next((x.value for x in call.node.keywords if x.name == "choices"), None) if call.node else None
        option = replace(
            option,
            nargs=0 if action in standard.SWITCH_ACTIONS else nargs if isinstance(nargs, (int, str)) else None,
            action=str(action or "store"),
            type="str" if kind is None else kind if isinstance(kind, str) else "",
            choices=items if items and not any(isinstance(item, Value) for item in items) else None,
            has_computed_choices=not isinstance(written, ir.Display),
            is_required=certain(call.keywords.get("required")) is True and not is_conditional,
        )
    parser.grammar.add(option)


def define_fields(m: Machine, parser: Parser, cls: Value) -> None:
    """For a data class given to `HfArgumentParser`. The fields of a library's class differ between its versions."""
    if not isinstance(cls, Class) or any(base != "builtins.object" for base in cls.library_bases):
        parser.grammar.is_open = True
    if isinstance(cls, Class):
        for name, (site, statement) in instances.fields(cls).items():
            written, node = m.text_at(site), statement.annotation
            annotation = _unaliased(m, site.path, m.text_at(Site(site.path, node.start, node.end)))
            parser.grammar.is_open |= "aliases" in written
            m.ledger(Parsers).keywords[site] = {"const": TRUE}
            for option in _field_options(name, site, annotation, written):
                parser.grammar.add(option)


def _unaliased(m: Machine, path: str, annotation: str) -> str:
    def original(name: re.Match[str]) -> str:
        value = imports.find(m, m.loaded.namespaces[path].scope, name[0])
        return value.name if isinstance(value, External) else name[0]

    return re.sub(r"""(?<![\w."'])\w+""", original, annotation)


def _field_options(name: str, site: Site, annotation: str, written: str) -> Iterator[Option]:
    option = Option(_spellings(name), name, site, action="")
    plain = re.sub(r"\b\w+\.(?=Optional|List|Literal)|\s*\|\s*None|None\s*\|\s*", "", annotation)
    shape = _ANNOTATION.fullmatch(plain)
    if shape is None or _UNREAD_METADATA.search(written):
        yield option
    elif shape["type"] == "bool":
        yield replace(option, action="store", type="truth", nargs="+" if shape["list"] else "?")
        if re.search(r"=\s*True\b", written):
            yield Option(_spellings(f"no_{name}"), name, site, 0, "store_false")
    else:
        is_literal, listed = shape["type"].startswith("L"), _CHOICES.search(written)
        choices = _literals(shape["type"].removeprefix("Literal") if is_literal else listed[1] if listed else "")
        is_text = not is_literal or (choices and all(isinstance(choice, str) for choice in choices))
        kind = "" if not is_text else "str" if is_literal else shape["type"]
        yield replace(option, action="store", type=kind, nargs="+" if shape["list"] else None, choices=choices)


def _spellings(name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"]))


def _literals(text: str) -> tuple[object, ...] | None:
    try:
        items = ast.literal_eval(text) if text else None
    except (SyntaxError, ValueError, TypeError):
        return None
    return tuple(items) if isinstance(items, (list, tuple)) else None
