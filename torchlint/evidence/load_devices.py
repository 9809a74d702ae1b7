"""Where a checkpoint's tensors land, and how long they stay."""

from __future__ import annotations

import re
from typing import NamedTuple

from torchlint.evidence.checkpoints import is_in_try
from torchlint.evidence.order import precedes
from torchlint.evidence.saves import earlier_saves, own_save, saved_states
from torchlint.evidence.surroundings import last_name, place
from torchlint.findings import Note
from torchlint.flow.events import Backward, Event
from torchlint.flow.record import Run
from torchlint.flow.topics.checkpoint_events import GpuNeed, Load, Placement, Preparation, Wrapping
from torchlint.flow.topics.collectives import Join
from torchlint.knowledge.checkpoints import CUDA_ONLY_PACKAGES
from torchlint.program.document import Document
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

_IMPORTS_CUDA_ONLY = rf"(?m)^(?:from|import) (?:{'|'.join(CUDA_ONLY_PACKAGES)})\b"


class Misplacement(NamedTuple):
    cost: str
    notes: list[Note]


def kept_on_gpu(run: Run, load: Load) -> list[Note]:
    """How we know that a copy of the weights stays on a GPU while the model trains, if it does."""
    notes = _kept_through_training(run, load)
    if load.is_mapped:
        return notes if load.device and load.device.is_gpu else []
    saves = _saves_from_gpu(run, load) if notes else None
    return [] if saves is None else notes + saves


def misplacement(run: Run, load: Load) -> Misplacement | None:
    """What goes wrong if the tensors come back on the GPU that saved them."""
    if load.is_mapped or load.is_for_part or not _models(load):
        return None
    found = None
    # Where another branch gives a `map_location`, this one was chosen for the case that needs none.
    if not any(x.is_mapped and x.frame is load.frame and x.excludes(load) for x in run.events(Load)):
        found = _on_every_rank(run, load) or (None if _may_be_own_model(run, load) else _on_other_device(run, load))
    if not found and (notes := _kept_through_training(run, load)):
        found = Misplacement("a second copy of the weights stays on the GPU for the rest of the run", notes)
    saves = _saves_from_gpu(run, load) if found else None
    return found._replace(notes=found.notes + saves) if found and saves is not None else None


def _kept_through_training(run: Run, load: Load) -> list[Note]:
    if not (load.holder and load.training) or load.used_as_model or load.root:
        return []
    if any(x.shares_tensors or x.rounds != load.rounds for x in load.restores):
        return []
    placed = {x.model for x in run.events(Placement) if x.is_on_gpu}
    if not any(x.model.is_on_gpu or x.model.identity in placed for x in load.restores):
        return []
    deleted = (x for node in walk(place(run, load.site).scope) if isinstance(node, ir.Delete) for x in walk(node))
    if load.holder in map(last_name, deleted):
        return []
    return [
        load.restores[0].site.note("the weights are copied into the model here"),
        load.training.note(f"`{load.holder}` still holds them when training starts here"),
    ]


def _saves_from_gpu(run: Run, load: Load) -> list[Note] | None:
    """None unless the file is likely to hold a GPU's tensors; else the project's own evidence, if any."""
    saves = [source for restore in load.restores for source in saved_states(run, load, restore)]
    from_gpu = [save for save, state in saves if state.model.is_on_gpu]
    if from_gpu:
        return [from_gpu[0].site.note("such a file is saved from a GPU here")]
    # Weights that are picked over are taken from another model, and published ones are mostly on the CPU.
    is_whole = load.whole_models or any(x.is_strict and not isinstance(x.model.kind, str) for x in load.restores)
    document = Document(run.project, load.site.path)
    hints = [document.source(x.test) for x in document.nodes_around(load.site) if isinstance(x, ir.If)]
    if load.whole_models:
        hints.append(document.source(load.site))
    may_be_published = load.is_for_part or any("pretrain" in hint.lower() for hint in hints)
    return [] if is_whole and not saves and not may_be_published else None


def _models(load: Load) -> set[int]:
    return {restore.model.identity for restore in load.restores} | load.whole_models


def _is_with(event: Event, load: Load) -> bool:
    """Whether both happen in one process. A constructor has run before any method, whoever calls them."""
    is_set_up = load.root is not None and event.root is not None and event.root.name == "__init__"
    return (event.root == load.root or is_set_up) and not event.excludes(load)


def _may_be_own_model(run: Run, load: Load) -> bool:
    """Whether the process reads back a model that it has trained or saved, so that the device is right."""
    if any(precedes(x, load) for x in run.events(Backward)):
        return True
    models = _models(load)
    saved = (state for save in earlier_saves(run, load) for states in save.entries.values() for state in states)
    return bool(own_save(run, load)) or any(state.model.identity in models for state in saved)


def _on_every_rank(run: Run, load: Load) -> Misplacement | None:
    models = _models(load)
    wrappings = (x for x in run.events(Wrapping) if x.is_distributed and x.model in models and not x.excludes(load))
    joins = (x for x in run.events(Join) if precedes(x, load))
    preparations = (x for x in run.events(Preparation) if x.model in models and _is_with(x, load))
    spread = next(wrappings, None) or next(preparations, None) or next(joins, None)
    if spread is None or _may_depend_on_rank(run, load):
        return None
    return Misplacement(
        "every rank puts the tensors on the one GPU that saved them",
        [spread.site.note("the model is run by several processes")],
    )


def _may_depend_on_rank(run: Run, load: Load) -> bool:
    """Whether one rank loads for all, or each may have a file of its own."""
    document = Document(run.project, load.site.path)
    return any(guard.ranks for guard in load.guards) or "rank" in document.source(load.site)


def _on_other_device(run: Run, load: Load) -> Misplacement | None:
    if is_in_try(run, load):
        return None
    models = _models(load)
    moves = [x for x in run.events(Placement) if x.model in models and _is_with(x, load)]
    on_gpu = [move for move in moves if move.is_on_gpu]
    if moves and not load.needs_gpu and all(x.may_be_cpu for x in on_gpu):
        move = next((x for x in moves if x.may_be_cpu), None)
        if move and not _requires_gpu(run, load):
            note = move.site.note("the model is meant to run without a GPU too")
            return Misplacement("a checkpoint from a GPU cannot be loaded on a machine without one", [note])
    if move := next((x for x in on_gpu if x.is_chosen_card), None):
        note = move.site.note("the model goes to a chosen GPU here")
        return Misplacement("the tensors go to the GPU that saved them, which may be absent or in use", [note])
    return None


def _requires_gpu(run: Run, load: Load) -> bool:
    if any(_is_with(x, load) for x in run.events(GpuNeed)):
        return True
    if any(re.search(_IMPORTS_CUDA_ONLY, run.project.text(path)) for path in run.files):
        return True
    return any(x.is_on_gpu and x.is_certain and not x.may_be_cpu and not x.guards for x in run.events(Placement))
