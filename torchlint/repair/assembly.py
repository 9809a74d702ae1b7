"""Edits to how a module is built and called."""

from __future__ import annotations

from torchlint.evidence.surroundings import last_name
from torchlint.findings import Fix
from torchlint.flow.record import Run
from torchlint.flow.topics.assembly import DirectForward, HiddenWeights, UnreadyModule
from torchlint.program.document import Document, Statement
from torchlint.repair.expressions import mentions
from torchlint.repair.imports import Imports
from torchlint.repair.layout import insert_after, insert_before, merged
from torchlint.syntax import ir

_CALL_HOOKS = r"\bregister_(?:module_)?(?:forward|(?:full_)?backward)_(?:pre_)?hook\b"
_MODULE_DICT_ATTRIBUTES = frozenset(
    {"train", "training", "eval", "forward", "type", "to", "cpu", "cuda", "half", "float", "double", "apply", "compile"}
    | {"modules", "children", "parameters", "buffers", "keys", "values", "items", "update", "pop", "clear"}
)
"""The likely keys that `nn.ModuleDict` refuses."""


def register(run: Run, hidden: HiddenWeights) -> Fix | None:
    document = Document(run.project, hidden.site.path)
    statement = document.statement(hidden.site)
    if not isinstance(node := statement.node, (ir.Assign, ir.AnnAssign)) or not hidden.is_flat:
        return None
    if not isinstance(node.value, (ir.Display, ir.Dict, ir.Comprehension)):
        return None
    if getattr(node.value, "kind", "list") not in ("list", "dict") or _needs_plain_container(run, hidden, node.value):
        return None
    imports = Imports(document, statement)
    cls = next(x.node for x in statement.chain() if isinstance(x.node, ir.Class))
    base = next((x for x in cls.bases if isinstance(x, ir.Attribute) and x.name == "Module"), None)
    nn = document.source(base.value) if base else f"{imports.spell('torch')}.nn"
    container = f"{nn}.{'Module' if hidden.holds_layers else 'Parameter'}{hidden.holder.title()}"
    given = "" if document.source(node.value) in ("[]", "{}") else document.source(node.value)
    edits = merged([*imports.edits, document.replace(node.value.start, node.value.end, f"{container}({given})")])
    risk = "the weights start to train, and earlier checkpoints lack their keys"
    return None if imports.inline else Fix(f"use `{container}`", edits, risk)


def _needs_plain_container(run: Run, hidden: HiddenWeights, value: ir.Node) -> bool:
    """torch's containers lack some methods, and refuse a key that has a dot or names an attribute of a module."""
    keys = [x.value for x in getattr(value, "keys", ()) if isinstance(x, ir.Constant) and isinstance(x.value, str)]
    if hidden.holds_layers and any(not key or "." in key or key in _MODULE_DICT_ATTRIBUTES for key in keys):
        return True
    lacking = rf"\.{hidden.name}\.(get|setdefault|popitem|copy|index|count|remove|reverse|sort)\("
    return bool(run.project.with_match(f".{hidden.name}.", lacking))


def call_base_constructor(run: Run, unready: UnreadyModule) -> Fix | None:
    document = Document(run.project, unready.site.path)
    definition = document.statement(unready.constructor)
    function, cls = definition.node, definition.parent.node if definition.parent else None
    if not (isinstance(function, ir.Function) and isinstance(cls, ir.Class)) or mentions(function, "__init__"):
        return None
    if [last_name(base) for base in cls.bases] != ["Module"]:
        return None  # another base may need arguments
    first = Statement(function.body[0], function.body, definition)
    is_docstring = isinstance(first.node, ir.Evaluate) and isinstance(first.node.value, ir.Constant)
    insert = insert_after if is_docstring else insert_before
    return Fix("call `super().__init__()` first", insert(document, first, ["super().__init__()"]))


def call_module(run: Run, direct: DirectForward) -> Fix | None:
    document = Document(run.project, direct.site.path)
    call = document.node_at(direct.site, ir.Call)
    if not (call and isinstance(call.func, ir.Attribute) and document.source(call.func).endswith(".forward")):
        return None
    edit = document.replace(call.func.end - len(".forward"), call.func.end, "")
    risk = None
    if any(x.has_own_call for _, x in run.everywhere(direct)):
        risk = "its class may have a `__call__` of its own"
    elif run.project.with_match("_hook", _CALL_HOOKS):
        risk = "the project's hooks will run, and one that makes this call would never end"
    return Fix("call the module itself", [edit], risk)
