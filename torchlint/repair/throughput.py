"""Small edits to one call that make a loop faster."""

from __future__ import annotations

from torchlint.findings import Fix, Site
from torchlint.flow.record import Run
from torchlint.flow.topics.transfers import FreshUpload
from torchlint.program.document import Document
from torchlint.repair.arguments import add_argument
from torchlint.repair.expressions import is_simple
from torchlint.repair.layout import merged
from torchlint.syntax import ir

_ARGUMENTS_BEFORE_PIN_MEMORY = 7


def pin_memory(run: Run, site: Site) -> Fix | None:
    document = Document(run.project, site.path)
    call = document.node_at(site, ir.Call)
    if (
        call is None
        or len(call.args) > _ARGUMENTS_BEFORE_PIN_MEMORY
        or any(x.name in ("pin_memory", None) for x in call.keywords)
    ):
        return None
    edits = add_argument(document, call, "pin_memory=True")
    return Fix("pin the batches", edits, "pinned memory cannot be swapped, and a batch on the GPU cannot be pinned")


def make_on_device(run: Run, upload: FreshUpload) -> Fix | None:
    document = Document(run.project, upload.site.path)
    match document.node_at(upload.site, ir.Call):
        case ir.Call(func=ir.Attribute(value=ir.Call() as made, name="cuda"), args=[], keywords=[]) as move:
            device = '"cuda"'
        case ir.Call(func=ir.Attribute(value=ir.Call() as made, name="to"), args=[given], keywords=[]) as move:
            device = document.source(given)
            if isinstance(given, ir.Starred) or not is_simple(given):
                return None
        case _:
            return None
    if made.start != move.start or document.has_comment(made.end, move.end):
        return None
    risk = None
    if not upload.has_same_values_anywhere:
        risk = "the GPU may compute or draw other numbers than the host"
    elif not upload.names_a_device:
        risk = "the argument of `.to` may be a type or a tensor"
    edits = [*add_argument(document, made, f"device={device}"), document.replace(made.end, move.end, "")]
    return Fix("make the tensor on the device", merged(edits), risk)
