"""From a command to the answer."""

from __future__ import annotations

import importlib.util
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from torchlint.memory.branches import dependent_branches
from torchlint.memory.cards import Card, format_size
from torchlint.memory.dependence import dependence_on_placeholders
from torchlint.memory.growth import project_growth
from torchlint.memory.remedies import Remedies, Remedy
from torchlint.memory.runner import Runner
from torchlint.memory.scaling import STATE, Scaling
from torchlint.memory.trace import Block, Branch, Failure, Note, Trace, find_peak, total

CLOSE_TO_THE_LIMIT = 0.9
MOST_RUNS_AT_ONCE = 4


@dataclass
class Estimate:
    card: Card
    context: int
    trace: Trace
    failure: Failure | None = None
    peak: int = 0
    alive: list[Block] = field(default_factory=list)  # at the peak, in the order of their making
    fits: bool | None = None
    batch: int | None = None
    largest_batch: int | None = None  # 0: none fits
    peak_with_one_sample: int | None = None
    remedies: list[Remedy] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)

    @property
    def room(self) -> int | None:
        """What the card has left for tensors."""
        memory = self.card.memory
        return None if memory is None else min(memory - self.context, int(memory * self.trace.usable_fraction))


def estimate(runner: Runner, context: int, wants_remedies: bool = True) -> Estimate:
    trace = _first_run(runner)
    answer = Estimate(runner.card, context, trace, branches=dependent_branches(trace))
    answer.failure = _failure(trace) or project_growth(trace, answer.room) or _unfinished_model(answer)
    if answer.failure:
        if answer.room is not None and (peak := find_peak(trace.blocks).size) > max(answer.room, 0):
            trace.notes.append(Note(f"By then {format_size(peak)} had been in use, which is already too much."))
        return answer
    scaling, room = Scaling(trace), answer.room
    answer.peak, answer.alive, answer.batch = scaling.peak.size, scaling.alive, scaling.batch
    answer.fits = None if room is None else answer.peak <= room

    def rerun(**changes: Any) -> Trace | None:
        again = runner.run(**changes)
        is_comparable = again.steps >= min(trace.steps, 2) and (not again.failure or trace.failure)
        is_valid = is_comparable and not (_failure(again) or project_growth(again, room))
        return again if is_valid else None

    remedies = Remedies(trace, scaling, room or 0, rerun)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_RUNS_AT_ONCE)) as pool:
        try:
            check = pool.submit(runner.run, shift=1) if any(read.could_size for read in trace.reads) else None
            searches = [pool.submit(each) for each in remedies.searches() if answer.fits is False and wants_remedies]
            answer.failure = dependence_on_placeholders(trace, check.result()) if check else None
            if answer.failure:
                answer.fits = None
                return answer
            answer.remedies = [
                each for search in searches for each in search.result() if remedies.is_worthwhile(each.peak)
            ]
        finally:
            runner.cancelled.set()
    if room is not None:
        _find_largest_batch(answer, scaling, room, was_searched=bool(searches))
    trace.notes += _caveats(answer)
    return answer


def _find_largest_batch(answer: Estimate, scaling: Scaling, room: int, was_searched: bool) -> None:
    tried = next((remedy.batch for remedy in answer.remedies if remedy.batch), None)
    answer.largest_batch = tried if was_searched else scaling.largest_batch(room)
    if not answer.fits and not answer.largest_batch:
        answer.peak_with_one_sample = scaling.peak_at_batch(1)
        state = total(block for block in answer.alive if block.category in STATE)
        answer.largest_batch = 0 if answer.batch or state > room else None


def _first_run(runner: Runner) -> Trace:
    trace, command = runner.run(), runner.command
    lacks_torch = trace.failure and trace.failure.kind == "no-torch"
    if lacks_torch and not command.is_python_chosen and importlib.util.find_spec("torch"):
        runner.command = replace(command, python=sys.executable)
        trace = runner.run()
        trace.notes.append(Note(f"{command.python} has no usable torch, so the script ran in torchlint's environment."))
    return trace


def _failure(trace: Trace) -> Failure | None:
    failure = trace.failure
    # Beyond two optimizer steps the run only looks ahead. Inference may have been a mere prelude to what failed.
    is_past_the_goal = trace.settled and trace.settled_after != "a few batches of inference"
    if failure and (failure.kind == "multi-process" or not (is_past_the_goal or _fails_on_placeholders(trace))):
        return failure
    if any(block.size for block in trace.blocks):
        return None
    if trace.started_process_at:
        reason = "a multi-process launch: the script leaves its work to other processes"
        return Failure("multi-process", reason, trace.started_process_at)
    reason = "the script put no tensor on the GPU. Does it need a flag such as --cuda?"
    return Failure("no-gpu-use", f"{reason} Work that it leaves to other processes is not seen")


def _unfinished_model(answer: Estimate) -> Failure | None:
    """A call of a model that broke off may have been the peak, so only "does not fit" still stands."""
    trace, room = answer.trace, answer.room
    peak = find_peak(trace.blocks).size
    if not trace.failed_in_model or (room is not None and peak > room):
        return None
    trace.notes.append(Note(f"Until then, past {trace.settled_after}, the peak was {format_size(peak)}."))
    return trace.failure


def _fails_on_placeholders(trace: Trace) -> bool:
    """Such as a metric, after inference has settled, that rejects the made-up predictions."""
    return bool(trace.settled and trace.failure and trace.failure.kind == "script-failed" and trace.reads)


def _caveats(answer: Estimate) -> list[Note]:
    trace, notes = answer.trace, []
    if trace.failure:
        reason = trace.failure.reason.splitlines()[0]
        notes.append(Note(f"What follows the settled peak was not measured: {reason}", trace.failure.place))
    elif trace.growth:
        notes.append(Note("The run was stopped in this loop. Later code is unseen.", trace.stopped_at))
    elif trace.ran_to_end and trace.steps == 1:
        notes.append(Note("The script ended before a second optimizer step, which often needs more than the first."))
    elif not trace.ran_to_end:
        notes.append(
            Note(f"The run was stopped here, past {trace.settled_after}. Later code is unseen.", trace.stopped_at)
        )
    if trace.awaited_training:
        notes.append(Note("The script has training code, but no training was reached. It would need more."))
    if trace.started_process_at:
        notes.append(Note("The script starts another process, which is not measured.", trace.started_process_at))
    if answer.fits and answer.room and answer.peak > CLOSE_TO_THE_LIMIT * answer.room:
        notes.append(
            Note("The margin is under 10 %. Fragmentation and cuDNN's workspaces, not counted, may use it up.")
        )
    if trace.confinement == "none":
        notes.append(Note("The run was not confined. Only Python's own writes to files were diverted."))
    return notes
