"""The ways of writing `no_grad` that leave grad on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from torchlint.evidence.reportable import once_each
from torchlint.evidence.surroundings import place
from torchlint.findings import Site
from torchlint.flow.record import Run
from torchlint.flow.topics.slips import GradSwitchMade
from torchlint.knowledge.layers import BARE_DECORATORS_SINCE
from torchlint.syntax import ir
from torchlint.syntax.walk import walk


class IdleSwitch(NamedTuple):
    switch: GradSwitchMade
    form: str
    """One of "statement", "and", "or", "async", "generator", "uncalled" and "bare decorator"."""
    scope: Site
    """The code that was meant to run with grad off."""


def idle_grad_switches(run: Run) -> Iterator[IdleSwitch]:
    for switch in once_each(run, GradSwitchMade):
        site, nodes = switch.site, place(run, switch.site).nodes[::-1]
        if switch.is_dropped:
            function = place(run, site).innermost(ir.Function)
            end = function.end if function else len(run.project.text(site.path))
            if not switch.is_in_test:
                yield IdleSwitch(switch, "statement", site._replace(end=end))
            continue
        outer = [node for node in nodes[1:] if not isinstance(node, ir.BoolOp)]
        match nodes[1:2], outer[:2]:
            case [ir.BoolOp(op=op)], [ir.WithItem() as item, ir.With() as block]:
                if _is_passed_over(site, op, item.manager):
                    yield IdleSwitch(switch, op, site._replace(start=block.start, end=block.end))
            case [ir.Function(is_async=True) as function], _ if site.end < function.keyword_start:
                yield IdleSwitch(switch, "async", site._replace(end=function.end))
            case [ir.WithItem()], [_, ir.With() as block] if not switch.is_called:
                yield IdleSwitch(switch, "uncalled", site._replace(end=block.end))
            case [ir.Function()], _ if not switch.is_called and run.target.torch < BARE_DECORATORS_SINCE:
                yield IdleSwitch(switch, "bare decorator", site)
            case [ir.WithItem()], [_, ir.With(body=[ir.Return(value=ir.Comprehension(kind="generator") as later)])]:
                if any(isinstance(x, ir.Call) for x in walk(later.element)):
                    yield IdleSwitch(switch, "generator", site._replace(start=later.start, end=later.end))


def _is_passed_over(site: Site, op: str, manager: ir.Expr) -> bool:
    """A context manager is true, so `and` gives its last operand and `or` its first."""
    chain = operands(manager, op)
    if op == "and":
        return any((x.start, x.end) == (site.start, site.end) for x in chain[:-1])
    return isinstance(chain[0], ir.Call) and chain[0].start != site.start


def operands(node: ir.Expr, op: str) -> list[ir.Expr]:
    if isinstance(node, ir.BoolOp) and node.op == op:
        return [*operands(node.left, op), *operands(node.right, op)]
    return [node]
