"""Requests for a repeatable run that something else in the program undoes."""

from __future__ import annotations

import re
from collections.abc import Iterator

from torchlint.evidence.surroundings import last_name, place
from torchlint.findings import Site
from torchlint.flow.context import Guard
from torchlint.flow.events import Event, Forward, Rng, Seed
from torchlint.flow.record import Run
from torchlint.flow.topics.convolutions import PossibleConvolution
from torchlint.flow.topics.reproducibility import CudnnFlag, TrainerSeed
from torchlint.flow.topics.spawns import Spawn
from torchlint.flow.topics.tuning import Convolution
from torchlint.knowledge.reproducibility import TRAINER_SEED
from torchlint.syntax import ir
from torchlint.syntax.walk import walk


def conflicting_flags(run: Run) -> Iterator[tuple[CudnnFlag, CudnnFlag]]:
    """Each write that turns `benchmark` on, with a request for determinism that holds at the same time."""
    flags = run.events(CudnnFlag)
    if not flags or _has_no_convolution(run):
        return
    requests = [x for x in flags if x.name in ("deterministic", "algorithms") and (x.is_on or x.option)]
    for tuning in (x for x in flags if x.name == "benchmark" and x.is_on):
        for request in requests:
            is_together = _share_a_process(run, tuning, request) and not tuning.excludes(request)
            if not is_together or not all(_holds_with(guard, request) for guard in tuning.guards):
                continue
            is_undone = any(_undoes(x, y, tuning, request) for x in flags for y in (tuning, request))
            if not is_undone and run.stands(tuning) and run.stands(request):
                yield tuning, request
                break


def _has_no_convolution(run: Run) -> bool:
    """Whether the program's models are in plain sight, and give `benchmark` nothing to choose."""
    passes = run.events(Forward)
    is_all_seen = any(x.layer for x in passes) and not any(x.is_opaque for x in passes) and not run.cut_short
    return is_all_seen and not run.events(Convolution) and not run.events(PossibleConvolution)


def _share_a_process(run: Run, a: Event, b: Event) -> bool:
    if a.is_in_test or b.is_in_test or len({a.root, b.root} - {None}) > 1:
        return False
    return _spawns(run, a) == _spawns(run, b) or _happens_on_import(run, a) or _happens_on_import(run, b)


def _spawns(run: Run, event: Event) -> set[Site]:
    """The calls that have started its process."""
    return {spawn.site for spawn in run.events(Spawn)} & {site for _, site in event.steps()}


def _happens_on_import(run: Run, event: Event) -> bool:
    """Then a spawned child does it again."""
    tests = (node for choice in place(run, event.steps()[0][1]).choices for node in walk(choice.test))
    return event.root is None and not _spawns(run, event) and "__name__" not in map(last_name, tests)


def _option(guard: Guard) -> str | None:
    return guard.origin.option if guard.origin else None


def _holds_with(guard: Guard, request: CudnnFlag) -> bool:
    """Whether the user who asks for determinism gets here without asking for speed as well."""
    if guard in request.guards:
        return True
    option = _option(guard)
    if option and option in (request.option, *map(_option, request.guards)):
        return False
    return bool(guard.is_default or re.search("cuda|gpu", option or ""))


def _undoes(later: CudnnFlag, earlier: CudnnFlag, tuning: CudnnFlag, request: CudnnFlag) -> bool:
    is_off = later.name == earlier.name and later.order > earlier.order and not later.is_on
    is_reached = later.root in (tuning.root, request.root) and not (later.excludes(tuning) or later.excludes(request))
    return is_off and is_reached


def _is_for_whole_run(seed: Seed, trainer: TrainerSeed) -> bool:
    """A helper that computes something, such as a split of the data, seeds for its own sake."""
    function = seed.frame.function
    if function is None or seed.frame in trainer.frame.chain():
        return True
    return not any(isinstance(node, ir.Return) and node.value for node in walk(function))


def overridden_seeds(run: Run) -> Iterator[tuple[Seed, TrainerSeed]]:
    """The last seed that the program sets, where a trainer then sets another."""
    for trainer in run.events(TrainerSeed):
        seeds = [x for x in run.events(Seed) if x.root in (None, trainer.root) and not x.excludes(trainer)]
        explicit = [x for x in seeds if x.is_explicit and _is_for_whole_run(x, trainer)]
        own = [x for x in explicit if Rng.TORCH in x.generators] or explicit
        if own and own[-1].order < trainer.order and own[-1].value != TRAINER_SEED and run.stands(trainer):
            yield own[-1], trainer
