"""Adds, indents and removes statements without disturbing their neighbours."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from torchlint.findings import Edit, Fix, Site
from torchlint.flow.record import Run
from torchlint.program.document import Document, Statement
from torchlint.syntax import ir

Insert = Callable[[Document, Statement, Sequence[str]], list[Edit]]


def indentation(document: Document, statement: Statement) -> str:
    """The indentation that a statement has, or would have on a line of its own."""
    first = statement.block[0]
    if document.starts_line(first) or statement.parent is None:
        return document.text[document.line_start(first.start) : first.start].rpartition("\f")[2]
    return indentation(document, statement.parent) + _step(document, statement.parent)


def _step(document: Document, statement: Statement) -> str:
    """One level of indentation, in the style of the nearest block."""
    for inner in statement.chain():
        if inner.parent and document.starts_line(inner.block[0]) and not document.is_elif(inner.node):
            own, outer = indentation(document, inner), indentation(document, inner.parent)
            return own.removeprefix(outer) if own.startswith(outer) and own != outer else own[-1:] or "    "
    first_block = re.search(r":\n([ \t]+)\S", document.text)
    return first_block[1] if first_block else "    "


def insert_before(document: Document, statement: Statement, lines: Sequence[str]) -> list[Edit]:
    """`lines` are indented from the statement's level by tabs, one for each step."""
    return rewrite(document, [statement], before=lines)


def insert_above_comments(document: Document, statement: Statement, lines: Sequence[str]) -> list[Edit]:
    """The same, but the comment lines just above the statement stay with it."""
    edits = insert_before(document, statement, lines)
    if not document.starts_line(statement.node) or not statement.position:
        return edits
    at = edits[0].site.start
    while document.has_comment(above := document.line_start(at - 1), at) and document.text[above:at].lstrip()[0] == "#":
        at = above
    return [document.replace(at, at, edits[0].content.removesuffix(indentation(document, statement)))]


def insert_after(document: Document, statement: Statement, lines: Sequence[str]) -> list[Edit]:
    return rewrite(document, [statement], after=lines)


def rewrite(
    document: Document,
    statements: Sequence[Statement],
    before: Sequence[str] = (),
    after: Sequence[str] = (),
    nest: bool = False,
) -> list[Edit]:
    """Put lines around adjacent statements, and perhaps indent them. Those that share a line get their own."""
    first, last = statements[0], statements[-1]
    indent, step = indentation(document, first), _step(document, first)
    inner = indent + step if nest else indent

    def laid_out(lines: Sequence[str]) -> list[str]:
        return [indent + step * (len(line) - len(line.lstrip("\t"))) + line.lstrip("\t") for line in lines]

    head = "".join(f"{line}\n" for line in laid_out(before))
    tail = "".join(f"\n{line}" for line in laid_out(after))
    block, edits = first.block, []
    is_inline = not document.starts_line(block[0])
    for index in range(len(block)) if is_inline else range(first.position, min(last.position + 2, len(block))):
        node = block[index]
        is_chosen = first.position <= index <= last.position
        own = inner if is_chosen else indent
        if document.starts_line(node):
            if index == first.position and (head or nest):
                edits.append(document.replace(document.line_start(node.start), node.start, head + own))
            elif is_chosen and nest:
                edits.append(document.replace(document.line_start(node.start), node.start, own))
        elif is_inline or is_chosen or index == last.position + 1:
            gap = block[index - 1].end if index else len(document.text[: node.start].rstrip(" \t\\\n"))
            lead = (tail if index == last.position + 1 else "") + "\n"
            edits.append(document.replace(gap, node.start, lead + (head if index == first.position else "") + own))
            tail = "" if index == last.position + 1 else tail
        if is_chosen and nest:
            edits += _indent_further_lines(document, node, indent, step)
    if tail:
        end = document.line_end(last.node.end)
        edits.append(document.replace(end, end, tail))
    return edits


def _indent_further_lines(document: Document, node: ir.Stmt, indent: str, step: str) -> list[Edit]:
    edits = []
    for match in re.compile(r"\n(?=[ \t]*\S)").finditer(document.text, node.start, node.end):
        line = match.end()
        if not any(start < line < end for start, end in document.module.multiline_strings):
            at = line + len(indent) if document.text.startswith(indent, line) else line
            edits.append(document.replace(at, at, step))
    return edits


def remove(document: Document, statement: Statement) -> list[Edit]:
    node, block, position = statement.node, statement.block, statement.position
    is_last_on_line = position + 1 == len(block) or document.starts_line(block[position + 1])
    if len(block) == 1 or not (document.starts_line(node) and is_last_on_line):
        return [document.replace(node.start, node.end, "pass")]
    return [
        document.replace(document.line_start(node.start), min(document.line_end(node.end) + 1, len(document.text)), "")
    ]


def merged(edits: Sequence[Edit]) -> list[Edit]:
    """One fix's edits, with repeats dropped, and those that touch joined in the order given."""
    result: list[Edit] = []
    for edit in sorted(dict.fromkeys(edits), key=lambda edit: edit.site):
        if result and result[-1].site.path == edit.site.path and result[-1].site.end == edit.site.start:
            last = result.pop()
            edit = Edit(last.site._replace(end=edit.site.end), last.content + edit.content)
        result.append(edit)
    return result


def remove_statement(run: Run, site: Site, message: str, risk: str) -> Fix | None:
    """Remove a call or an assignment, if it is a statement of its own."""
    document = Document(run.project, site.path)
    statement = document.statement(site)
    match statement.node:
        case ir.Evaluate(value=part) | ir.Assign(targets=[part]) if document.site(part) == site:
            return Fix(message, remove(document, statement), risk)
    return None
