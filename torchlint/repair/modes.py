"""Sets a model's mode before the code that needs it."""

from __future__ import annotations

from collections.abc import Sequence

from torchlint.evidence.modes import History, WrongMode, trains
from torchlint.findings import Fix, Site
from torchlint.flow.events import Event
from torchlint.flow.record import Run
from torchlint.program.document import Document, Statement
from torchlint.repair.expressions import contains, is_simple
from torchlint.repair.layout import insert_before, rewrite
from torchlint.repair.names import has_same_value
from torchlint.syntax import ir
from torchlint.syntax.walk import children


def set_train_mode(run: Run, wrong: WrongMode) -> Fix | None:
    document = Document(run.project, wrong.site.path)
    switches = [x for x in run.remember(History).switches(wrong.use) if not x.is_training]
    if found := _model_and_block(document, wrong, switches):
        model, statement = found
        risk = "training gives other numbers, and parts that were kept in eval mode on purpose are switched too"
        return Fix(f"call `{model}.train()` first", insert_before(document, statement, [f"{model}.train()"]), risk)
    return None


def set_eval_mode(run: Run, wrong: WrongMode) -> Fix | None:
    document, history, use = Document(run.project, wrong.site.path), run.remember(History), wrong.use
    training = [x for x in history.passes[use.modules] if trains(x)]
    if not (found := _model_and_block(document, wrong, [*history.switches(use), *training])):
        return None
    model, statement = found
    must_restore = any(x.order > use.order or not set(x.rounds).isdisjoint(use.rounds) for x in training)
    if must_restore and (contains(statement.node, ir.Return, ir.Yield) or _jumps_out(statement.node)):
        return None
    edits = rewrite(document, [statement], [f"{model}.eval()"], [f"{model}.train()"] if must_restore else [])
    return Fix(f"call `{model}.eval()` first", edits, "results change, and train mode may have been meant")


def _jumps_out(node: ir.Node) -> bool:
    """Whether it has a `break` or `continue` of a loop around it."""
    inner = node.orelse if isinstance(node, (ir.For, ir.While)) else children(node)
    return isinstance(node, (ir.Break, ir.Continue)) or any(map(_jumps_out, inner))


def _model_and_block(document: Document, wrong: WrongMode, conflicts: Sequence[Event]) -> tuple[str, Statement] | None:
    """How the model is written, and the widest loop or `with` around its call that has no need of the other mode."""
    call = document.node_at(wrong.site, ir.Call)
    if call is None or wrong.site != wrong.use.site:
        return None
    model = call.func.value if isinstance(call.func, ir.Attribute) and call.func.name == "forward" else call.func
    is_in_expression = any(isinstance(x, ir.Comprehension) for x in document.nodes_around(wrong.site))
    if not is_simple(model) or is_in_expression or document.is_in_lambda(wrong.site):
        return None
    places: set[Site] = {site for event in conflicts for _, site in event.steps() if site.path == document.path}
    own = chosen = document.statement(wrong.site)
    while (outer := chosen.parent) and isinstance(outer.node, (ir.For, ir.While, ir.With)):
        has_conflict = any(outer.node.start <= site.start < outer.node.end for site in places)
        if has_conflict or not has_same_value(document, model, own, outer):
            break
        chosen = outer
    return document.source(model), chosen
