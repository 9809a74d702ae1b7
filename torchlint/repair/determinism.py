"""Edits that let a request for a repeatable run take effect."""

from __future__ import annotations

from torchlint.evidence.order import happens_whenever
from torchlint.findings import Edit, Fix
from torchlint.flow.events import Seed
from torchlint.flow.record import Run
from torchlint.flow.topics.reproducibility import CudnnFlag, TrainerSeed
from torchlint.program.document import Document
from torchlint.repair.arguments import set_argument
from torchlint.repair.expressions import is_simple
from torchlint.repair.names import has_same_value
from torchlint.syntax import ir


def turn_benchmark_off(run: Run, tuning: CudnnFlag, request: CudnnFlag) -> Fix | None:
    """Only where determinism is always asked for. Other runs should keep their speed."""
    document = Document(run.project, tuning.site.path)
    statement = document.node_at(tuning.site, ir.Assign)
    if not (statement and len(statement.targets) == 1 and isinstance(statement.value, ir.Constant)):
        return None
    if not request.is_on or not happens_whenever(request, tuning):
        return None
    return Fix("Turn `benchmark` off", [Edit(document.site(statement.value), "False")], "convolutions may run slower")


def pass_seed(run: Run, seed: Seed, trainer: TrainerSeed) -> Fix | None:
    if trainer.settings is None:
        return None
    spelled = None if seed.value is None else str(seed.value)
    if seed.site.path == trainer.settings.path and not seed.guards:
        document = Document(run.project, seed.site.path)
        call = document.node_at(seed.site, ir.Call)
        places = document.statement(seed.site), document.statement(trainer.settings)
        if call and call.args and is_simple(call.args[0]) and has_same_value(document, call.args[0], *places):
            spelled = document.source(call.args[0])
    edits = set_argument(run, trainer.settings, "seed", spelled) if spelled else []
    return Fix("Give the seed to the trainer", edits, "training then draws other numbers") if edits else None
