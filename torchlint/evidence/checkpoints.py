"""Loads that can run any code, or that fail."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from torchlint.evidence.order import precedes
from torchlint.evidence.reportable import reportable
from torchlint.evidence.saves import SAVING_CALL, earlier_saves, is_same_file, own_save, saved_states
from torchlint.evidence.surroundings import place
from torchlint.findings import Note
from torchlint.flow.events import Backward, Event
from torchlint.flow.record import Run
from torchlint.flow.topics.checkpoint_events import (
    Load,
    Restore,
    Save,
    Wrapping,
)
from torchlint.knowledge.checkpoints import (
    ALLOWING_WORDS,
    WEIGHTS_ONLY_BY_DEFAULT_SINCE,
    WEIGHTS_ONLY_SINCE,
)
from torchlint.syntax import ir


def unsafe_loads(run: Run) -> Iterator[tuple[Load, list[Note]]]:
    """Those that unpickle another's file. One that asks to do so needs a note that shows it to be risky or needless."""
    for load in reportable(run, Load) if run.target.torch >= WEIGHTS_ONLY_SINCE else ():
        if _is_restricted(run, load) or load.has_unknown_arguments or _may_be_own_file(run, load):
            continue
        notes = [load.download.note("the file is downloaded here")] if load.download else []
        is_bare_state = load.restores and all(x.keys == () for x in load.restores) and not load.is_edited
        if load.weights_only is False and is_bare_state:
            notes.append(load.restores[0].site.note("the file is used as a model's state, and as nothing else"))
        if notes or load.weights_only is None:
            yield load, notes


def _is_restricted(run: Run, load: Load) -> bool:
    return run.target.torch >= WEIGHTS_ONLY_BY_DEFAULT_SINCE if load.weights_only is None else load.weights_only


def _may_be_own_file(run: Run, load: Load) -> bool:
    """Whether the process has written a file that we cannot tell from this one."""
    if own_save(run, load):
        return True
    if load.download:
        return False
    # A function that nothing calls is not followed into every helper, so the save of its best weights may be unseen.
    if load.root and load.restores and any(precedes(x, load) for x in run.events(Backward)):
        return True
    return any(not (load.file.name and save.file.name) for save in earlier_saves(run, load))


def is_in_try(run: Run, event: Event) -> bool:
    """Whether its own function, or the caller of that, is ready for it to fail."""
    sites = (site for _, site in event.steps()[-2:])
    return any(isinstance(node, ir.Try) and node.handlers for site in sites for node in place(run, site).nodes)


class PrefixMismatch(NamedTuple):
    restore: Restore
    prefix: str
    notes: list[Note]


def prefix_mismatches(run: Run) -> Iterator[PrefixMismatch]:
    """The restores whose keys have a wrapper's prefix on one side only."""
    for load in reportable(run, Load):
        for restore in load.restores if not load.is_edited else ():
            wanted = restore.model.prefix
            has_alternative = any(x.site != restore.site and x.excludes(restore) for x in load.restores)
            if wanted is None or restore.keys is None or has_alternative:
                continue
            found = saved_states(run, load, restore)
            saves, states = [save for save, _ in found], [state for _, state in found]
            if not states or any(x.model.prefix is None or bool(x.model.prefix) == bool(wanted) for x in states):
                continue
            wrapping = restore.model.wrapping if wanted else states[0].model.wrapping
            # Published weights are a bare state, at a fixed path or as the start of a script that trains.
            is_typical = load.file.is_fixed or any(save in run.events(Save) for save in saves)
            may_be_foreign = is_typical and not restore.keys and not any(is_same_file(x, load) for x in saves)
            if wrapping and not may_be_foreign and not is_in_try(run, restore) and not _is_converted(run, wrapping):
                side = "without" if wanted else "with"
                notes = [
                    states[0].site.note(f"the state is saved {side} the prefix here"),
                    wrapping.site.note(
                        "this wrapper adds the prefix" + ", in runs that come here" * bool(wrapping.guards)
                    ),
                ]
                yield PrefixMismatch(restore, wrapping.prefix, notes)


def _is_converted(run: Run, wrapping: Wrapping) -> bool:
    """Whether a script of the project rewrites files without a model, and knows of the prefix."""
    quoted = re.compile(rf"""["']\^?{wrapping.prefix.rstrip(".")}\\?\.?["']""")
    texts = map(run.project.text, sorted(run.project.reaching(SAVING_CALL)))
    return any(
        SAVING_CALL.search(text) and ".load(" in text and "load_state_dict" not in text and quoted.search(text)
        for text in texts
    )


def refusal(run: Run, load: Load) -> Note | None:
    """Why `weights_only` makes a load fail."""
    if not _is_restricted(run, load) or load.has_unknown_arguments:
        return None
    if save := own_save(run, load):
        found = save.refused
    elif load.used_as_model:
        found = load.used_as_model.note("what it returns is used as a model here")
    else:
        saves = [save for restore in load.restores if restore.keys for save, _ in saved_states(run, load, restore)]
        found = saves[0].refused if saves and all(save.refused for save in saves) else None
    if not found or is_in_try(run, load):
        return None
    return None if any(re.search(ALLOWING_WORDS, run.project.text(path)) for path in run.files) else found
