"""Loops that take one step for several backward passes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from torchlint.evidence import surroundings
from torchlint.evidence.timeline import Lapse, repeating, shared_round, timeline
from torchlint.findings import Site
from torchlint.flow.context import Round
from torchlint.flow.events import BlindCall, Forward
from torchlint.flow.record import Run
from torchlint.flow.topics.gradient_events import Action, Kind
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

_DEEPEST_TEST = 4  # in operators and variables; a variable may refer to itself
_SEVERAL_BATCHES = re.compile(r"gradient_accumulation_steps ?= ?(?! ?1\b)")


class Period(NamedTuple):
    site: Site
    length: ir.Expr
    """The number of backward passes to a step."""
    micro_round: Round


def period(run: Run, backward: Action, step: Action) -> Period | None:
    """The condition under which a step is taken in only some of the rounds with this backward pass."""
    loop = shared_round(backward, step)
    for condition in surroundings.conditions(run, step, unlike=backward) if loop and step.guards else ():
        count = _count(surroundings.place(run, condition.site), condition.test, condition.outcome)
        if loop and count and not (isinstance(count, ir.Constant) and count.value in (0, 1)):
            return Period(condition.site, count, loop)
    return None


def managed_period(run: Run, action: Action) -> Site | None:
    """The `with accelerator.accumulate(...)` around an action. In it, only the last round clears and steps."""
    place = surroundings.place(run, action.site)
    managers = (item.manager for node in place.local if isinstance(node, ir.With) for item in node.items)
    found = next((x for x in managers if ".accumulate(" in place.source(x)), None)
    return place.document.site(found) if found and _SEVERAL_BATCHES.search(place.document.text) else None


def _count(place: surroundings.Place, test: ir.Expr, outcome: bool, depth: int = _DEEPEST_TEST) -> ir.Expr | None:
    """The `n` of a test that has this outcome once in `n` rounds."""
    if not depth:
        return None
    match test:
        case ir.UnaryOp(op="not"):
            return _count(place, test.operand, not outcome, depth - 1)
        case ir.BoolOp():
            return _count(place, test.left, outcome, depth - 1) or _count(place, test.right, outcome, depth - 1)
        case ir.BinOp(op="%") if not outcome:
            return test.right
        case ir.Compare(left=ir.BinOp(op="%") as remainder, ops=[op]) if (op == "==") == outcome:
            return remainder.right
        case ir.Compare(ops=["==" | ">="], comparators=[right]) if outcome:
            pairs = ((test.left, right), (right, test.left))
            return next((count for counter, count in pairs if _counts_rounds(place, counter)), None)
        case ir.Name():
            values = [x.value for x in place.assignments(test.id)]
            return _count(place, values[0], outcome, depth - 1) if len(values) == 1 else None
    return None


def _counts_rounds(place: surroundings.Place, counter: ir.Expr) -> bool:
    """Whether a variable is counted up, and starts again under the condition itself."""
    name = place.source(counter)
    branch = next((node for node in place.local[::-1] if isinstance(node, ir.If)), place.local[-1])
    is_counted = any(isinstance(x, ir.AugAssign) for x in place.assignments(name))
    return is_counted and any(isinstance(x, ir.Assign) for x in place.assignments(name, branch))


def _inner_loop(run: Run, backward: Action, step: Action, has_twin: bool = False) -> Period | None:
    """A loop before the step that does the same a given number of times."""
    inner = [x for x in repeating(backward.rounds) if x not in step.rounds]
    passes = (*run.events(Forward), *run.events(BlindCall))
    if len(inner) != 1 or not (has_twin or any(inner[0] in x.rounds for x in passes)):
        return None
    place = surroundings.place(run, inner[0].loop.site)
    match place.nodes[-1]:
        case ir.For(target=ir.Name(id=index), iterable=ir.Call(func=ir.Name(id="range"), args=[count])) as loop:
            # A body that computes with the index has a different loss each time, and their sum is what is meant.
            nodes = [node for statement in loop.body for node in walk(statement)]
            compared = [y for x in nodes if isinstance(x, ir.Compare) for y in walk(x)]
            if not any(isinstance(x, ir.Name) and x.id == index and x not in compared for x in nodes):
                return Period(place.document.site(loop.iterable), count, inner[0])
    return None


def _twin(run: Run, last: Action) -> Action | None:
    """The backward pass just before, if it is spelled alike: the last batch is often taken out of its loop."""
    earlier = next((x for x in timeline(run).before(last) if x.kind is not Kind.UNSEEN), None)
    if not earlier or earlier.order > last.order or earlier.frame is not last.frame:
        return None
    spellings = {run.project.text(x.site.path)[x.site.start : x.site.end] for x in (earlier, last)}
    return earlier if len(spellings) == 1 else None


def _is_divided(run: Run, backward: Action, step: Action, cycle: Period) -> bool:
    """Whether the loss is given a scale, or the learning rate or anything before the step is divided by the count."""
    if backward.is_weighted or _is_written_weighted(surroundings.place(run, backward.site)):
        return True
    words = re.findall(r"[^\W\d]\w*|^\d+$", surroundings.place(run, cycle.site).source(cycle.length))
    division = re.compile(rf"(?:(?<!/)/(?!/)|\.div_?\()[^\n,]*\b{words[-1]}\b" if words else "/")
    loop = cycle.micro_round.loop
    end = next((site.start for frame, site in step.steps() if frame is loop.frame), loop.site.end)
    spans = [loop.site._replace(end=max(end, loop.site.start)), *([step.owner.made.site] if step.owner.made else ())]
    for event in (backward, *(x for x in run.events(Forward) if cycle.micro_round in x.rounds)):
        if event.frame is not loop.frame and (function := event.frame.function):
            spans.append(Site(event.frame.path, function.start, function.end))
    return any(division.search(run.project.text(x.path), x.start, x.end) for x in spans)


def _is_written_weighted(place: surroundings.Place) -> bool:
    """For a loss that we know nothing about, only the text shows what is done to it."""
    call = place.nodes[-1]
    values: list[ir.Node] = list(walk(call))
    for name in [node.id for node in values if isinstance(node, ir.Name)]:
        values += [x if isinstance(x, ir.AugAssign) else x.value for x in place.assignments(name)]
    return any(isinstance(x, (ir.BinOp, ir.AugAssign)) and x.op in ("*", "/") for x in values)


def unscaled_accumulations(run: Run) -> Iterator[Lapse]:
    line = timeline(run)
    for step in line.steps():
        backward, _ = line.since_backward(step)
        if not (backward and backward.is_plain and backward.order < step.order):
            continue
        cycle = period(run, backward, step) or _inner_loop(run, backward, step)
        has_length = cycle is not None and not getattr(surroundings.place(run, backward.site).nodes[-1], "args", None)
        if cycle is None and (twin := _twin(run, backward)):
            backward, cycle = twin, _inner_loop(run, twin, step, has_twin=True)
        if cycle is None or (isinstance(cycle.length, ir.Constant) and cycle.length.value == 1):
            continue
        actions = line.during(cycle.micro_round, backward)
        zeros = [x for x in actions if x.kind is Kind.ZERO and x.owner.may_overlap(step.owner)]
        is_other_step = any(
            x.kind is Kind.STEP and x.owner is step.owner and line.is_sure(x, backward) for x in actions
        )
        if is_other_step or any(line.is_sure(zero, backward) for zero in zeros):
            continue  # nothing accumulates
        alike = [x for x in actions if x.kind is Kind.BACKWARD and x.order < step.order]
        if not any(_is_divided(run, x, step, cycle) for x in alike):
            length = cycle.site._replace(start=cycle.length.start, end=cycle.length.end)
            yield Lapse(backward, backward, step, period=cycle.site, length=length if has_length else None)
