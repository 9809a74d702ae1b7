"""Code that is ready for an API to be missing."""

from __future__ import annotations

import re
from collections.abc import Sequence

from torchlint.evidence.names import MOST_STEPS, Names
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

# Compiled on first use: most runs need none of these.
_VERSION_TOOL = r"(?i)version|torch_?(\d|greater|less|equal)|^is_(torch|apex)|apex.*available|has_apex"
_VERSION_ATTRIBUTE = r"(?i)__version__|torch.*version|^is_(torch|apex)|^torch_(\d|greater|less)"
_FORGIVING = r"except\s*:|\b(Import|ModuleNotFound|Attribute|Type|Runtime|Index)Error\b|Exception\b"
_EXPECTING = r"suppress|raises|warns|assert(Raises|Warns)"


def is_guarded(names: Names, node: ir.Node) -> bool:
    """Whether the code shows that it knows this may be missing: it asks first, or catches the failure."""
    chain = names.around(node)
    blocks: list[Sequence[ir.Node]] = [names.document.module.body]
    for outer in chain:
        match outer:
            case ir.If(test=ir.Constant(value=False | 0)) if node.start < outer.body[-1].end:
                return True
            case ir.If() | ir.IfExp() if _asks(names, outer.test):
                return True
            case ir.BoolOp() if _asks(names, outer.left):
                return True
            case ir.Try() if _forgives(names, outer, node):
                return True
            case ir.With() if any(re.search(_EXPECTING, names.document.source(item.manager)) for item in outer.items):
                return True
            case ir.Function() if any(_asks(names, x) for x in outer.decorators):
                return True
        blocks += [getattr(outer, part) for part in ("body", "orelse") if isinstance(getattr(outer, part, 0), list)]
    earlier = (x for block in blocks for x in block if x.end <= node.start < block[-1].end)
    return any(
        isinstance(x, ir.If) and isinstance(x.body[-1], (ir.Return, ir.Continue)) and _asks(names, x.test)
        for x in earlier
    )


def _forgives(names: Names, attempt: ir.Try, node: ir.Node) -> bool:
    return node.start < (attempt.handlers[-1].end if attempt.handlers else 0) and any(
        re.search(_FORGIVING, names.document.text[handler.start : handler.body[0].start])
        and not isinstance(handler.body[-1], ir.Raise)
        for handler in attempt.handlers
    )


def _asks(names: Names, test: ir.Node, steps: int = MOST_STEPS) -> bool:
    """Whether an expression may depend on the library's version, or on what it has."""
    for node in walk(test) if steps else ():
        match node:
            case ir.Attribute() if re.search(_VERSION_ATTRIBUTE, node.name):
                return True
            case ir.Call(func=ir.Name(id="hasattr" | "getattr" | "dir"), args=[holder, *_]):
                if names.meanings(holder) or any(_is_method_name(names, x) for x in node.args[1:2]):
                    return True
            case ir.Name() if any(_binds_answer(names, node, x, steps) for x in names.binders(node)):
                return True
    return False


def _is_method_name(names: Names, node: ir.Node) -> bool:
    return isinstance(node, ir.Constant) and f".{node.value}(" in names.document.text


def _binds_answer(names: Names, name: ir.Name, binder: ir.Node, steps: int) -> bool:
    match binder:
        case ir.Import() | ir.ImportFrom():
            return any(re.search(_VERSION_TOOL, x.name.rpartition(".")[2]) for x in names.bound(name.id, binder, 1))
        case ir.Function():
            return bool(re.search(_VERSION_TOOL, binder.name)) or "__version__" in names.document.source(binder)
        case ir.Assign() | ir.AnnAssign() if binder.value:
            is_set_by_attempt = any(isinstance(x, ir.Try) and _imports(x) for x in names.around(binder))
            return is_set_by_attempt or _asks(names, binder.value, steps - 1)
    return False


def _imports(attempt: ir.Try) -> bool:
    return any(isinstance(statement, (ir.Import, ir.ImportFrom)) for statement in attempt.body)
