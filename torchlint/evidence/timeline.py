"""What is done to gradients before and after an action, in this round of a loop and in the next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from torchlint.evidence import surroundings
from torchlint.findings import Note, Site
from torchlint.flow.context import Round
from torchlint.flow.events import Event
from torchlint.flow.record import Run
from torchlint.flow.topics.gradient_events import Action, Kind
from torchlint.program import shapes

SOURCES = (Kind.BACKWARD, Kind.EDIT, Kind.UNSEEN)
"""After one of these there may be new gradients."""


class Lapse(NamedTuple):
    """A fault in the handling of gradients."""

    action: Action
    """Where it is reported."""
    backward: Action | None = None
    step: Action | None = None
    other: Action | None = None
    period: Site | None = None
    """The condition or the loop that makes several backward passes precede one step."""
    length: Site | None = None
    """The expression for how many they are."""


class Timeline:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._spans: dict[object, list[Action]] = defaultdict(list)
        for action in run.events(Action):
            for span in (action.root, *action.rounds):
                self._spans[span].append(action)

    def each(self, kind: Kind) -> list[Action]:
        """The actions of a kind that a finding may be about."""
        return [x for x in self.run.events(Action) if x.kind is kind and is_in_earnest(self.run, x)]

    def steps(self) -> list[Action]:
        """The steps of optimizers. What is both stepped and cleared is one, wherever it came from."""
        return [step for step in self.each(Kind.STEP) if is_optimizer_step(step)]

    def during(self, span: Round | None, event: Event) -> Sequence[Action]:
        """The actions of a round or, without one, of the whole walk that the event is in."""
        return self._spans[span or event.root]

    def before(self, action: Action) -> Iterator[Action]:
        """The actions that may precede it, latest first. In a loop, the end of the round precedes its start."""
        return self._around(action, backwards=True)

    def after(self, action: Action) -> Iterator[Action]:
        return self._around(action, backwards=False)

    def _around(self, action: Action, backwards: bool) -> Iterator[Action]:
        loop = self.training_round(action)
        actions = self.during(loop, action)
        at = actions.index(action)
        earlier, later = actions[:at], actions[at + 1 :]
        near, far = (earlier[::-1], later[::-1]) if backwards else (later, earlier)
        return (x for x in (*near, *(far if loop else ())) if not self.are_exclusive(action, x))

    def training_round(self, action: Action) -> Round | None:
        """The innermost round around an action that is one of many, and has a backward pass."""
        rounds = repeating(action.rounds)[::-1]
        return next((x for x in rounds if any(y.kind is Kind.BACKWARD for y in self._spans[x])), None)

    def since_backward(self, action: Action, past_edits: bool = False) -> tuple[Action | None, list[Action]]:
        """The backward pass that is the latest source of gradients, if one is, and what follows it up to the action."""
        between: list[Action] = []
        for earlier in self.before(action):
            if earlier.kind in SOURCES and not (past_edits and earlier.kind is Kind.EDIT):
                return earlier if earlier.kind is Kind.BACKWARD else None, between[::-1]
            between.append(earlier)
        return None, between[::-1]

    def until_backward(self, action: Action) -> list[Action]:
        return list(takewhile(lambda x: x.kind is not Kind.BACKWARD, self.after(action)))

    def makes_optimizer(self, action: Action) -> bool:
        """Whether an action's own walk makes its optimizer. An inherited constructor only prepares that walk."""
        return any(x is action.owner.made for x in self.during(None, action))

    def are_exclusive(self, a: Event, b: Event) -> bool:
        return a.excludes(b) or bool(a.guards and b.guards and surroundings.contradict(self.run, a, b))

    def is_sure(self, action: Event, *given: Event) -> bool:
        """Whether an action happens whenever the others do."""
        held = [guard[:2] for event in given for guard in event.guards]
        if all(guard[:2] in held for guard in action.guards):
            return True
        written = {claim for event in given for claim in surroundings.claims(self.run, event)}
        own = surroundings.claims(self.run, action)
        return bool(own) and own <= written


def timeline(run: Run) -> Timeline:
    return run.remember(Timeline)


def is_optimizer_step(action: Action) -> bool:
    return action.kind is Kind.STEP and (action.owner.is_optimizer or action.owner.is_cleared)


def is_in_earnest(run: Run, event: Event) -> bool:
    """Whether an event stands, and is no part of a test. A test may well call a real training loop."""
    loops = repeating(event.rounds)
    paths = (loops[-1].loop.site.path if loops else run.path, event.site.path)
    is_test = event.root is not None and event.root.is_test and run.path in paths
    return not (is_test or any(map(shapes.is_in_test_suite, paths))) and run.stands(event)


def repeating(rounds: Sequence[Round]) -> list[Round]:
    """The rounds that stand for many."""
    return [x for x in rounds if x.item is None and not x.loop.is_comprehension]


def shared_round(a: Event, b: Event) -> Round | None:
    return next((x for x in repeating(a.rounds)[::-1] if x in b.rounds), None)


def notes(*labelled: tuple[Event | Site | None, str]) -> list[Note]:
    """A note for each place that is there."""
    return [(x if isinstance(x, Site) else x.site).note(message) for x, message in labelled if x]
