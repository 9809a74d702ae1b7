"""Gradients that nothing clears between two steps."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from torchlint.evidence import accumulation, surroundings
from torchlint.evidence.order import is_timed
from torchlint.evidence.timeline import Lapse, is_optimizer_step, repeating, timeline
from torchlint.flow.context import Round
from torchlint.flow.events import Forward
from torchlint.flow.record import Run
from torchlint.flow.topics.gradient_events import Action, Kind, Owner
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

_TOP_LEVEL = re.compile(r"(?m)^(?=class |def )")
_BARE_STEP = re.compile(r"def step\((?!\s*\w+\s*,\s*\w+\s*(?::[\w. ]+)?[,)])")
_CLEARS = re.compile(r"\.zero_grad\b")
_OWN_ZERO_GRAD = re.compile(r"(?s)def zero_grad\(.*?(?=\bdef |\Z)")


def uncleared_steps(run: Run) -> Iterator[Lapse]:
    """Steps in a loop that never clears their gradients. `other` clears them outside it."""
    line = timeline(run)
    reported: set[object] = set()
    for step in line.each(Kind.STEP):
        loop = line.training_round(step)
        key = loop.loop.site if loop else step.root, step.owner
        if step.owner.is_lent_in_loop or key in reported:
            continue
        actions = [x for x in line.during(loop, step) if not line.are_exclusive(step, x)]
        backwards = [x for x in actions if x.kind is Kind.BACKWARD]
        if not any(x.is_plain for x in backwards) or any(x.kind is Kind.UNSEEN for x in actions):
            continue
        if any(x.kind is Kind.ZERO and _may_clear(x.owner, step.owner, actions) for x in line.during(loop, step)):
            continue
        if not (is_optimizer_step(step) or _must_be_optimizer(run, step, actions)):
            continue
        backward = next((x for x in backwards[::-1] if x.order < step.order), backwards[0])
        zeros = [x for x in line.during(None, step) if x.kind is Kind.ZERO and loop not in x.rounds]
        outside = [x for x in zeros if loop and x.owner.may_overlap(step.owner)]
        if _piles_up(run, step, backward, loop, bool(outside)) if loop else _is_left_to_nobody(run, step):
            reported.add(key)
            yield Lapse(step, backward, step, next((x for x in outside if x.owner.covers(step.owner)), None))


def _piles_up(run: Run, step: Action, backward: Action, loop: Round, is_cleared_outside: bool) -> bool:
    if "zero_grad" in step.owner.uncalled and not surroundings.uncalled(run, loop, "zero_grad"):
        return False
    if _is_new_each_round(run, step, loop, is_cleared_outside) or _is_benchmark(run, loop):
        return False
    # Under another condition than a count, it may step in the last round only.
    return (
        not is_cleared_outside
        or timeline(run).is_sure(step, backward)
        or bool(accumulation.period(run, backward, step))
    )


def _is_benchmark(run: Run, loop: Round) -> bool:
    """Whether a loop is timed on made-up input, so that nobody looks at what it learns."""
    forward = next((x for x in run.events(Forward) if loop in x.rounds), None)
    return forward is not None and forward.has_made_up_input and not forward.top.is_read and is_timed(run, forward)


def _is_left_to_nobody(run: Run, step: Action) -> bool:
    """Whether an object's method steps the optimizer that the object made, and no possible caller clears any."""
    owner, root = step.owner, step.root
    if not (root and owner.made) or root.may_be_hook or owner.is_lent or owner.uncalled:
        return False
    if timeline(run).makes_optimizer(step):
        return False
    actions = run.events(Action)
    if any(x.kind is Kind.ZERO and _may_clear(x.owner, owner, actions) for x in actions):
        return False
    near = {*run.project.mentioning(root.name), *run.files} - {root.site.path}
    return near.isdisjoint(run.project.mentioning("zero_grad"))


def _may_clear(cleared: Owner, optimizer: Owner, actions: Sequence[Action]) -> bool:
    """What steps by itself is taken to have weights of its own, unless it is seen to share them."""
    if cleared.overlaps(optimizer):
        return True
    steps = [x for x in actions if x.kind is Kind.STEP]
    mine = [x for x in steps if x.owner is optimizer]
    theirs = [x for x in steps if x.owner is cleared]
    if theirs and not optimizer.is_lent and (optimizer.is_optimizer or optimizer.is_cleared):
        return any(_is_inside(a, b) or _is_inside(b, a) for a in mine for b in theirs)
    return cleared.may_overlap(optimizer)


def _is_inside(inner: Action, outer: Action) -> bool:
    return any(site == outer.site for _, site in inner.steps())


def _must_be_optimizer(run: Run, step: Action, actions: Sequence[Action]) -> bool:
    """The first thing to step after a backward pass, in a loop that clears nothing and steps no known optimizer."""
    if not step.is_plain or step.owner.weights or _is_made_of_no_weights(run, step):
        return False
    if any(x.kind is Kind.ZERO or is_optimizer_step(x) for x in actions):
        return False
    backward = next(x for x in actions if x.kind is Kind.BACKWARD)
    if step is not next((x for x in actions if x.kind is Kind.STEP and x.order > backward.order), None):
        return False
    return not any(_may_clear_as_it_steps(run, path) for path in run.project.mentioning("zero_grad"))


def _may_clear_as_it_steps(run: Run, path: str) -> bool:
    """Whether a file has a wrapper whose `step` may clear. A `step` that needs arguments is not the one called."""
    text = run.project.text(path)
    wrappers = filter(_BARE_STEP.search, _TOP_LEVEL.split(text)) if "def step(" in text else ()
    return any(_CLEARS.search(_OWN_ZERO_GRAD.sub("", x)) for x in wrappers)


def _is_made_of_no_weights(run: Run, step: Action) -> bool:
    """Whether unseen code makes it in plain sight, and not of a list of weights: as it would a pruner or an engine."""
    place = surroundings.place(run, step.site)
    receiver = place.source(place.nodes[-1]).rpartition(".step")[0]
    return any("parameters(" not in place.source(x) for x in place.assignments(receiver))


def _is_new_each_round(run: Run, step: Action, loop: Round, is_cleared_outside: bool) -> bool:
    """Whether each round may have another optimizer."""
    made = step.owner.made
    if made and loop in made.rounds:
        return True
    if not is_cleared_outside:
        return False
    if made and any(x not in step.rounds for x in repeating(made.rounds)):
        return True
    used = {x.id for x in walk(surroundings.place(run, step.site).nodes[-1]) if isinstance(x, ir.Name)}
    return not used.isdisjoint(surroundings.varying(run, loop))
