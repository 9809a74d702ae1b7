"""Waits for the GPU before a clock or an event is read."""

from __future__ import annotations

from torchlint.evidence.timing import Mismeasurement
from torchlint.findings import Edit, Fix, Site
from torchlint.flow.events import ClockRead, Work
from torchlint.flow.record import Run
from torchlint.program.document import Document, Statement
from torchlint.repair.expressions import contains, is_reference
from torchlint.repair.imports import Imports
from torchlint.repair.layout import insert_after, insert_before, merged
from torchlint.repair.names import has_same_value
from torchlint.syntax import ir


def synchronize(run: Run, fault: Mismeasurement) -> Fix | None:
    opening, closing, work = fault.interval.opening, fault.interval.closing, fault.work
    if any(other.is_captured for read in (opening, closing) for _, other in run.everywhere(read)):
        return None
    edits = _wait_before(run, closing, work)
    if edits is None:
        return None
    if any(read.may_follow_work for _, read in run.everywhere(opening)):
        edits += _wait_before(run, opening, work) or ()
    return Fix("wait for the GPU before reading the clock", merged(edits))


def wait_for_event(run: Run, site: Site) -> Fix | None:
    """Wait before the statement that calls `elapsed_time`."""
    document = Document(run.project, site.path)
    statement, call = document.statement(site), document.node_at(site, ir.Call)
    if call is None or document.is_in_lambda(site) or isinstance(statement.node, ir.While):
        return None
    # Where the call may not be reached, there may be no event, nor a GPU.
    is_optional = any(
        isinstance(node, (ir.Comprehension, ir.IfExp, ir.BoolOp))
        or (isinstance(node, ir.If) and node is not statement.node)
        for node in document.nodes_around(site)
        if node.start >= statement.node.start
    )
    end = call.args[0] if call.args else None
    if is_reference(end) and not is_optional:
        edits = insert_before(document, statement, [f"{document.source(end)}.synchronize()"])
    else:
        imports = Imports(document, statement)
        cuda = f"{imports.spell('torch')}.cuda"
        wait = [f"if {cuda}.is_initialized():", f"\t{cuda}.synchronize()"] if is_optional else [f"{cuda}.synchronize()"]
        edits = imports.with_lines(wait)
    return Fix("wait for the event", merged(edits))


def _wait_before(run: Run, read: ClockRead, work: Work) -> list[Edit] | None:
    """The wait goes as near to the work as it can: before the timer's call, or else inside the timer."""
    steps = read.steps()
    work_sites = [site for _, site in work.steps()]
    for _, site in steps[len(read.shared_steps(work)) - 1 :]:
        document = Document(run.project, site.path)
        statement = document.statement(site)
        node = statement.node
        if document.is_in_lambda(site) or _is_line_magic(document, site):
            continue
        is_manager = isinstance(node, ir.With) and any(document.site(x.manager) == site for x in node.items)
        if isinstance(node, ir.With) and is_manager and read.order > work.order:
            if contains(node, ir.Return, ir.Break, ir.Continue):
                continue
            last = Statement(node.body[-1], node.body, statement)
            imports = Imports(document, last)
            return imports.with_lines(_wait(imports, read, work), insert_after)
        is_in_statement = any(x.path == site.path and node.start <= x.start < node.end for x in work_sites)
        if document.text.startswith("%%", site.start):
            return None  # nothing can stand before a cell magic
        if isinstance(node, ir.While) or (is_in_statement and not is_manager and read.order > work.order):
            continue
        imports = Imports(document, statement)
        return imports.with_lines(_wait(imports, read, work))
    return None


def _wait(imports: Imports, read: ClockRead, work: Work) -> list[str]:
    document, torch = imports.document, imports.spell("torch")
    condition, argument = f"{torch}.cuda.is_initialized()", ""
    device = work.device
    if not device.varies and device.index is not None and (device.index or read.current_device):
        argument = str(device.index)
        condition += f" and {torch}.cuda.device_count() > {argument}" if device.index else ""
    elif device.varies and device.is_certain and not read.current_device:
        argument = _spelled(document, imports.statement, device.site)
        if argument and not _is_index(document, device.site):
            condition += f' and {torch}.device({argument}).type == "cuda"'
    return [f"if {condition}:", f"\t{torch}.cuda.synchronize({argument})"]


def _is_index(document: Document, site: Site | None) -> bool:
    """Whether a device is named in `.cuda(...)`. Whatever that takes, None included, `synchronize` takes too."""
    calls = [node for node in document.nodes_around(site) if isinstance(node, ir.Call)] if site else []
    return bool(calls) and isinstance(calls[-1].func, ir.Attribute) and calls[-1].func.name == "cuda"


def _spelled(document: Document, statement: Statement, site: Site | None) -> str:
    """The expression that names a device, if it means the same at this statement."""
    if site is None or site.path != document.path:
        return ""
    node = document.nodes_around(site)[-1]
    is_at_hand = is_reference(node) and has_same_value(document, node, document.statement(site), statement)
    return document.source(node) if is_at_hand else ""


def _is_line_magic(document: Document, site: Site) -> bool:
    return document.text.startswith("%", site.start) and not document.text.startswith("%%", site.start)
