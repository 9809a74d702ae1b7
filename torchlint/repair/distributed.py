"""Adds the calls that a distributed program lacks."""

from __future__ import annotations

from torchlint.findings import Fix, Site
from torchlint.flow.context import Loop
from torchlint.flow.record import Run
from torchlint.program.document import Document, Statement
from torchlint.repair.expressions import is_simple
from torchlint.repair.imports import Imports
from torchlint.repair.layout import insert_above_comments, merged
from torchlint.repair.names import has_same_value, owner
from torchlint.syntax import ir


def set_epoch(run: Run, sampler: Site, loader: Site, epochs: Loop) -> Fix | None:
    """Possible where the function that counts the epochs also makes the sampler or the loader."""
    document = Document(run.project, epochs.site.path)
    loop = document.statement(epochs.site)
    match loop.node:
        case ir.For(target=ir.Name(id=epoch), iterable=ir.Call(func=ir.Name(id="range" | "trange")), body=body):
            first = Statement(body[0], body, loop)
        case _:
            return None
    for site, path in ((sampler, ""), (loader, ".sampler")):
        made = document.statement(site) if site.path == document.path else None
        name = _assigned_name(made, site) if made and made.function is loop.function else None
        if made is None or name is None or (path and not _is_given(document, loader, sampler)):
            continue
        line = f"{name}{path}.set_epoch({epoch})"
        is_only = len(owner(document, name, loop)[1]) == 1 and name not in document.module.rebound_names
        if is_only and any(made.block is outer.block for outer in loop.chain()):
            return Fix("tell the sampler each epoch", insert_above_comments(document, first, [line]))
        if not path and (test := _condition(document, made, loop)):
            edits = insert_above_comments(document, first, [f"if {test}:", f"\t{line}"])
            return Fix("tell the sampler each epoch", edits, "the condition is evaluated again, and may have changed")
    return None


def _is_given(document: Document, loader: Site, sampler: Site) -> bool:
    call = document.node_at(loader, ir.Call)
    return call is not None and any(x.name == "sampler" and document.site(x.value) == sampler for x in call.keywords)


def _assigned_name(statement: Statement, value: Site) -> str | None:
    match statement.node:
        case ir.Assign(targets=[ir.Name(id=name)], value=node) if (node.start, node.end) == (value.start, value.end):
            return name
    return None


def _condition(document: Document, made: Statement, loop: Statement) -> str | None:
    """The test of the one `if` that the statement is under, and the loop is not."""
    holder = made.parent
    if not (holder and isinstance(holder.node, ir.If) and made.block is holder.node.body):
        return None
    test = holder.node.test
    is_beside = any(holder.block is outer.block for outer in loop.chain())
    return document.source(test) if is_beside and is_simple(test) and "\n" not in document.source(test) else None


def set_device(run: Run, join: Site, device_ids: Site | None) -> Fix | None:
    """Possible where the model's GPU is already known when the process joins."""
    if device_ids is None or device_ids.path != join.path:
        return None
    document = Document(run.project, join.path)
    ids, joins = document.node_at(device_ids, ir.Display), document.statement(join)
    if ids is None or len(ids.items) != 1 or not is_simple(index := ids.items[0]):
        return None
    wraps = document.statement(device_ids)
    if joins.function is not wraps.function or not has_same_value(document, index, wraps, joins):
        return None
    imports = Imports(document, joins)
    line = f"{imports.spell('torch')}.cuda.set_device({document.source(index)})"
    edits = merged(imports.with_lines([line]))
    return Fix("select this rank's GPU", edits, "whatever is put on `cuda` without an index now goes to another GPU")
