"""What a loaded file holds, going by the project's own saves."""

from __future__ import annotations

import re

from torchlint.evidence.order import precedes
from torchlint.findings import Site
from torchlint.flow.record import Run
from torchlint.flow.topics.checkpoint_events import Load, Restore, Save, Snapshot

SAVING_CALL = re.compile(r"\.save\(")
_MOST_SAVING_SCRIPTS = 12


def is_same_file(save: Save, load: Load) -> bool:
    return save.file.identity == load.file.identity or bool(load.file.name and save.file.name == load.file.name)


def earlier_saves(run: Run, load: Load) -> list[Save]:
    return [x for x in run.events(Save) if precedes(x, load)]


def own_save(run: Run, load: Load) -> Save | None:
    """Where the same process has written the file."""
    return next((save for save in earlier_saves(run, load) if is_same_file(save, load)), None)


def _saving_runs(run: Run, restore: Restore) -> list[Run]:
    """The scripts that may save such a model: they use its class or, for a library's, lie in the same folder."""
    project, kind = run.project, restore.model.kind
    if kind is None or project.is_lone:
        return [run]
    near = set(project.importers(kind.path)) if isinstance(kind, Site) else project.beside(run.path)
    saving = sorted(near & project.reaching(SAVING_CALL) - {run.path})
    scripts = [path for path in saving if len(project.importers(path)) == 1 or "__main__" in project.text(path)]
    if len(scripts) > _MOST_SAVING_SCRIPTS:
        return [run]
    return [run, *(other for path in scripts for other in run.others.through(path) if other.path == path)]


def saved_states(run: Run, load: Load, restore: Restore) -> list[tuple[Save, Snapshot]]:
    """The saves that may have written this state. Empty if one of them holds something that we cannot tell."""
    if restore.keys is None or load.is_for_part or load.download:
        return []
    if save := own_save(run, load):
        return [(save, state) for state in save.entries.get(restore.keys, ())]
    found = []
    for other in _saving_runs(run, restore):
        for save in other.events(Save):
            is_other_file = save.file.is_fixed and load.file.is_fixed and save.file.name != load.file.name
            if restore.keys not in save.entries or is_other_file or not other.stands(save):
                continue
            states = save.entries[restore.keys]
            is_whole_object = save.refused and not restore.keys
            if not is_whole_object and not (states and all(state.model.kind for state in states)):
                return []
            found += [(save, state) for state in states if state.model.kind == restore.model.kind]
    return found
