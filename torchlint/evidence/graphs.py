"""Which recorded graphs nothing differentiates, and where a person would turn grad off for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from torchlint.evidence.order import is_timed
from torchlint.findings import Note, Site
from torchlint.flow.context import Frame, Loop
from torchlint.flow.events import Backward, BlindCall, Forward
from torchlint.flow.record import Run
from torchlint.program import shapes
from torchlint.program.document import Document
from torchlint.syntax import ir


class WastedGraph(Struct):
    forward: Forward
    frame: Frame
    site: Site
    """The forward pass or, if that also serves training, the innermost call that only evaluates."""
    is_shared: bool
    """Whether even this place serves training, in another round of its loop."""

    def way_to_forward(self) -> list[Note]:
        if self.site == self.forward.site:
            return []
        calls = self.forward.route(self.frame.depth + 1)
        return [*calls, self.forward.site.note("the forward pass, which also serves training")]

    def way_to_layer(self) -> list[Note]:
        notes = []
        part = self.forward.first_part
        if part and part.site != self.forward.layer:
            notes.append(part.site.note("runs a part of the model"))
        if self.forward.layer and self.forward.layer != self.forward.site:
            notes.append(self.forward.layer.note("it uses trainable weights here"))
        return notes


def wasted_graphs(run: Run) -> Iterator[list[WastedGraph]]:
    """The wasted graphs, in groups that are one fault: they share a function and a loop, or feed each other."""
    walks: dict[object, list[Forward]] = defaultdict(list)
    for forward in run.events(Forward):
        if forward.whole is None:
            items = tuple(round_.item for round_ in forward.rounds)
            walks[tuple(site for _, site in forward.steps()), items].append(forward)

    groups: dict[object, dict[Site, WastedGraph]] = defaultdict(dict)
    keys: dict[Forward, object] = {}
    for same in walks.values():
        recording = [walk for walk in same if walk.layer]
        # Where some of the models that may be here record nothing, one that we cannot see proves nothing.
        if not recording or (len(recording) < len(same) and all(walk.is_opaque for walk in recording)):
            continue
        forward = recording[0]
        if any(walk.may_be_needed for walk in recording) or all(_only_checks_shapes(run, x) for x in recording):
            continue
        if run.stands(forward) and _has_grad_on_for_certain(run, forward):
            wasted = _place(run, forward)
            if wasted.is_shared and not _is_one_phase(run, forward):
                continue
            loop = next((r.loop.site for r in forward.rounds[::-1] if _is_statement_in(r.loop, wasted.frame)), None)
            fed_by = next((keys[x.top] for x in sorted(forward.upstream, key=lambda x: x.order) if x.top in keys), None)
            if not (isinstance(fed_by, tuple) and fed_by[0] is wasted.frame.function):
                fed_by = None
            keys[forward] = fed_by or (wasted.frame.function, loop or (None if wasted.frame.function else wasted.site))
            groups[keys[forward]].setdefault(wasted.site, wasted)
    for group in groups.values():
        yield sorted(group.values(), key=lambda wasted: wasted.site)


def _is_one_phase(run: Run, forward: Forward) -> bool:
    """Whether the same line trains in another round of a loop over phases, such as ["train", "val"]."""
    phases = {round_.loop: round_.item for round_ in forward.rounds if round_.item is not None}
    others = (x for x in run.events(Forward) if x.site == forward.site and x.top.is_differentiated)
    return any(phases.get(round_.loop, round_.item) != round_.item for other in others for round_ in other.rounds)


def _is_statement_in(loop: Loop, frame: Frame) -> bool:
    return loop.frame is frame and not loop.is_comprehension


def _only_checks_shapes(run: Run, forward: Forward) -> bool:
    if forward.is_in_test or shapes.is_in_test_suite(run.path):
        return True
    is_benchmark = bool(forward.rounds) and is_timed(run, forward)
    loops = (round_.loop for round_ in forward.rounds if round_.item is None and round_.loop.frame is forward.frame)
    is_repeated = not all(_tries_variants(run, loop) for loop in loops)
    is_self_test = forward.frame.function is not None and forward.frame.function.name.startswith("_test_")
    return forward.has_made_up_input and not (is_repeated or is_benchmark or (forward.is_read and not is_self_test))


def _tries_variants(run: Run, loop: Loop) -> bool:
    node = Document(run.project, loop.site.path).node_at(loop.site, ir.For)
    return node is not None and isinstance(node.iterable, ir.Display)


def _has_grad_on_for_certain(run: Run, forward: Forward) -> bool:
    """A function that no run reached was walked with grad on. Check that against whatever may call it."""
    root = forward.root
    if root is None or root.grad_is_known:
        return True
    if any(backward.root == root for backward in run.events(Backward)):
        return True  # it could not work otherwise
    if root.may_be_hook:
        return False
    files = run.project.mentioning(root.name)
    callers = {other for path in (root.site.path, *files) for other in run.others.through(path)}
    modes = {mode for other in callers for mode in other.unresolved.get(root.name, ())}
    return modes == {True} if files else modes <= {True} and forward.is_training is False


def _place(run: Run, forward: Forward) -> WastedGraph:
    steps = forward.steps()
    for frame, site in reversed(steps):
        if forward.root and site == forward.root.site:
            break
        has_training_branch = forward.dead_branch_trains and forward.dead_branch_depth == frame.depth
        if not serves_training(run, site) and not has_training_branch:
            return WastedGraph(forward, frame, site, is_shared=False)
        if frame.function is None:
            break
    return WastedGraph(forward, *steps[-1], is_shared=True)


def serves_training(run: Run, site: Site) -> bool:
    """Whether, in any run, this call leads to a backward pass or to a graph that may be needed."""
    return any(site in other.remember(_training_sites) for other in run.others.through(site.path))


def _training_sites(run: Run) -> set[Site]:
    needed = [x for x in run.events(Forward) if x.layer and x.top.may_be_needed]
    last_backward = {backward.root: backward.order for backward in run.events(Backward)}
    blind = {x.site for x in run.events(BlindCall) if x.order < last_backward.get(x.root, 0) and run.stands(x)}
    blind -= {forward.site for forward in run.events(Forward)}
    return blind | {
        site for event in (*needed, *run.events(Backward)) if run.stands(event) for _, site in event.steps()
    }
