"""Notes what a statement or a function covers, so that a fix can tell what turning grad off there would change."""

from __future__ import annotations

import re
from collections.abc import Sequence

from torchlint.findings import Site
from torchlint.flow.contents import graph_of, leaves
from torchlint.flow.events import DeadCall, Loose, Region
from torchlint.flow.machine import Machine
from torchlint.flow.values import Instance, Tensor, Unknown, Value
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

_DIFFERENTIATES = re.compile(r"backward\(|\bgrad\(")


def record(m: Machine, site: Site, since: int, returns_tensors: bool = False) -> None:
    pauses = m.activation.pauses
    activity = m.activity[since:]
    if pauses:
        activity = [item for index, item in enumerate(activity, since) if not any(index in pause for pause in pauses)]
    m.note(Region(site, m.frame.depth, m.activation.start, activity, returns_tensors))


def may_have_graph(value: Value) -> bool:
    for leaf in leaves(value):
        if isinstance(leaf, Tensor) and not leaf.is_detached:
            return True
        if isinstance(leaf, Unknown) and not leaf.net and (leaf.graph or not leaf.is_from_library):
            return True
    return False


def note_kept(m: Machine, value: Value) -> None:
    if not m.forwards or m.forward:
        return
    if any(isinstance(x, (Tensor, Unknown)) and not x.graph and may_have_graph(x) for x in leaves(value, 2)):
        m.activity.append(Loose(m.frame.depth))


def note_dead_branch(m: Machine, body: Sequence[ir.Stmt], start: int) -> None:
    """This caller's arguments rule a branch out. Another caller's may not."""
    if "(" in m.project.text(m.frame.path)[body[0].start : body[-1].end]:
        m.activity.append(DeadCall(m.frame.depth))
    if not m.forwards:
        return
    used = {node.id for statement in body for node in walk(statement) if isinstance(node, ir.Name)}
    values = [m.scope[name] for name in used if name in m.scope]
    trains = bool(_DIFFERENTIATES.search(m.project.text(m.frame.path), body[0].start, body[-1].end))
    for part in graph_of(*(x for x in values if not (isinstance(x, Instance) and x.net))):
        forward = part.top
        if forward.order > start:
            continue
        known = forward.dead_branch_depth
        forward.dead_branch_depth = m.frame.depth if known is None else min(known, m.frame.depth)
        forward.dead_branch_trains |= trains
