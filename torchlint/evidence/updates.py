"""Steps that find their gradients gone, or never come."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from torchlint.evidence import accumulation, surroundings
from torchlint.evidence.timeline import Lapse, Timeline, is_optimizer_step, shared_round, timeline
from torchlint.flow.events import Step
from torchlint.flow.record import Run
from torchlint.flow.topics.gradient_events import Action, Kind, Owner


def wiped_gradients(run: Run) -> Iterator[Lapse]:
    """Calls that clear gradients before a step has used them. With a `period`, it uses only the last batch's."""
    line = timeline(run)
    for step in line.steps():
        backward, between = line.since_backward(step, past_edits=True)
        if not (backward and step.is_plain):
            continue
        is_edited = any(x.kind is Kind.EDIT for x in between)
        while any(x.kind is Kind.EDIT for x in between):  # what is cleared before an edit may be put back by it
            between.pop(0)
        if any(x.kind is Kind.STEP and x.owner is step.owner for x in between):
            continue
        if zero := next((x for x in between if _clears(x, step) and line.is_sure(x, backward, step)), None):
            if shared_round(backward, step) or backward.frame is step.frame:
                yield Lapse(zero, backward, step)
        elif managed := accumulation.managed_period(run, step):
            early = (x for x in line.since_backward(backward)[1] if x.order < backward.order and x.kind is Kind.ZERO)
            zero = next((x for x in early if x.owner is step.owner and line.is_sure(x, backward)), None)
            if zero and accumulation.managed_period(run, zero) == managed:
                yield Lapse(zero, backward, step, period=managed)
        elif backward.is_plain and not is_edited and (cycle := accumulation.period(run, backward, step)):
            actions = line.during(cycle.micro_round, step)
            steps = [x for x in actions if is_optimizer_step(x) and not line.are_exclusive(x, backward)]
            zero = next((x for x in actions if _clears(x, step) and line.is_sure(x, backward)), None)
            if not zero or any(x.owner is step.owner and line.is_sure(x, backward) for x in steps):
                continue
            # One of several optimizers may be meant to sit out some rounds.
            if all(x.site == step.site or line.is_sure(step, x) for x in steps):
                yield Lapse(zero, backward, step, period=cycle.site)


def _clears(action: Action, step: Action) -> bool:
    return action.kind is Kind.ZERO and action.owner.covers(step.owner)


def missing_steps(run: Run) -> Iterator[Lapse]:
    """Backward passes in a loop whose gradients no optimizer uses. `other` clears them or makes the optimizer."""
    line = timeline(run)
    reported: set[object] = set()
    for backward in line.each(Kind.BACKWARD):
        loop = line.training_round(backward)
        if not (loop and backward.is_plain):
            continue
        actions, everything = line.during(loop, backward), line.during(None, backward)
        if any(x.kind in (Kind.UNSEEN, Kind.EDIT) for x in actions):
            continue
        for sign in _signs_of_training(line, backward, actions):
            owner = sign.owner
            steps = [x for x in everything if x.kind is Kind.STEP and _may_step(x.owner, owner)]
            if owner.is_lent or (loop.loop.site, owner) in reported or any(loop in x.rounds for x in steps):
                continue
            if "step" in owner.uncalled and not surroundings.uncalled(run, loop, "step"):
                continue
            late = next((x for x in steps if line.since_backward(x)[0] is backward and x.owner is owner), None)
            if steps and not (late and sign.kind is Kind.ZERO and line.is_sure(sign, backward)):
                continue
            if not steps and any(x.owner is owner for x in run.events(Action) if x.kind is Kind.STEP):
                continue
            if not _is_updated_by_hand(run, everything, backward) and not surroundings.reads_gradients(run, backward):
                reported.add((loop.loop.site, owner))
                yield Lapse(_own_backward(line, sign, backward), backward, late, sign)


def _signs_of_training(line: Timeline, backward: Action, actions: Sequence[Action]) -> list[Action]:
    """The loop clears an optimizer, or the script makes one and never uses any."""
    zeros = [x for x in actions if x.kind is Kind.ZERO and x.owner.is_optimizer and not line.are_exclusive(x, backward)]
    everything = line.during(None, backward)
    if zeros or any(x.kind is Kind.STEP for x in everything):
        return zeros
    made = [x for x in everything if x.kind is Kind.MAKE and x.order < backward.order and not x.excludes(backward)]
    # A caller that we do not see may step once the loop is over, unless the loop has cleared the gradients.
    return [x for x in made if not backward.root or any(_clears(y, x) for y in actions)][-1:]


def _own_backward(line: Timeline, sign: Action, fallback: Action) -> Action:
    following = (x for x in line.after(sign) if x.kind is Kind.BACKWARD and x.is_plain)
    return next(following, fallback) if sign.kind is Kind.ZERO else fallback


def _may_step(stepped: Owner, optimizer: Owner) -> bool:
    """An optimizer may be kept only to clear the weights of another, if that one does not clear them itself."""
    is_served = stepped.overlaps(optimizer) and not stepped.is_cleared
    return stepped is optimizer or is_served or not (stepped.made and optimizer.made)


def _is_updated_by_hand(run: Run, actions: Sequence[Action], backward: Action) -> bool:
    known = {x.site for x in actions}
    return any(x.site not in known and x.root == backward.root for x in run.events(Step))
