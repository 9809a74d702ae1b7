"""Moves a write of an environment variable ahead of the moment when it is read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from torchlint.findings import Fix
from torchlint.flow.events import CudaUse, EnvWrite, Event, ProcessLaunch, Wrap
from torchlint.flow.record import Run
from torchlint.knowledge.pytorch import GPU_CHOOSING_VARIABLES
from torchlint.program.document import Document, Statement
from torchlint.repair.expressions import contains, is_simple, names_in
from torchlint.repair.imports import Imports
from torchlint.repair.layout import merged, remove
from torchlint.repair.names import has_same_value
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

_GPUS_TO_SHARE_WORK = 2


def hoist(run: Run, write: EnvWrite, reading: Event | None = None, when: str = "CUDA starts") -> Fix | None:
    """`reading` is where the variable is read, unless that is the driver's start."""
    start = reading or write.cuda_start
    if start is None or start.root != write.root or _would_break_devices(run, write):
        return None
    rivals = (x for x in run.events(EnvWrite) if x.variable == write.variable and x.root == write.root)
    if any(x.site != write.site and (x.cuda_start or reading) and not x.excludes(write) for x in rivals):
        return None  # only one of them could hold
    shared = start.shared_steps(write)
    source = Document(run.project, write.site.path)
    written = source.statement(write.site)
    value = _value(written.node)
    if value is None or not is_simple(value):
        return None
    document = Document(run.project, shared[-1][1].path)
    reached = write.shared_steps(start)[-1][1]
    target = _outermost_without(document.statement(shared[-1][1]), reached.start)
    if target is None or (document.path != source.path and any(other is not run for other, _ in run.everywhere(write))):
        return None

    if any(isinstance(x.node, ir.Try) and not x.node.start < target.node.start < x.node.end for x in written.chain()):
        return None
    moved, tests = _with_conditions(source, written, target)
    expressions = [value, *(test for test, _ in tests)]
    guards = [guard for guard in write.guards if guard not in start.guards]
    if len(guards) > len(tests) or any(round_ not in start.rounds for round_ in write.rounds):
        return None
    if not all(_is_ready(source, document, expression, written, target) for expression in expressions):
        return None

    imports = Imports(document, target)
    comment = _trailing_comment(source, written)
    line = _respelled(source, written.node, imports.spell("os"), write.variable, value) + comment
    lines = [*(f"if {_condition(source, *test)}:" for test in tests), line]
    removal = remove(source, moved)
    if removal[0].site.end == written.node.end:  # the comment would stay behind
        removal.append(source.replace(written.node.end, written.node.end + len(comment), ""))
    edits = [*imports.with_lines(["\t" * depth + text for depth, text in enumerate(lines)]), *removal]
    risk = _risk(run, write, start, written, target) or _risk_to_values(source, expressions, written, target)
    return Fix(f"set {write.variable} before {when}", merged(edits), risk)


def _value(node: ir.Stmt) -> ir.Expr | None:
    match node:
        case ir.Assign(targets=[ir.Subscript(index=ir.Constant())], value=value):
            return value
        case ir.Evaluate(value=ir.Call(func=ir.Attribute(name="setdefault"), args=[ir.Constant(), value])):
            return value
    return None


def _respelled(source: Document, write: ir.Stmt, os: str, variable: str, value: ir.Expr) -> str:
    """The write, where the module `os` has this name."""
    if source.source(write).startswith(f"{os}.environ"):
        return source.source(write)
    if isinstance(write, ir.Assign):
        return f'{os}.environ["{variable}"] = {source.source(value)}'
    return f'{os}.environ.setdefault("{variable}", {source.source(value)})'


def _trailing_comment(document: Document, statement: Statement) -> str:
    """With the space before it. Empty unless the statement has the line to itself."""
    rest = document.text[statement.node.end : document.line_end(statement.node.end)]
    return rest if document.starts_line(statement.node) and rest.lstrip().startswith("#") else ""


def _outermost_without(statement: Statement, offset: int) -> Statement | None:
    """The largest statement around this one that does not hold the offset as well."""
    apart = [x for x in statement.chain() if not x.node.start <= offset < x.node.end]
    apart = [x for x in apart if x.function is statement.function]
    return apart[-1] if apart else None


