"""Keeps the result of a call that was dropped, and brings a tensor to the host for NumPy."""

from __future__ import annotations

from torchlint.evidence.discards import subject_of
from torchlint.findings import Fix, Site
from torchlint.flow.record import Run
from torchlint.flow.topics.discarded_results import Discard
from torchlint.knowledge import devices
from torchlint.program.document import Document
from torchlint.repair.names import owner
from torchlint.syntax import ir
from torchlint.syntax.walk import walk


def assign_result(run: Run, discard: Discard) -> Fix | None:
    document = Document(run.project, discard.site.path)
    call, statement = document.node_at(discard.site, ir.Call), document.statement(discard.site)
    subject = subject_of(call, discard.is_method) if call else None
    if subject is None or discard.is_weight or isinstance(subject, ir.Subscript):
        return None
    if discard.name in devices.RESHAPES:  # the code after it has been written for the old shape
        return None
    if isinstance(subject, ir.Name):
        uses = (x for x in walk(statement.function or document.module) if x.start > statement.node.end)
        is_used = any(isinstance(x, ir.Name) and x.id == subject.id for x in uses)
        if not is_used or owner(document, subject.id, statement)[0] is not statement.function:
            return None
    at, name = statement.node.start, document.source(subject)
    edit = document.replace(at, at, f"{name} = ")
    return Fix(f"assign the result to `{name}`", [edit], "the code after it now gets the new tensor")


def copy_to_host(run: Run, site: Site) -> Fix | None:
    document = Document(run.project, site.path)
    call = document.node_at(site, ir.Call)
    if call is None or not isinstance(call.func, ir.Attribute):
        return None
    at = call.func.end - len(call.func.name)
    return Fix("copy it to the host first", [document.replace(at, at, "cpu().")])
