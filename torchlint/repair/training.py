"""Edits that put the calls of a training step in order."""

from __future__ import annotations

from typing import NamedTuple

from torchlint.evidence import surroundings
from torchlint.evidence.timeline import Lapse, is_optimizer_step, repeating, shared_round, timeline
from torchlint.findings import Fix
from torchlint.flow.context import Frame
from torchlint.flow.events import Event
from torchlint.flow.record import Run
from torchlint.flow.topics.gradient_events import Action, Kind
from torchlint.program.document import Document, Statement
from torchlint.program.scopes import bindings
from torchlint.repair.expressions import as_operand, contains, is_simple, mentions, names_in
from torchlint.repair.layout import Insert, insert_above_comments, insert_after, insert_before, remove
from torchlint.repair.names import has_same_value
from torchlint.syntax import ir

_RETUNE = "training changes, so settings that were tuned with the fault may need tuning again"


class _Call(NamedTuple):
    """An action that is a statement of its own."""

    document: Document
    statement: Statement
    node: ir.Call

    @property
    def receiver(self) -> str:
        return self.document.source(self.node.func).rpartition(".")[0]

    def optimizer(self, step: Action) -> str:
        return self.document.source(self.node.args[0]) if step.scaler and self.node.args else self.receiver


def _call(run: Run, action: Action | None) -> _Call | None:
    if action is None:
        return None
    document = Document(run.project, action.site.path)
    statement = document.statement(action.site)
    match statement.node:
        case ir.Evaluate(value=ir.Call(func=func) as node) if document.site(node) == action.site:
            return _Call(document, statement, node) if is_simple(func) or action.kind is Kind.BACKWARD else None
    return None


def _statements_in(document: Document, frame: Frame, event: Event) -> list[Statement]:
    """The statements of a frame that an event happens in, innermost first."""
    sites = [site for at, site in event.steps() if at is frame]
    return document.statement(sites[0]).chain() if sites else []


def _sibling(call: _Call, action: Action, other: Event) -> Statement | None:
    """The statement in the call's block during which the other event happens."""
    around = _statements_in(call.document, action.frame, other)
    return next((x for x in around if x.block is call.statement.block and x.node is not call.statement.node), None)


def _add_parentheses(run: Run, action: Action, method: str) -> Fix | None:
    loop = timeline(run).training_round(action)
    site = loop and surroundings.uncalled(run, loop, method)
    if not site:
        return None
    return Fix(f"call `{method}`", [Document(run.project, site.path).replace(site.end, site.end, "()")], _RETUNE)


def clear_gradients(run: Run, lapse: Lapse) -> Fix | None:
    step = lapse.action
    if fix := _add_parentheses(run, step, "zero_grad"):
        return fix
    call, line = _call(run, step), timeline(run)
    if call is None or not step.is_plain:
        return None
    clear = f"{call.optimizer(step)}.zero_grad()"
    actions = line.during(line.training_round(step), step)
    others = [x for x in actions if is_optimizer_step(x) and x.site != step.site and not line.are_exclusive(x, step)]
    rest = call.statement.block[call.statement.position + 1 :]
    if not others and not any(mentions(later, "grad") for later in rest):
        return Fix(f"add `{clear}` after the step", insert_after(call.document, call.statement, [clear]), _RETUNE)
    # The gradients are read after the step, or another model's backward pass may add to them: clear as late as can be.
    since = max((x.order for x in others if x.order < step.order), default=0)
    first = next((x for x in actions if x.kind is Kind.BACKWARD and since < x.order < step.order), None)
    if first and (before := _sibling(call, step, first)):
        return Fix(f"add `{clear}` before the backward pass", insert_before(call.document, before, [clear]), _RETUNE)
    return None


def _with_own_condition(call: _Call) -> _Call:
    """The call with the `if` around it, where that holds nothing else."""
    parent = call.statement.parent
    if parent and isinstance(node := parent.node, ir.If) and len(node.body) == 1 and not node.orelse:
        is_movable = is_simple(node.test) and not call.document.is_elif(node)
        return _Call(call.document, parent, call.node) if is_movable else call
    return call


def _move(call: _Call, insert: Insert, to: Statement, message: str, risk: str) -> Fix | None:
    document, statement = call.document, call.statement
    if not all(map(document.starts_line, (*statement.block, *to.block))):
        return None
    text = document.text[statement.node.start : document.line_end(statement.node.end)].rstrip()
    if "\n" in text and statement.block is not to.block:
        return None  # its further lines keep their indentation
    return Fix(message, [*remove(document, statement), *insert(document, to, [text])], risk)


def _passes_assignment(call: _Call, to: Statement) -> bool:
    """Whether a statement that the call would move past assigns a variable that it uses."""
    low, high = sorted((to.position, call.statement.position))
    used = names_in(call.statement.node)
    return any(name in used for name, _ in bindings(to.block[low : high + 1]))


def clear_after_step(run: Run, lapse: Lapse) -> Fix | None:
    zero, step = _call(run, lapse.action), _call(run, lapse.step)
    if not (zero and step and lapse.step and lapse.step.frame is lapse.action.frame):
        return None
    line = timeline(run)
    actions = line.during(line.training_round(lapse.step), lapse.step)
    if any(is_optimizer_step(x) and x.site != lapse.step.site for x in actions):
        return None
    later = (x for x in line.until_backward(lapse.step) if x.order > lapse.step.order)
    if any(x.kind is Kind.ZERO and x.owner.covers(lapse.step.owner) for x in later):
        return Fix("remove this call", remove(zero.document, zero.statement), _RETUNE)
    return _move(zero, insert_after, step.statement, "move it after the step", _RETUNE)


