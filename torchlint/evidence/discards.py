"""Which dropped results of tensor operations are faults."""

from __future__ import annotations

import re
from collections.abc import Iterator

from torchlint.flow.context import Frame
from torchlint.flow.events import ClockRead
from torchlint.flow.record import Run
from torchlint.flow.topics.discarded_results import Discard
from torchlint.knowledge import devices
from torchlint.program import shapes
from torchlint.program.document import Document, Statement
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

_ASKS_FOR_TYPE = re.compile(r"isinstance|hasattr|is_tensor")
_ASKS_FOR_TENSOR = re.compile(r"^(?:[\w.]*is_tensor\(|isinstance\([^,]+, [\w.]*Tensor\))")
_READS_CLOCK = re.compile(r"\btime\b|perf_counter|timer")


def discarded_results(run: Run) -> Iterator[Discard]:
    candidates = (x for x in run.events(Discard) if x.is_tensor is not False)
    for discard in {x.site: x for x in candidates if _holds_for_any_caller(x) or run.stands(x)}.values():
        document = Document(run.project, discard.site.path)
        call = document.node_at(discard.site, ir.Call)
        subject = subject_of(call, discard.is_method) if call else None
        if subject is None or shapes.is_test_file(document.path):
            continue
        statement = document.statement(discard.site)
        is_shown = statement.parent is None and discard.name not in ("to", "cuda")  # as in a notebook
        is_timed = any(read.frame is discard.frame for read in run.events(ClockRead)) and not _is_move(discard)
        if is_shown or is_timed or _is_tried(document, statement):
            continue
        if _is_used_as_module(document, statement, document.source(subject)):
            continue
        if not (discard.is_tensor or _is_used_as_tensor(document, statement, document.source(subject))):
            continue
        if _holds_for_any_caller(discard) or all(x.is_tensor is not False for _, x in run.everywhere(discard)):
            yield discard
    yield from _unwalked_fills(run)


def _unwalked_fills(run: Run) -> Iterator[Discard]:
    """A mask is often optional, so the walk may never come to it. Nothing but a tensor has this method."""
    if run.is_shell or ".masked_fill(" not in run.project.text(run.path) or shapes.is_test_file(run.path):
        return
    if run.project.sources.module(run.path) is None:
        return
    document, walked = Document(run.project, run.path), {x.site for x in run.events(Discard)}
    for node in walk(document.module):
        match node:
            case ir.Evaluate(
                value=ir.Call(func=ir.Attribute(name="masked_fill", value=ir.Name()), args=[_, _]) as call
            ):
                site = document.site(call)
                statement = document.statement(site)
                is_timed = statement.function and _READS_CLOCK.search(document.source(statement.function))
                if statement.function and site not in walked and not is_timed and not _is_tried(document, statement):
                    discard = Discard(site, "masked_fill")
                    discard.frame, discard.root = Frame(None, None, run.path, statement.function), None
                    yield discard


def _holds_for_any_caller(discard: Discard) -> bool:
    """It is a tensor though the arguments are unknown, so it counts even if the project's calls go another way."""
    return bool(discard.is_tensor and discard.root)


def _is_used_as_module(document: Document, statement: Statement, subject: str) -> bool:
    """A model that is picked by name may pass for a tensor in the walk, but no tensor has these methods."""
    return any(
        isinstance(node, ir.Attribute)
        and node.name in devices.MODULE_MEMBERS
        and document.source(node.value) == subject
        for node in walk(statement.function or document.module)
    )


def _is_used_as_tensor(document: Document, statement: Statement, subject: str) -> bool:
    """Whether the function treats the same expression as nothing but a tensor can be treated."""
    is_used = False
    for node in walk(statement.function or document.module):
        operands: list[ir.Expr] = []
        match node:
            case ir.Attribute(name=name) if name in devices.TENSOR_MEMBERS and node.start != statement.node.start:
                operands = [node.value]
            case ir.BinOp(op="-" | "*" | "/" | "@" | "**" | "+"):
                operands = [node.left, node.right]
            case ir.Subscript(index=ir.Display()):
                operands = [node.value]
            case ir.Call() if document.source(node.func) == subject:
                return False
            case ir.Call(args=[first, *_]) if _ASKS_FOR_TENSOR.search(document.source(node)):
                operands = (
                    [first] if any(x.node.start < node.start < x.node.end for x in statement.chain()[1:2]) else []
                )
        is_used = is_used or any(document.source(operand) == subject for operand in operands)
    return is_used


def subject_of(call: ir.Call, is_method: bool) -> ir.Name | ir.Attribute | ir.Subscript | None:
    """The variable that a call, or a chain of them, works on. None if it works on a temporary."""
    node: ir.Expr | None = call if is_method else next(iter(call.args), None)
    while is_method and isinstance(node, ir.Call) and isinstance(node.func, ir.Attribute):
        if node is not call and not _may_be_chained(node.func.name):
            return None
        node = node.func.value
    return node if isinstance(node, (ir.Name, ir.Attribute, ir.Subscript)) else None


def _may_be_chained(method: str) -> bool:
    return method in devices.PURE_METHODS or method == "clone"


def _is_move(discard: Discard) -> bool:
    """A copy to the host can be there to wait for the GPU."""
    return discard.name in devices.MOVES and discard.name != "cpu"


def _is_tried(document: Document, statement: Statement) -> bool:
    """Whether the call is there to see if it raises, or is only for values of a type that the code asks for."""
    holder = statement.parent.node if statement.parent else None
    if isinstance(holder, ir.If):
        test = document.source(holder.test)
        return bool(_ASKS_FOR_TYPE.search(test)) and ("ensor" in test) != (statement.block is holder.body)
    if isinstance(holder, ir.With):
        return any(re.search("(?i)raises|warns|profil|record_f", document.source(x.manager)) for x in holder.items)
    return isinstance(holder, ir.Try) and statement.block is holder.body and len(holder.body) <= 2
