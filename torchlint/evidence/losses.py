"""Losses and outputs that keep their graph for too long."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from torchlint.evidence import surroundings
from torchlint.evidence.graphs import wasted_graphs
from torchlint.evidence.timeline import is_in_earnest, is_optimizer_step, repeating, shared_round, timeline
from torchlint.findings import Site
from torchlint.flow.context import Round
from torchlint.flow.events import Forward
from torchlint.flow.record import Run
from torchlint.flow.topics.gradient_events import Action, Keep, Kind
from torchlint.syntax import ir


class Retention(NamedTuple):
    keep: Keep
    source: Action | Forward
    """The backward pass that is done with the graph or, if there is none, the forward pass that recorded it."""
    site: Site
    """The statement or, if that is in a helper such as a meter, the call that hands the tensor over."""

    @property
    def is_spent(self) -> bool:
        """Whether a backward pass frees the activations."""
        return isinstance(self.source, Action) and not self.source.retains_graph


def retentions(run: Run) -> list[Retention]:
    """Tensors that outlive the round which recorded their graph, and that no later backward pass needs."""
    found = []
    totals: set[int] = set()
    for keep in run.events(Keep):
        if not totals.isdisjoint(keep.sources):
            totals.add(keep.holder)  # it only keeps what is reported already
        elif retention := _after_backward(run, keep) or _without_backward(run, keep):
            totals.add(keep.holder)
            found.append(retention)
    return found


def _after_backward(run: Run, keep: Keep) -> Retention | None:
    line = timeline(run)
    for loop in repeating(keep.rounds)[::-1]:
        if backwards := [x for x in line.during(loop, keep) if x.kind is Kind.BACKWARD]:
            own = [x for x in backwards if not x.lineage.isdisjoint(keep.sources) and not line.are_exclusive(x, keep)]
            backward = next((x for x in own if _is_done_with(run, keep, x, loop)), None)
            if backward is None or any(keep.holder in x.lineage for x in line.during(None, keep)):
                return None
            batch = _batch_round(run, keep, loop)
            return _retention(run, keep, backward, batch) if batch and _outlives(run, keep, loop) else None
    return None


def _batch_round(run: Run, keep: Keep, loop: Round) -> Round | None:
    """The round of a whole batch. What lasts only for its chunks, or for a critic's few steps, does not pile up."""
    line = timeline(run)
    rounds = repeating(keep.rounds)
    outer = rounds[: rounds.index(loop)][::-1]
    if not any(x.kind is Kind.STEP for x in line.during(loop, keep)):
        steps = [x for x in line.during(None, keep) if x.kind is Kind.STEP and x.order > keep.order]
        own = next(
            (x for x in steps if is_optimizer_step(x) and line.since_backward(x)[0] in line.during(loop, keep)), None
        )
        if own:
            return shared_round(keep, own)
    if outer and _may_be_one_engine_step(run, keep, loop):
        return outer[0]
    backwards = (x for x in line.during(outer[0], keep) if x.kind is Kind.BACKWARD) if outer else ()
    return outer[0] if any(repeating(x.rounds)[-1] is outer[0] for x in backwards) else loop


def _may_be_one_engine_step(run: Run, keep: Keep, loop: Round) -> bool:
    """An engine is told to step after each chunk and counts them itself, so a counted loop may be a single step."""
    if any(x.kind is Kind.BACKWARD and x.is_plain for x in timeline(run).during(loop, keep)):
        return False
    match surroundings.place(run, loop.loop.site).nodes[-1]:
        case ir.For(iterable=ir.Call(func=ir.Name(id="range"), args=[ir.Name() | ir.Attribute() | ir.Call() as count])):
            return not (isinstance(count, ir.Call) and count.args)  # unlike the length of the data
    return False


def _without_backward(run: Run, keep: Keep) -> Retention | None:
    """Only what `missing-no-grad` can explain: that is in its own file."""
    for forward in sorted(keep.graph, key=lambda x: x.order):
        loop = shared_round(keep, forward)
        site = loop and not forward.top.may_be_needed and run.remember(_wasted).get(forward.top)
        retention = _retention(run, keep, forward, loop) if loop and site else None
        if retention and site and retention.site.path == site.path:
            return retention
    return None


def _wasted(run: Run) -> dict[Forward, Site]:
    return {wasted.forward: group[0].site for group in wasted_graphs(run) for wasted in group}


def _retention(run: Run, keep: Keep, source: Action | Forward, loop: Round) -> Retention | None:
    if is_in_earnest(run, keep) and _outlives(run, keep, loop):
        return Retention(keep, source, keep.shared_steps(source)[-1][1])
    return None


def places_that_keep(run: Run, site: Site) -> list[Site]:
    """Where a loop keeps the wasted graphs that are reported at a site. Turning grad off cures both."""
    kept = [(x.site, x.source.top) for x in run.remember(retentions) if isinstance(x.source, Forward)]
    return [place for place, forward in kept if run.remember(_wasted).get(forward) == site]


def _is_done_with(run: Run, keep: Keep, backward: Action, loop: Round) -> bool:
    """A backward pass that comes later, and only now and then, may be that of several rounds' tensors."""
    if backward.order < keep.order:
        return True
    is_each_time = timeline(run).is_sure(backward, keep) or not any(
        isinstance(x, ir.BinOp | ir.Compare) and not _is_against_text(x)
        for x in (condition.test for condition in surroundings.conditions(run, backward, unlike=keep))
    )
    return is_each_time and repeating(keep.rounds)[-1] is loop


def _is_against_text(test: ir.Expr) -> bool:
    return isinstance(test, ir.Compare) and isinstance(getattr(test.comparators[0], "value", 0), (str, type(None)))


def _outlives(run: Run, keep: Keep, loop: Round) -> bool:
    if keep.outlived is not None and loop not in keep.outlived:
        return False
    if keep.frame is not loop.loop.frame:
        return keep.outlived is not None
    place = surroundings.place(run, keep.site)
    body = surroundings.place(run, loop.loop.site).nodes[-1]
    holders = map(place.source, _with_containers(holder_of(place.local)))
    for reset in (node for holder in holders for node in place.assignments(holder, body)):
        if isinstance(reset, ir.Assign) and reset.start != keep.site.start:
            site = keep.site._replace(start=reset.start, end=reset.end)
            other = surroundings.place(run, site)
            if not place.contradicts(other) and (reset.start < keep.site.start or other.claims <= place.claims):
                return False
    return True


def _with_containers(holder: ir.Expr | None) -> Iterator[ir.Expr]:
    """`history[key]`, then `history`: a new value for either lets go of what was kept."""
    while holder:
        yield holder
        holder = holder.value if isinstance(holder, ir.Subscript | ir.Attribute) else None


def holder_of(nodes: list[ir.Node]) -> ir.Expr | None:
    """The total or the list in the innermost statement that keeps a tensor."""
    for node in nodes[::-1]:
        match node:
            case ir.AugAssign(target=holder) | ir.Assign(targets=[holder]):
                return holder
            case ir.Evaluate(value=ir.Call(func=ir.Attribute(value=holder))):
                return holder
    return None