def take_step(run: Run, lapse: Lapse) -> Fix | None:
    if fix := _add_parentheses(run, lapse.action, "step"):
        return fix
    backward, zero = _call(run, lapse.action), _call(run, lapse.other)
    if not (backward and zero and lapse.other and lapse.other.kind is Kind.ZERO) or lapse.step or lapse.action.scaler:
        return None
    line = timeline(run)
    later = [x for x in line.after(lapse.action) if x.order > lapse.action.order]
    if backward.statement.block is not zero.statement.block or (later and later[0].kind in (Kind.CLIP, Kind.BACKWARD)):
        return None
    step = f"{zero.receiver}.step()"
    return Fix(
        f"add `{step}`", insert_after(backward.document, backward.statement, [step]), "the weights start to change"
    )


def schedule_after_step(run: Run, lapse: Lapse) -> Fix | None:
    call, line = _call(run, lapse.action), timeline(run)
    if not (call and lapse.step and (loop := shared_round(lapse.action, lapse.step))):
        return None
    steps = [x for x in line.during(loop, lapse.step) if x.kind is Kind.STEP and x.owner is lapse.step.owner]
    call = _with_own_condition(call)
    last = _sibling(call, lapse.action, steps[-1])
    if last is None or _passes_assignment(call, last):
        return None
    passed = last.block[call.statement.position : last.position + 1]
    if any(contains(x, ir.Continue) for x in passed if not isinstance(x, (ir.For, ir.While))):
        return None
    return _move(
        call, insert_after, last, "move it after the optimizer's step", "each learning rate is used one step later"
    )


def clip_before_step(run: Run, lapse: Lapse) -> Fix | None:
    call, step = _call(run, lapse.action), lapse.step
    if not (call and step) or step.scaler or lapse.period:
        return None
    call = _with_own_condition(call)
    target = _sibling(call, lapse.action, step)
    if target is None or call.document.statement(step.site).node is not target.node:
        return None
    if _passes_assignment(call, target):
        return None
    return _move(
        call, insert_above_comments, target, "move it before the step", "the limit starts to apply, and may be too low"
    )


def unscale_before_clip(run: Run, lapse: Lapse) -> Fix | None:
    """A second `unscale_` before the step raises, so it is added only where it runs once for each step."""
    step, clip, line = _call(run, lapse.step), lapse.action, timeline(run)
    if not (step and lapse.step and lapse.step.frame is clip.frame and clip.rounds == lapse.step.rounds):
        return None
    actions = line.during(line.training_round(clip), clip)
    others = [x for x in actions if x.site not in (clip.site, lapse.step.site) and not line.are_exclusive(x, clip)]
    if any(x.kind in (Kind.CLIP, Kind.UNSCALE) or is_optimizer_step(x) for x in others):
        return None
    if not line.is_sure(lapse.step, clip):
        return None
    unscale = f"{step.receiver}.unscale_({step.optimizer(lapse.step)})"
    return Fix(f"add `{unscale}`", insert_before(step.document, step.document.statement(clip.site), [unscale]), _RETUNE)


def update_scaler(run: Run, lapse: Lapse) -> Fix | None:
    step, line = _call(run, lapse.action), timeline(run)
    if not (step and lapse.action.scaler and lapse.action.rounds[-1] is line.training_round(lapse.action)):
        return None
    actions = line.during(lapse.action.rounds[-1], lapse.action)
    if not all(line.is_sure(lapse.action, x) for x in actions if x.kind is Kind.STEP and x.scaler):
        return None
    if any(x.kind is Kind.UNSCALE and x.order > lapse.action.order for x in actions):
        return None  # it would divide by the new scale
    outer = repeating(lapse.action.rounds)[0]
    if any(x.kind is Kind.UPDATE for x in line.during(outer, lapse.action)):
        return None  # that one would raise, with no step since this one
    update = f"{step.receiver}.update()"
    return Fix(f"add `{update}`", insert_after(step.document, step.statement, [update]))


def divide_loss(run: Run, lapse: Lapse) -> Fix | None:
    call, length, period = _call(run, lapse.action), lapse.length, lapse.period
    if not (
        call and length and period and length.path == call.document.path and isinstance(call.node.func, ir.Attribute)
    ):
        return None
    document, loss = call.document, call.node.func.value
    count = document.nodes_around(length)[-1]
    is_of_rounds = document.text[: length.start].rstrip(" (").endswith(("%", "range"))  # a counter may count samples
    if not (
        is_of_rounds
        and is_simple(count)
        and has_same_value(document, count, document.statement(length), call.statement)
    ):
        return None
    if lapse.action.scaler:
        if not (isinstance(loss, ir.Call) and len(loss.args) == 1):
            return None
        loss = loss.args[0]
    quotient = f"{as_operand(document, loss)} / {as_operand(document, count)}"
    edit = document.replace(loss.start, loss.end, quotient if lapse.action.scaler else f"({quotient})")
    return Fix(f"divide the loss by `{document.source(count)}`", [edit], _RETUNE)
