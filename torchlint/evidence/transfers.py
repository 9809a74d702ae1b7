"""Which copies to the GPU a loop repeats for nothing."""

from __future__ import annotations

from collections.abc import Iterator

from torchlint.evidence.surroundings import place
from torchlint.flow.record import Run
from torchlint.flow.topics.transfers import VariableUpload
from torchlint.syntax import ir
from torchlint.syntax.walk import walk


def invariant_uploads(run: Run) -> Iterator[VariableUpload]:
    """The copies of a variable that their loop does nothing else with, so that it cannot change."""
    for upload in run.events(VariableUpload):
        round_ = upload.rounds[-1]
        if round_.loop.frame is upload.frame and round_.item is None and run.stands(upload):
            loop = place(run, round_.loop.site)
            uses = sum(isinstance(x, ir.Name) and x.id == upload.variable for x in walk(loop.nodes[-1]))
            if uses == 1 and upload.variable not in loop.document.module.rebound_names:
                yield upload
