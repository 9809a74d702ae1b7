"""Which programs train on draws that nothing has seeded."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow.context import Frame, Root
from torchlint.flow.events import Draw, Rng, Seed, Step
from torchlint.flow.record import Run


class UnseededScript(Struct):
    draws: list[Draw]
    """The first unseeded draw from each generator, in order."""
    seeds: list[Seed]
    step: Step
    frame: Frame
    """The innermost function of the entry script that both draws first and trains."""
    site: Site
    """The place in it that leads to the first draw."""

    def late_seed(self, draw: Draw) -> Seed | None:
        return next((x for x in self.seeds if draw.generator in x.generators and x.order > draw.order), None)


def unseeded_scripts(run: Run) -> Iterator[UnseededScript]:
    for root in dict.fromkeys(step.root for step in run.events(Step)):
        steps = [step for step in run.events(Step) if step.root == root]
        first: dict[Rng, Draw] = {}
        for draw in sorted(run.events(Draw), key=lambda draw: draw.order):
            # A model that only guides the search for an input has had its weights loaded, one way or another.
            is_replaced = draw.is_overwritten or (draw.is_initialisation and all(x.updates_inputs for x in steps))
            matters = not (is_replaced or (draw.picks_seed and draw.is_recorded))
            if draw.root == root and matters and not all(map(draw.excludes, steps)):
                first.setdefault(draw.generator, draw)
        if not first or (root and (root.is_test or _may_have_caller(run, root) or not run.stands(steps[0]))):
            continue
        draws = list(first.values())
        step = next(step for step in steps if not draws[0].excludes(step))
        frame, site = next(x for x in reversed(draws[0].shared_steps(step)) if x[1].path == run.path)
        seeds = [seed for seed in run.events(Seed) if seed.is_certain and seed.root in (None, root)]
        yield UnseededScript(draws, seeds, step, frame, site)


def _may_have_caller(run: Run, root: Root) -> bool:
    """A caller may have seeded. A function without one is a command's entry point."""
    others = run.project.importers(run.path) - {run.path}
    return root.may_be_hook or not others.isdisjoint(run.project.mentioning(root.name))
