"""Backward passes from a loss that has lost its graph."""

from __future__ import annotations

from collections.abc import Iterator

from torchlint.evidence import surroundings
from torchlint.evidence.timeline import is_in_earnest, is_optimizer_step, timeline
from torchlint.findings import Site
from torchlint.flow.events import Forward
from torchlint.flow.record import Run
from torchlint.flow.topics.gradient_events import SeveredBackward
from torchlint.syntax import ir


def severed_backwards(run: Run) -> Iterator[SeveredBackward]:
    line = timeline(run)
    for event in run.events(SeveredBackward):
        if not is_in_earnest(run, event) or any(
            isinstance(x, ir.Try) for x in surroundings.place(run, event.site).local
        ):
            continue
        if event.is_silent and not event.is_loss_itself:
            # The gradient of the new leaf may be what is wanted, unless only a model's optimizer steps.
            backward = next(x for x in line.during(None, event)[::-1] if x.order < event.order)
            steps = [x for x in line.until_backward(backward) if is_optimizer_step(x)]
            if not steps or not all(x.owner.is_complete for x in steps) or surroundings.reads_gradients(run, event):
                continue
        yield event


def stranded_passes(run: Run, backward: SeveredBackward) -> list[Site]:
    """The forward passes before a severed loss. That their graphs go to waste only follows from the cut."""
    forwards = (x for x in run.events(Forward) if x.order < backward.order and x.root == backward.root)
    return [x.site for x in forwards if x.rounds[-1:] == backward.rounds[-1:]]
