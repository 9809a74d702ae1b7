"""Asynchronous collectives that nobody waits for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from torchlint.evidence.surroundings import last_name
from torchlint.findings import Site
from torchlint.flow.record import Run
from torchlint.flow.topics.collectives import Collective
from torchlint.program.document import Document, Statement
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

_MAY_COMPLETE = re.compile(r"wait|barrier|synchronize|destroy_process_group")


class Unwaited(NamedTuple):
    collective: Collective
    early_use: Site | None
    """Where its tensor is used before any wait. None if the handle is lost."""


def unwaited(run: Run) -> Iterator[Unwaited]:
    for collective in {x.site: x for x in run.events(Collective) if x.is_asynchronous and run.stands(x)}.values():
        document = Document(run.project, collective.site.path)
        statement, call = document.statement(collective.site), document.node_at(collective.site, ir.Call)
        node = statement.node
        if call is None or not isinstance(node, (ir.Evaluate, ir.Assign)) or _is_managed(statement):
            continue
        if document.site(node.value) != collective.site:
            continue
        if isinstance(node, ir.Evaluate):
            handle = None
        elif [type(target) for target in node.targets] == [ir.Name]:
            handle = document.source(node.targets[0])
        else:
            continue
        if use := _early_use(document, statement, call, handle):
            yield Unwaited(collective, use)
        elif not _is_mentioned_again(document, statement, handle) and not _may_complete(run, document, collective):
            yield Unwaited(collective, None)


def _is_managed(statement: Statement) -> bool:
    """A manager around the call may wait for it, as the one that coalesces collectives does."""
    managers = (item.manager for x in statement.chain() if isinstance(x.node, ir.With) for item in x.node.items)
    return any("coalesc" in last_name(node) for x in managers for node in walk(x))


def _early_use(document: Document, statement: Statement, call: ir.Call, handle: str | None) -> Site | None:
    """The next statement that computes with the tensor, if nothing that may wait comes first."""
    tensor = next(iter(call.args), None)
    while isinstance(tensor, (ir.Subscript, ir.Attribute)) and getattr(tensor, "name", "data") == "data":
        tensor = tensor.value
    if not isinstance(tensor, ir.Name) or "send" in document.source(call.func):
        return None
    for node in statement.block[statement.position + 1 :]:
        inner = list(walk(node))
        if _MAY_COMPLETE.search(document.source(node)) or any(getattr(x, "id", "") == handle for x in inner):
            return None
        for x in inner:
            operands = (
                [x.left, x.right] if isinstance(x, ir.BinOp) else [x.target] if isinstance(x, ir.AugAssign) else []
            )
            if isinstance(x, ir.Attribute) and x.name in ("item", "tolist", "cpu", "div_", "mul_"):
                operands = [x.value]
            if any(getattr(operand, "id", None) == tensor.id for operand in operands):
                return document.site(x)
        if any(getattr(x, "id", None) == tensor.id for x in inner):
            return None
    return None


def _is_mentioned_again(document: Document, statement: Statement, handle: str | None) -> bool:
    if handle is None:
        return False
    scope = document.module if handle in document.module.rebound_names else statement.function or document.module
    return sum(isinstance(node, ir.Name) and node.id == handle for node in walk(scope)) > 1


def _may_complete(run: Run, document: Document, collective: Collective) -> bool:
    """Whether a later call may outlast it: collectives finish in the order in which they were started."""
    later = (x for x in run.events(Collective) if x.order > collective.order and x.root == collective.root)
    end = collective.frame.function.end if collective.frame.function else len(document.text)
    return any(not x.is_asynchronous for x in later) or bool(
        _MAY_COMPLETE.search(document.text, collective.site.end, end)
    )
