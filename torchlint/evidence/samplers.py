"""Training loops whose data is the same in every epoch, or on every rank."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from torchlint.evidence.order import is_in_loop, precedes
from torchlint.findings import Site
from torchlint.flow.context import Loop
from torchlint.flow.events import Backward, Forward, Step
from torchlint.flow.record import Run
from torchlint.flow.topics.collectives import Framework, Join, Replication
from torchlint.flow.topics.gradient_events import Action, Kind
from torchlint.flow.topics.samplers import EpochSetting, LoaderPass, Sampler, SingleRound
from torchlint.program.document import Document
from torchlint.syntax import ir

_SETS_EPOCH = re.compile(r"(?m)^[^#\n]*\.(set_epoch)\b")
_STRIDES = re.compile(r"::\s*[A-Za-z_]")


class RepeatedOrder(NamedTuple):
    sampler: Sampler
    taken: LoaderPass
    epochs: Loop
    site: Site
    """The sampler or, if that is made in another file, where it may serve other scripts too, the head of the loop."""


def _training_loops(run: Run) -> set[Loop]:
    return {round_.loop for event in (*run.events(Backward), *run.events(Step)) for round_ in event.rounds}


def _is_in_generator(taken: LoaderPass) -> bool:
    return bool(taken.frame.function and taken.frame.function.is_generator)


def _trains(run: Run, taken: LoaderPass) -> bool:
    is_handed_on = taken.loop is None or _is_in_generator(taken)
    loops = [round_.loop for round_ in taken.rounds] if is_handed_on else [taken.loop]
    loops = [loop for loop in loops if loop and loop.site == taken.frame.call] or loops
    return taken.has_grad and any(loop in run.remember(_training_loops) for loop in loops)


def _may_train_unseen(run: Run, taken: LoaderPass, sampler: Sampler) -> bool:
    """Nobody asks to shuffle data for evaluation, so this holds where the model is out of sight."""
    forwards = (x for x in run.events(Forward) if is_in_loop(x, taken.loop))
    return sampler.is_asked_to_shuffle and taken.has_grad and not run.events(Backward) and not any(forwards)


def _repeating(run: Run, taken: LoaderPass) -> list[Loop]:
    """The loops that begin the pass anew in each round."""
    others = {taken.loop, *(x.loop for x in run.events(SingleRound))}
    around = [x.loop for x in taken.rounds if x.loop not in others and x.item is None]
    if not _is_in_generator(taken) or taken.loop in run.remember(_training_loops):
        return around
    if any(loop.site == taken.frame.call for loop in around):  # a `for` statement takes all that it yields
        return [loop for loop in around if loop.site != taken.frame.call]
    return [loop for loop in around if loop.frame is taken.frame]  # the others only ask for the next batch


def repeated_orders(run: Run) -> Iterable[RepeatedOrder]:
    """One for each sampler. A loop that updates the weights goes before one that may only try a batch."""
    chosen: dict[Sampler, RepeatedOrder] = {}
    for order in sorted(_repeated_orders(run), key=lambda x: not _updates(run, x.epochs)):
        if not _only_probes(run, order):
            chosen.setdefault(order.sampler, order)
    return chosen.values()


def _only_probes(run: Run, order: RepeatedOrder) -> bool:
    """Whether a loop takes single batches and updates nothing, in a program that does so elsewhere."""
    if order.taken.loop or not run.events(Step) or _updates(run, order.epochs):
        return False
    actions = (x for x in run.events(Action) if is_in_loop(x, order.epochs))
    return not any(x.kind is Kind.STEP or (x.kind is Kind.BACKWARD and not x.is_plain) for x in actions)


def _updates(run: Run, loop: Loop) -> bool:
    return any(is_in_loop(step, loop) for step in run.events(Step))


def _repeated_orders(run: Run) -> Iterator[RepeatedOrder]:
    for taken in run.events(LoaderPass) if not run.events(Framework) else ():
        for sampler in taken.samplers:
            is_apart = any(a.opposes(b) for a in sampler.guards for b in taken.guards)
            if not sampler.shuffles or sampler.is_handed_over or is_apart or not run.stands(taken):
                continue
            epochs = [loop for loop in _repeating(run, taken) if not is_in_loop(sampler, loop)]
            is_training = _trains(run, taken) or _may_train_unseen(run, taken, sampler)
            if epochs and is_training and not _may_be_told(run, sampler):
                is_near = sampler.site.path == epochs[0].site.path
                yield RepeatedOrder(sampler, taken, epochs[0], sampler.site if is_near else _head(run, epochs[0]))


def _head(run: Run, loop: Loop) -> Site:
    document = Document(run.project, loop.site.path)
    match document.statement(loop.site).node:
        case ir.For(iterable=head) | ir.While(test=head):
            return document.site(head)
    return loop.site


def _may_be_told(run: Run, sampler: Sampler) -> bool:
    settings = run.events(EpochSetting)
    if any(x.sampler in (sampler, None) and (x.rounds or x.root != sampler.root) for x in settings):
        return True
    # A call that the walk never came to may be in a hook, or behind a budget.
    written = ((path, x.start(1)) for path in run.files for x in _SETS_EPOCH.finditer(run.project.text(path)))
    return any(
        all(x.site.path != path or not x.site.start <= at < x.site.end for x in settings) for path, at in written
    )


class WholeData(NamedTuple):
    taken: LoaderPass
    replication: Replication


def undivided_data(run: Run) -> Iterator[WholeData]:
    if not run.events(Join) or run.events(Framework):
        return
    passes = run.events(LoaderPass)
    divided = {x.site for x in passes if not x.is_undivided}
    for taken in passes:
        if taken.site in divided or taken.loop is None or not _trains(run, taken) or not run.stands(taken):
            continue
        model = next((x for x in run.events(Replication) if precedes(x, taken)), None)
        if model and not _STRIDES.search(run.project.text(taken.loader.path)):
            yield WholeData(taken, model)
