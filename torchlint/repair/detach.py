"""Keeps a tensor without its graph."""

from __future__ import annotations

from torchlint.evidence.losses import Retention, holder_of
from torchlint.evidence.timeline import timeline
from torchlint.findings import Fix
from torchlint.flow.record import Run
from torchlint.program.document import Document
from torchlint.repair.expressions import as_operand, contains, names_in
from torchlint.syntax import ir
from torchlint.syntax.walk import walk


def detach_kept(run: Run, retention: Retention) -> Fix | None:
    keep, source, site = retention
    document = Document(run.project, site.path)
    is_near = any(at.path == site.path and frame is source.frame for frame, at in keep.steps())
    backward = document.node_at(source.site, ir.Call) if is_near and source.site.path == site.path else None
    loss = _loss_of(backward)
    kept, holder = _kept_expression(document, retention, loss), holder_of(document.nodes_around(site))
    if kept is None or (holder and backward and document.source(holder) in map(document.source, walk(backward))):
        return None
    if contains(kept, ir.IfExp, ir.BoolOp) or names_in(kept) & {"max", "min"}:
        return None  # it may choose a plain number
    risk = None
    if not (retention.is_spent and source.order < keep.order):
        risk = "the kept tensors can no longer be differentiated"
    elif not (loss in names_in(kept) and timeline(run).is_sure(source, keep)):
        risk = "it fails if the value is a plain number on some path"
    edit = document.replace(kept.start, kept.end, f"{as_operand(document, kept)}.detach()")
    return Fix("add `.detach()`", [edit], risk)


def _loss_of(backward: ir.Call | None) -> str | None:
    """The variable in `loss.backward()` or `scaler.scale(loss).backward()`."""
    match backward.func if backward else None:
        case ir.Attribute(name="backward", value=ir.Name(id=loss) | ir.Call(args=[ir.Name(id=loss)])):
            return loss
    return None


def _kept_expression(document: Document, retention: Retention, loss: str | None) -> ir.Expr | None:
    if retention.site != retention.keep.site:
        call = document.node_at(retention.site, ir.Call)
        return next((x for x in (call.args if call else ()) if isinstance(x, ir.Name) and x.id == loss), None)
    match document.statement(retention.site).node:
        case ir.AugAssign(value=kept) | ir.Assign(value=ir.BinOp(right=kept)) | ir.Evaluate(value=ir.Call(args=[kept])):
            return kept
    return None
