"""Small edits that make a call or an assignment do what it seems to."""

from __future__ import annotations

from torchlint.evidence.grad_switches import IdleSwitch, operands
from torchlint.findings import Fix
from torchlint.flow.record import Run
from torchlint.flow.topics.activations import UnstableLog
from torchlint.flow.topics.slips import IdleWrite, ModelessDropout
from torchlint.program.document import Document, Statement
from torchlint.repair.arguments import add_argument
from torchlint.repair.expressions import contains, mentions
from torchlint.repair.imports import Imports
from torchlint.repair.layout import merged, rewrite
from torchlint.repair.names import is_imported
from torchlint.syntax import ir


def enter_grad_switch(run: Run, idle: IdleSwitch) -> Fix | None:
    site = idle.switch.site
    document = Document(run.project, site.path)
    statement = document.statement(site)
    risk = "what the block computes can no longer be differentiated"
    if idle.form in ("uncalled", "bare decorator"):
        return Fix("add the parentheses", [document.replace(site.end, site.end, "()")])
    if idle.form in ("and", "or"):
        item = next(x for x in reversed(document.nodes_around(site)) if isinstance(x, ir.WithItem))
        if item.target or document.source(item) != document.source(item.manager):
            return None
        managers = ", ".join(map(document.source, operands(item.manager, idle.form)))
        is_bracketed = document.text[: item.start].rstrip().endswith("(")
        edit = document.replace(item.start, item.end, managers)
        return None if is_bracketed else Fix("enter each of the managers", [edit], risk)
    if idle.form == "statement" and statement.function:
        rest = [
            Statement(node, statement.block, statement.parent) for node in statement.block[statement.position + 1 :]
        ]
        may_train = any(mentions(later.node, "backward", "grad") for later in rest)
        is_alone = document.starts_line(statement.node) and all(document.starts_line(x.node) for x in rest)
        if rest and is_alone and not may_train and not any(contains(x.node, ir.Yield, ir.Await) for x in rest):
            header = document.replace(statement.node.start, statement.node.end, f"with {document.source(site)}:")
            return Fix("make it a `with` block", [header, *rewrite(document, rest, nest=True)], risk)
    return None


def respell(run: Run, write: IdleWrite) -> Fix | None:
    document = Document(run.project, write.site.path)
    node = document.statement(write.site).node
    if not (isinstance(node, ir.Assign) and len(node.targets) == 1 and document.site(node.targets[0]) == write.site):
        return None
    start, risk = write.site.end - len(write.name), "the setting takes effect, which changes how the program runs"
    if write.is_call_meant:
        edit = document.replace(start, node.end, f"{write.meant}({document.source(node.value)})")
        return Fix(f"call `{write.meant}`", [edit], risk)
    if write.holder:
        imports = Imports(document, document.statement(write.site))
        meant = f"{imports.spell('torch')}{write.holder.removeprefix('torch')}.{write.meant}"
        edits = merged([*imports.edits, document.replace(write.site.start, write.site.end, meant)])
        return None if imports.inline else Fix(f"set `{meant}`", edits, risk)
    return Fix(f"set `{write.meant}`", [document.replace(start, write.site.end, write.meant)], risk)


def pass_mode(run: Run, dropout: ModelessDropout) -> Fix | None:
    document, function = Document(run.project, dropout.site.path), dropout.frame.function
    call = document.node_at(dropout.site, ir.Call)
    if not (call and function):
        return None
    mode, risk = f"{function.parameters[0].name}.training", "results in eval mode stop being random"
    if dropout.is_attention:
        edit = document.replace(dropout.rate.end, dropout.rate.end, f" if {mode} else 0.0")
        return Fix("use the rate only in train mode", [edit], risk)
    return Fix(f"pass `training={mode}`", add_argument(document, call, f"training={mode}"), risk)


def fuse_logarithm(run: Run, log: UnstableLog) -> Fix | None:
    """Only `log(softmax(...))` and `log(sigmoid(...))` that are written in one expression."""
    document = Document(run.project, log.site.path)
    outer = document.node_at(log.site, ir.Call)
    inner = document.node_at(log.source, ir.Call) if log.source.path == log.site.path else None
    if not (outer and inner and isinstance(inner.func, ir.Attribute)) or outer.keywords:
        return None
    operand = outer.args[0] if outer.args else getattr(outer.func, "value", None)
    if operand is not inner or inner.func.name != log.inner:
        return None
    kept = (inner.func.end, inner.end) if log.inner == "softmax" else (inner.end, inner.end)
    if document.has_comment(outer.start, kept[0]) or document.has_comment(kept[1], outer.end):
        return None
    statement = document.statement(log.site)
    is_of_tensor = all(isinstance(x, (ir.Constant, ir.UnaryOp)) for x in inner.args)  # at most a dimension is given
    is_torch = is_of_tensor or is_imported(document, inner.func.value, statement)
    risk = None if is_torch else f"`{document.source(inner.func)}` may be a layer or a method of the project"
    if log.inner == "softmax":
        name_start = inner.func.end - len("softmax")
        fused = f"{document.text[inner.start : name_start]}log_{document.text[name_start : inner.end]}"
        if "\n" in document.source(inner.func):  # the parentheses of `log` held its lines together
            fused = f"({fused})"
        return Fix("use `log_softmax`", [document.replace(outer.start, outer.end, fused)], risk)
    imports = Imports(document, statement)
    logits = document.source(inner.args[0] if inner.args else inner.func.value)
    fused = f"{imports.spell('torch')}.nn.functional.logsigmoid({logits})"
    edits = merged([*imports.edits, document.replace(outer.start, outer.end, fused)])
    return None if imports.inline or inner.keywords else Fix("use `logsigmoid`", edits, risk)
