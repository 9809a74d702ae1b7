"""Adds an argument to a call, or replaces one."""

from __future__ import annotations

import re

from torchlint.findings import Edit, Site
from torchlint.flow.record import Run
from torchlint.program.document import Document
from torchlint.syntax import ir

_CLOSERS = re.compile(r"(?:\s|#[^\n]*\n|\\\n)*\)")


def set_argument(run: Run, site: Site, name: str, value: str, position: int | None = None) -> list[Edit]:
    """Give a call a keyword, or replace what it has. Empty if its arguments are not spelled out."""
    document = Document(run.project, site.path)
    call = document.node_at(site, ir.Call)
    if call is None or any(isinstance(x, ir.Starred) for x in call.args) or not all(x.name for x in call.keywords):
        return []
    given = [x.value for x in call.keywords if x.name == name] + ([] if position is None else call.args[position:][:1])
    if given:
        return [Edit(document.site(given[0]), value)]
    return add_argument(document, call, f"{name}={value}")


def add_argument(document: Document, call: ir.Call, text: str) -> list[Edit]:
    """Put it last, on a line of its own if the last argument has one."""
    written: list[ir.Node] = [*call.args, *call.keywords]
    close = call.end - 1
    if not written:
        return [document.replace(close, close, text)]
    last = max(written, key=lambda node: node.end)
    end = last.end
    if end == call.end or (len(written) == 1 and _is_bare_generator(document, call)):
        opening = document.text.index("(", call.func.end)
        return [document.replace(opening, opening, "("), document.replace(call.end, call.end, f", {text})")]
    while (closer := _CLOSERS.match(document.text, end)) and closer.end() <= close:
        end = closer.end()  # the argument's own parentheses
    line_end = document.line_end(end)
    if len(written) > 1 and document.starts_line(last) and document.text.startswith(",", end) and line_end < close:
        indent = document.text[document.line_start(last.start) : last.start]
        return [document.replace(line_end, line_end, f"\n{indent}{text},")]
    return [document.replace(end, end, f", {text}")]


def _is_bare_generator(document: Document, call: ir.Call) -> bool:
    match call.args:
        case [ir.Comprehension(kind="generator") as only]:
            return document.text[call.func.end : only.element.start].count("(") == 1
    return False
