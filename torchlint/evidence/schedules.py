"""Schedulers that step before their optimizer."""

from __future__ import annotations

from collections.abc import Iterator

from torchlint.evidence import surroundings
from torchlint.evidence.timeline import Lapse, repeating, shared_round, timeline
from torchlint.flow.context import Round
from torchlint.flow.events import Event
from torchlint.flow.record import Run
from torchlint.flow.topics.gradient_events import Action, Kind, Owner
from torchlint.knowledge import training
from torchlint.syntax import ir
from torchlint.syntax.walk import walk


def early_schedules(run: Run) -> Iterator[Lapse]:
    """Schedulers whose first step comes before their optimizer's."""
    if run.target.torch < training.SCHEDULER_FOLLOWS_OPTIMIZER_SINCE:
        return
    line = timeline(run)
    for schedule in line.each(Kind.SCHEDULE):
        if not schedule.is_plain:
            continue
        made, actions = schedule.owner.made, line.during(None, schedule)
        rest = [x for x in actions if not (made and x.order < made.order) and not line.are_exclusive(schedule, x)]
        first = next((x for x in rest if _may_take_step(x, schedule.owner)), None)
        if not (first and first.kind is Kind.STEP and first.owner is schedule.owner and first.order > schedule.order):
            continue
        loop = shared_round(schedule, first)
        if loop is not next(reversed(repeating(schedule.rounds)), None):
            continue  # a loop of its own catches up with a checkpoint
        is_only_one = sum(x.kind is Kind.SCHEDULE and x.owner is schedule.owner for x in rest) == 1
        is_each_time = loop or (schedule.root and is_only_one and not line.makes_optimizer(schedule))
        if is_each_time and not _may_skip_first_round(run, schedule, first, loop):
            yield Lapse(schedule, step=first)


def _may_take_step(action: Action, optimizer: Owner) -> bool:
    if action.kind is Kind.UNSEEN:
        return bool(action.rounds) and optimizer.is_lent_in_loop
    return action.kind is Kind.STEP and (action.owner is optimizer or (optimizer.is_lent and not action.owner.made))


def _may_skip_first_round(run: Run, schedule: Action, step: Action, loop: Round | None) -> bool:
    """Whether the scheduler has a condition of its own that can change from round to round."""
    varying = surroundings.varying(run, loop) if loop else set()
    own = [guard for guard in schedule.guards if guard not in step.guards]
    is_set_by_option = bool(own) and all(x.is_default and x.origin and x.origin.option for x in own)
    for condition in surroundings.conditions(run, schedule, unlike=step):
        if _holds_at_first(run, schedule, condition):
            continue
        for node in walk(condition.test):
            if isinstance(node, ir.Name) and node.id in varying:
                return True
            if isinstance(node, ir.Compare) and not (is_set_by_option or _is_choice(node)):
                return True
    return False


def _holds_at_first(run: Run, schedule: Action, condition: surroundings.Condition) -> bool:
    """Whether it is an upper bound on a counter, as for a warm-up."""
    match condition.test:
        case ir.Compare(left=ir.Name(id=name), ops=["<" | "<=" | ">" | ">=" as op]):
            return op.startswith("<") == condition.outcome and name in _counters(run, schedule)
    return False


def _is_choice(test: ir.Compare) -> bool:
    """Whether a test is for None or for a name, unlike one of a counter."""
    if test.ops[0] in ("in", "not in"):
        return any(isinstance(x, ir.Constant) and isinstance(x.value, str) for x in walk(test))
    return all(isinstance(x, ir.Constant) and isinstance(x.value, (str, type(None))) for x in test.comparators)


def _counters(run: Run, event: Event) -> set[str]:
    """The variables, where an event happens, that count up the rounds of a loop around it."""
    names: set[str] = set()
    for frame, site in event.steps():
        if frame.function and frame.call:
            call = surroundings.place(run, frame.call).nodes[-1]
            names = _passed(names, call, frame.function) if isinstance(call, ir.Call) else set()
        for node in surroundings.place(run, site).local:
            match node:
                case ir.For(target=ir.Name(id=name), iterable=ir.Call(func=ir.Name(id="range"), args=[_] | [_, _])):
                    names.add(name)
                case ir.For(
                    target=ir.Display(items=[ir.Name(id=name), _]), iterable=ir.Call(func=ir.Name(id="enumerate"))
                ):
                    names.add(name)
    return names


def _passed(variables: set[str], call: ir.Call, function: ir.Function) -> set[str]:
    """The parameters that get any of these variables."""
    names = [x.name for x in function.parameters]
    bound = len(names) > len(call.args) + len(call.keywords) and isinstance(call.func, ir.Attribute)
    given = [*zip(names[bound:], call.args, strict=False), *((x.name or "", x.value) for x in call.keywords)]
    return {name for name, value in given if isinstance(value, ir.Name) and value.id in variables}
