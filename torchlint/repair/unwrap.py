"""Takes `nn.DataParallel` off a model that runs on one GPU."""

from __future__ import annotations

from collections.abc import Iterator

from torchlint.findings import Edit, Fix, Site
from torchlint.flow.events import DeviceList, Wrap, WrapperUse
from torchlint.flow.record import Run
from torchlint.program.document import Document
from torchlint.repair.expressions import as_operand, binds_tightly, is_simple, quotes_around
from torchlint.repair.imports import Imports
from torchlint.repair.layout import merged
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

_RISK = "batches that relied on the wrapper to reach the GPU must be moved, and checkpoint keys lose `module.`"
_WRAPPER_ATTRIBUTES = ("device_ids", "output_device", "src_device_obj")


def unwrap(run: Run, wrap: Wrap, devices: DeviceList) -> Fix | None:
    document = Document(run.project, wrap.site.path)
    call = document.node_at(wrap.site, ir.Call)
    if call is None or wrap.is_subclass or any(isinstance(arg, ir.Starred) for arg in call.args):
        return None
    given = {keyword.name: keyword.value for keyword in call.keywords}
    given.update(zip(("module", "device_ids"), call.args, strict=False))
    module, ids = given.get("module"), given.get("device_ids")
    if module is None or (ids and not is_simple(ids)):
        return None

    statement = document.statement(wrap.site)
    has_comment = document.has_comment(call.start, module.start) or document.has_comment(module.end, call.end)
    if wrap.hides_attribute or _is_used_as_wrapper(document, statement.node) or (has_comment and not devices.origin):
        return None
    uses = [
        x
        for other, _ in run.everywhere(wrap)
        for x in other.events(WrapperUse)
        if wrap.site in x.wraps and other.stands(x)
    ]
    if any(use.is_through_parent for use in uses):
        return None  # old checkpoints have `module.` in the middle of their keys
    parent = next((x for x in reversed(document.nodes_around(wrap.site)) if document.site(x) != wrap.site), None)
    imports = Imports(document, statement)
    is_moved_next = isinstance(parent, ir.Attribute) and parent.name in ("cuda", "to")
    plain = as_operand(document, module)
    if not is_moved_next:
        first = str(devices.first) if not devices.origin and devices.first is not None else None
        target = f'"cuda:{first}"' if first else '"cuda"'
        if ids and not first and devices is wrap.device_ids:
            target = f"{as_operand(document, ids)}[0]"
        plain += f'.to({target} if {imports.spell("torch")}.cuda.is_available() else "cpu")'
    may_stay = devices.origin is not None
    if may_stay:
        count = f"len({document.source(ids)})" if ids else f"{imports.spell('torch')}.cuda.device_count()"
        plain = f"{document.source(call)} if {count} > 1 else {plain}"
        plain = plain if isinstance(parent, (ir.Assign, ir.Return, ir.AnnAssign)) else f"({plain})"

    edits = [*imports.with_lines(), document.replace(call.start, call.end, plain)]
    edits += _rewrite_uses(document, {use.site for use in uses}, statement.node, may_stay or bool(wrap.guards))
    return Fix("wrap only with several GPUs" if may_stay else "remove the wrapper", merged(edits), _RISK)


def _is_used_as_wrapper(document: Document, assignment: ir.Stmt) -> bool:
    """Whether the file does something with the wrapper that has no counterpart on the model."""
    if not isinstance(assignment, ir.Assign):
        return False
    wrapper = document.source(assignment.targets[0])
    return any(
        holder and document.source(holder) == wrapper for holder in map(_taken_for_wrapper, walk(document.module))
    )


def _taken_for_wrapper(node: ir.Node) -> ir.Expr | None:
    match node:
        case ir.Attribute(value=holder, name=name) if name in _WRAPPER_ATTRIBUTES:
            return holder
        case ir.Assign(targets=[ir.Attribute(value=holder, name="module"), *_]):
            return holder
        case ir.Call(args=[holder, ir.Constant(value="module")]):  # `hasattr`, or `getattr` without a default
            return holder
    return None


def _rewrite_uses(home: Document, uses: set[Site], assignment: ir.Stmt, may_be_wrapped: bool) -> Iterator[Edit]:
    if isinstance(assignment, ir.Assign):  # uses in code that was not reached
        wrapped = home.source(assignment.targets[0])
        attributes = (node for node in walk(home.module) if isinstance(node, ir.Attribute) and node.name == "module")
        unreached = {home.site(node) for node in attributes if home.source(node.value) == wrapped} - uses
    else:
        unreached = set()

    for site in sorted(uses | unreached):
        document = Document(home.project, site.path)
        is_shared = may_be_wrapped or site in unreached or site.path != home.path
        if attribute := document.node_at(site, ir.Attribute):
            yield from _inner(document, attribute.value, attribute.end, is_shared)
        elif (load := document.node_at(site, ir.Call)) and isinstance(load.func, ir.Attribute):
            receiver = load.func.value
            weights = next(iter([*load.args, *(x.value for x in load.keywords if x.name == "state_dict")]), None)
            if weights is None or (isinstance(receiver, ir.Attribute) and receiver.name == "module"):
                continue
            # Checkpoints that were saved through the wrapper must still load.
            yield from _inner(document, receiver, receiver.end, is_shared) if is_shared else ()
            opening, closing = ("", "") if binds_tightly(weights) else ("(", ")")
            renaming = '{key.removeprefix("module."): value for key, value in '
            yield document.replace(weights.start, weights.start, renaming + opening)
            yield document.replace(weights.end, weights.end, closing + ".items()}")


def _inner(document: Document, wrapper: ir.Expr, end: int, may_be_wrapped: bool) -> list[Edit]:
    """Make the text from `wrapper` to `end` mean the model inside it."""
    if "(" in document.text[wrapper.end : end] or ")" in document.text[wrapper.end : end] or not is_simple(wrapper):
        return []
    name = document.source(wrapper)
    if not may_be_wrapped:
        return [document.replace(wrapper.end, end, "")]
    quote = "'" if '"' in quotes_around(document, document.site(wrapper)) else '"'
    return [document.replace(wrapper.start, end, f"getattr({name}, {quote}module{quote}, {name})")]
