"""The history of each model's mode. The switches are replayed, so that a loop's next round is seen too."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from torchlint.findings import Note, Site
from torchlint.flow.context import Frame, Round
from torchlint.flow.events import Backward, Event, Forward
from torchlint.flow.record import Run
from torchlint.flow.topics.mode_events import ModalPass, ModeSwitch
from torchlint.program import shapes


class WrongMode(Struct):
    use: ModalPass
    site: Site
    switch: ModeSwitch | None
    """What set the mode. None if the model was made in it."""
    is_from_last_round: bool = False

    def steps(self) -> list[tuple[Frame, Site]]:
        """The calls that lead to the pass, outermost first."""
        use = self.use
        return [(frame, site) for frame, site in use.steps() if not (use.root and site == use.root.site)]

    def call_of_model(self) -> tuple[Frame, Site] | None:
        """Where another file calls the model's method that makes the pass, if the model leaves its mode to that."""
        home = self.use.site.path
        if not self.use.is_in_method or (self.switch and self.switch.site.path == home):
            return None
        return next((step for step in reversed(self.steps()) if step[1].path != home), None)

    def notes(self) -> list[Note]:
        notes = [self.use.cause] if self.use.cause else []
        if self.site != self.use.site:
            notes.append(self.use.site.note("the forward pass"))
        if switch := self.switch:
            when = ", and the next round finds it so" if self.is_from_last_round else ""
            notes.append(switch.site.note(f"{'train' if switch.is_training else 'eval'} mode is set here{when}"))
            notes += switch.route(len(switch.shared_steps(self.use)) - 1)
        return notes + [note for note in self.use.route()[-2:] if note.site != self.site]


class History:
    """The switches and passes of a run, by model."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._switches: dict[frozenset[int], list[ModeSwitch]] = {}
        self.passes: dict[frozenset[int], list[ModalPass]] = defaultdict(list)
        for use in run.events(ModalPass):
            self.passes[use.modules].append(use)
        called = {module for modules in self.passes for module in modules}
        self._by_module: dict[int | None, list[ModeSwitch]] = defaultdict(list)
        """Under None are the switches that may concern any model."""
        for switch in run.events(ModeSwitch):
            for module in switch.parts | switch.holders:
                self._by_module[module].append(switch)
            if switch.is_on_stranger and switch.is_training is not None and switch.module not in called:
                self._by_module[None].append(switch)
        self.feeding = {source for x in run.events(Forward) for source in x.upstream}
        self.training_rounds: dict[Round, int] = {}
        """The order of the last backward pass in each round that has one."""
        for backward in run.events(Backward):
            self.training_rounds.update(dict.fromkeys(backward.rounds, backward.order))

    def switches(self, use: ModalPass) -> list[ModeSwitch]:
        """All that may bear on a pass, before it and after."""
        key = use.modules | {use.layer}
        if key not in self._switches:
            found = {x for module in (*key, None) for x in self._by_module.get(module, ())}
            self._switches[key] = sorted(found, key=lambda x: x.order)
        return self._switches[key]

    def earlier(self, use: ModalPass) -> list[ModeSwitch]:
        """Those that may have come before it, latest first."""
        before = (x for x in reversed(self.switches(use)) if x.order < use.order and x.root in (None, use.root))
        return [x for x in before if not x.excludes(use)]

    def backward_passes_after(self, event: Event) -> Iterator[Backward]:
        return (x for x in self.run.events(Backward) if x.order > event.order and x.root == event.root)

    def uses(self, switch: ModeSwitch) -> list[ModalPass]:
        """The later passes of the model that it switches, or of a part."""
        groups = (group for modules, group in self.passes.items() if not modules.isdisjoint(switch.parts))
        return [x for group in groups for x in group if x.order > switch.order and x.root == switch.root]


def mode_set_by(switch: ModeSwitch, use: ModalPass) -> bool | None:
    """None too if it may concern only a part of the model, or another one."""
    return None if use.modules.isdisjoint(switch.parts) else switch.is_training


def trains(use: ModalPass) -> bool:
    """Under unknown code, such as a tuner that calls an objective, the grad mode is not known and no graph is seen."""
    return (use.forward.layer is not None or use.has_grad is None) and use.forward.top.is_differentiated


def stands_without_tests(run: Run, use: ModalPass) -> bool:
    """Tests are not judged, so a function that only they call is judged by itself."""
    if use.root is None or run.stands(use):
        return True
    path, start = use.root.site[:2]
    return all(shapes.is_in_test_suite(x.path) for x in run.others.through(path) if (path, start) in x.reached)


def candidates(run: Run) -> list[ModalPass]:
    """The passes outside tests, on paths whose conditions can all hold."""
    if shapes.is_in_test_suite(run.path):
        return []
    return [x for x in run.events(ModalPass) if not x.is_in_test and not x.excludes(x)]
