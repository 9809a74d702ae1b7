"""Turns grad off around forward passes whose graphs nothing needs."""

from __future__ import annotations

import re
from collections.abc import Sequence

from torchlint.evidence.graphs import WastedGraph
from torchlint.findings import Edit, Fix, Site
from torchlint.flow.events import Forward, Region
from torchlint.flow.record import Run
from torchlint.program.document import Document, Statement
from torchlint.repair.expressions import contains
from torchlint.repair.imports import Imports
from torchlint.repair.layout import indentation, merged, rewrite
from torchlint.syntax import ir

_NEEDS_GRAD = re.compile(r"backward|\bgrad\b|grad_fn|requires_grad|retain_grad|register_hook|enable_grad|set_grad")
_PLAIN_DECORATORS = frozenset({"staticmethod", "classmethod", "property"})
_HIDDEN_USES = ("register_hook", "retain_grad", "autograd.grad", "TransformerEncoder")


def turn_grad_off(run: Run, group: Sequence[WastedGraph]) -> Fix | None:
    if any(wasted.is_shared for wasted in group):
        return None
    document = Document(run.project, group[0].site.path)
    candidates = [fix for fix in (_decorate(run, document, group), _wrap(run, document, group)) if fix]
    # Where neither is safe, the block covers less.
    return next((fix for fix in candidates if fix.risk is None), candidates[-1] if candidates else None)


def _decorate(run: Run, document: Document, group: Sequence[WastedGraph]) -> Fix | None:
    function = group[0].frame.function
    if function is None or function.is_async or function.name in ("<lambda>", "__init__", "forward"):
        return None
    site = document.site(function)
    regions = _regions(run, site)
    is_decorated = any(document.source(decorator) not in _PLAIN_DECORATORS for decorator in function.decorators)
    if not regions or is_decorated or _NEEDS_GRAD.search(document.source(function)) or any(map(_trains, regions)):
        return None
    risk = _risk(run, regions)
    if any(region.hands_out_tensors for region in regions):
        risk = risk or "what the function returns or stores can no longer be differentiated"
    statement = document.statement(site)
    imports = Imports(document, statement)
    decorator = f"@{imports.spell('torch')}.no_grad()"
    if imports.is_put_off:
        return None
    if function.decorators:
        at = document.line_start(function.keyword_start)
        edits = [*imports.with_lines(), document.replace(at, at, f"{indentation(document, statement)}{decorator}\n")]
    else:
        edits = imports.with_lines([decorator])
    return Fix(f"decorate `{function.name}` with `{decorator}`", merged(edits), risk)


def _wrap(run: Run, document: Document, group: Sequence[WastedGraph]) -> Fix | None:
    if any(document.is_in_lambda(wasted.site) for wasted in group):
        return None
    found = {statement.node.start: statement for statement in (document.statement(x.site) for x in group)}
    statements = [
        statement
        for _, statement in sorted(found.items())
        if not any(outer.node.start in found for outer in statement.chain()[1:])
    ]
    regions = [region for statement in statements for region in _regions(run, document.site(statement.node))]
    if any(contains(x.node, ir.Yield, ir.Await) or isinstance(x.node, (ir.Function, ir.Class)) for x in statements):
        return None
    if not regions or any(map(_trains, regions)):
        return None
    risk = _risk(run, regions)
    may_need_grad = any(_NEEDS_GRAD.search(document.source(statement.node)) for statement in statements)
    if may_need_grad or any(region.keeps_loose_tensors for region in regions):
        risk = risk or "the block has code that may need grad"

    edits: list[Edit] = []
    for adjacent in _adjacent_groups(statements):
        imports = Imports(document, adjacent[0])
        header = f"with {imports.spell('torch')}.no_grad():"
        edits += [*imports.edits, *rewrite(document, adjacent, before=[*imports.inline, header], nest=True)]
    return Fix("wrap it in `with torch.no_grad():`", merged(edits), risk)


def _adjacent_groups(statements: Sequence[Statement]) -> list[list[Statement]]:
    groups: list[list[Statement]] = []
    for statement in statements:
        if groups and groups[-1][-1].block is statement.block and groups[-1][-1].position + 1 == statement.position:
            groups[-1].append(statement)
        else:
            groups.append([statement])
    return groups


def _regions(run: Run, site: Site) -> list[Region]:
    others = run.others.through(site.path)
    return [x for other in others for x in other.remember(_regions_by_site).get(site, ()) if other.stands(x)]


def _regions_by_site(run: Run) -> dict[Site, list[Region]]:
    found: dict[Site, list[Region]] = {}
    for region in run.events(Region):
        found.setdefault(region.site, []).append(region)
    return found


def _trains(region: Region) -> bool:
    """Whether it computes a value that is differentiated. One that holds a wasted graph cannot be."""
    return region.differentiates or any(graph and all(x.is_differentiated for x in graph) for graph in region.graphs)


def _risk(run: Run, regions: Sequence[Region]) -> str | None:
    for region in regions:
        for graph in sorted(filter(None, region.graphs), key=lambda graph: max(x.order for x in graph)):
            passes = sorted((x for x in graph if not x.is_differentiated), key=lambda x: -x.order)
            if risk := _risk_to_values(run, passes[0]):
                return risk
            risks = [_risk_to_graph(forward, region) for forward in passes]
            if all(risks):
                return risks[0]
        if region.calls_unknown_code:
            return "it also covers code that cannot be seen, which may need grad"
        if region.skips_calls:
            return "another caller may take a branch whose calls need grad"
    return None


def _risk_to_values(run: Run, forward: Forward) -> str | None:
    if forward.output_depends_on_grad:
        return "the model may compute other values with grad off, as `nn.TransformerEncoder` does under a mask"
    if any(other.order > forward.order and other.top.is_differentiated for other in forward.shares_weights_with):
        return "a later pass in the same block may reuse cached weights, which would then have no graph"
    if forward.is_opaque and any(map(run.project.mentioning, _HIDDEN_USES)):
        return "the model cannot be seen, and the project has code that behaves differently with grad off"
    return None


def _risk_to_graph(forward: Forward, region: Region) -> str | None:
    if forward.escapes or forward.is_lent:
        return "the output reaches code that cannot be seen, which may differentiate it"
    if forward.outlives < region.depth or (region.depth and forward.stored_since < region.frame_start):
        return "the output leaves the function, and a caller that is not in the project may differentiate it"
    if forward.dead_branch_depth is not None and forward.dead_branch_depth <= region.depth:
        return "a branch that no caller takes today uses the output, and may differentiate it"
    return None
