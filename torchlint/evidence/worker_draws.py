"""The draws of loader workers whose numbers may reach a model."""

from __future__ import annotations

from collections.abc import Iterator

from torchlint.evidence.reportable import is_reportable
from torchlint.flow.events import Backward, BlindCall, Forward, Step
from torchlint.flow.record import Run
from torchlint.flow.topics.reproducibility import WorkerDraw
from torchlint.knowledge.reproducibility import WORKERS_SEED_NUMPY_SINCE


def worker_draws(run: Run) -> Iterator[WorkerDraw]:
    """A function that nothing calls may have a caller with a model."""
    for draw in run.events(WorkerDraw):
        is_shared = draw.made_at or draw.same_seed or run.target.torch < WORKERS_SEED_NUMPY_SINCE
        if is_shared and is_reportable(run, draw) and (draw.root or _uses_model(run)):
            yield draw


def _uses_model(run: Run) -> bool:
    return bool(run.events(Forward) or run.events(Backward) or run.events(Step) or run.events(BlindCall))