def _with_conditions(
    document: Document, written: Statement, target: Statement
) -> tuple[Statement, list[tuple[ir.Expr, bool]]]:
    """What to take away, and the conditions that the write is under but the target is not, outermost first."""
    moved, tests = written, list[tuple[ir.Expr, bool]]()
    around_target = [outer.node for outer in target.chain()]
    for inner in written.chain():
        holder = inner.parent
        if not holder or not isinstance(holder.node, ir.If) or any(holder.node is node for node in around_target):
            break
        tests.insert(0, (holder.node.test, inner.block is holder.node.body))
        is_alone = moved.node is inner.node and len(inner.block) == 1 and not holder.node.orelse
        has_comment = document.has_comment(holder.node.start, holder.node.end)
        if is_alone and not has_comment and not document.is_elif(holder.node):
            moved = holder
    return moved, tests


def _condition(document: Document, test: ir.Expr, holds: bool) -> str:
    text = document.source(test)
    if holds:
        return f"({text})" if "\n" in text else text
    return f"not {text}" if isinstance(test, (ir.Name, ir.Attribute)) else f"not ({text})"


def _is_ready(source: Document, document: Document, expression: ir.Expr, written: Statement, target: Statement) -> bool:
    names = names_in(expression)
    if not names:
        return True
    if source.path != document.path or not is_simple(expression) or "environ" in source.source(expression):
        return False
    is_changed = any(_changed_in_place(node) in names for node in _passed_over(source, written, target))
    return not is_changed and has_same_value(source, expression, written, target)


def _passed_over(document: Document, written: Statement, target: Statement) -> Iterator[ir.Node]:
    """The code that the write moves ahead of."""
    for node in walk(document.module):
        if target.node.start <= node.start < written.node.start:
            yield node


def _changed_in_place(node: ir.Node) -> str | None:
    """The variable in a statement such as `ids.append(1)` or `ids[0] = 1`."""
    match node:
        case (
            ir.Evaluate(value=ir.Call(func=ir.Attribute(value=ir.Name(id=name))))
            | ir.Assign(targets=[ir.Subscript(value=ir.Name(id=name)), *_])
            | ir.AugAssign(target=ir.Subscript(value=ir.Name(id=name)))
        ):
            return name
    return None


def _would_break_devices(run: Run, write: EnvWrite) -> bool:
    """Whether the program works, or is free of other faults, only because the write is ignored."""
    if write.variable != "CUDA_VISIBLE_DEVICES":
        return False
    devices = [use.device for other, _ in run.everywhere(write) for use in other.events(CudaUse) if use.device]
    if any(device.varies or (device.index or 0) >= max(write.device_count or 1, 1) for device in devices):
        return True
    wraps = run.events(Wrap)
    needed = [
        wrap.device_ids.count if wrap.device_ids else _GPUS_TO_SHARE_WORK for wrap in wraps if not wrap.has_count_check
    ]
    return write.device_count is not None and any(count > write.device_count for count in needed)


def _risk(run: Run, write: EnvWrite, start: Event, written: Statement, target: Statement) -> str | None:
    if write.variable in GPU_CHOOSING_VARIABLES:
        return "it will now choose the GPUs, and override the choice of a scheduler or of the shell"
    if write.variable.startswith("HF_"):
        return "models will now be looked for in another place"
    is_passed_on = any(start.order < launch.order < write.order for launch in run.events(ProcessLaunch))
    if is_passed_on or sum(run.project.text(path).count(write.variable) for path in run.files) > 1:
        return "code between the two places may use the variable"
    if written.function is not target.function and len(run.others.through(run.path)) > 1:
        return "it will now be set for every program that imports this file"
    return None


def _risk_to_values(
    document: Document, expressions: Sequence[ir.Expr], written: Statement, target: Statement
) -> str | None:
    if any(contains(expression, ir.Subscript, ir.Call) for expression in expressions):
        return "the value is computed earlier, before any check that it relied on"
    for read in (node for expression in expressions for node in walk(expression) if isinstance(node, ir.Attribute)):
        calls = (node for node in _passed_over(document, written, target) if isinstance(node, ir.Call))
        lent = (x for call in calls for x in _objects_given(call))
        is_lent = written.function is not target.function or document.source(read.value) in map(document.source, lent)
        if is_lent or read.name in document.module.mutated_attributes:
            return f"code between the two places may change `{document.source(read)}`"
    return None


def _objects_given(call: ir.Call) -> list[ir.Expr]:
    receiver = [call.func.value] if isinstance(call.func, ir.Attribute) else []
    return [*receiver, *call.args, *(keyword.value for keyword in call.keywords)]
