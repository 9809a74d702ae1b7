"""Activations that are applied twice, and logarithms of them that can be infinite."""

from __future__ import annotations

from torchlint.evidence.reportable import is_in_dead_code, may_stand, once_each
from torchlint.evidence.surroundings import place
from torchlint.findings import Site
from torchlint.flow.events import Backward
from torchlint.flow.record import Run
from torchlint.flow.topics.activations import DoublePrecision, RepeatedActivation, UnstableLog
from torchlint.knowledge.layers import RANKING
from torchlint.syntax import ir
from torchlint.syntax.walk import walk


def repeated_activations(run: Run) -> list[list[RepeatedActivation]]:
    """In groups that share the first activation, with a loss in front."""
    groups: dict[Site, list[RepeatedActivation]] = {}
    certain = {x.site: x for x in reversed(run.events(RepeatedActivation)) if _is_chosen_together(run, x)}
    for again in sorted(certain.values(), key=lambda x: (not x.is_in_loss, x.order)):
        if may_stand(run, again) and not is_in_dead_code(run, again):
            groups.setdefault(again.first, []).append(again)
    return [*groups.values()]


def _is_chosen_together(run: Run, again: RepeatedActivation) -> bool:
    """Whether each choice is made by a test of a setting that the second activation is under too."""
    if not again.choices:
        return True
    given = _conditions(run, again.site)
    needed = (_conditions(run, site) for site in again.choices)
    return all(tests and tests <= given and all("." in text for text, _ in tests) for tests in needed)


def _conditions(run: Run, site: Site) -> set[tuple[str, bool]]:
    """The text of each `if` around a place, and whether the place is in its body."""
    around = place(run, site)
    return {(around.source(x.test), site.start < x.body[-1].end) for x in around.nodes if isinstance(x, ir.If)}


def unstable_logarithms(run: Run) -> list[list[UnstableLog]]:
    """In groups that are taken of the same value, such as `log(p)` and `log(1 - p)`."""
    groups: dict[Site, list[UnstableLog]] = {}
    for log in once_each(run, UnstableLog):
        if not is_in_dead_code(run, log) and _may_spoil_gradients(run, log):
            groups.setdefault(log.source, []).append(log)
    return [*groups.values()]


def _may_spoil_gradients(run: Run, log: UnstableLog) -> bool:
    if run.events(DoublePrecision) or run.others.through(log.site.path, DoublePrecision):
        return False
    seen = run.everywhere(log)
    may_have_other_callers = not seen or (log.root is not None and log.root.name == "forward")  # such as a framework
    if not (any(x.may_be_differentiated for _, x in seen) or (may_have_other_callers and log.may_be_differentiated)):
        return False
    # Where no caller is known, what the function goes on to do tells a search from a loss.
    function = place(run, log.site).innermost(ir.Function)
    later = (x for x in walk(function) if isinstance(x, ir.Attribute) and x.end > log.site.end) if function else ()
    is_trained = any(x.order > use.order for other, use in seen for x in other.events(Backward))
    return is_trained or not any(x.name in RANKING for x in later)
