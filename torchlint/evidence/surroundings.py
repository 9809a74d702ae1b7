"""What only the text around an event tells, such as how its conditions are written."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

from torchlint.findings import Site
from torchlint.flow.context import Round
from torchlint.flow.events import Event
from torchlint.flow.record import Run
from torchlint.program.document import Document
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

N = TypeVar("N", bound=ir.Node)

_NEGATED = {"is not": "is", "!=": "==", "not in": "in", "<=": ">", "<": ">="}
_GRADIENT_READ = re.compile(r"\.grad\b(?!\()|_hook\(|retain_grad")


class Condition(NamedTuple):
    site: Site
    test: ir.Expr
    outcome: bool


Claim = tuple[str, bool]
Assignment = ir.Assign | ir.AugAssign


class Place:
    """The syntax around a site."""

    def __init__(self, run: Run, site: Site) -> None:
        self.site = site
        self.document = Document(run.project, site.path)
        self.source = self.document.source
        self.nodes = self.document.nodes_around(site)
        """Outermost first."""
        functions = [index for index, node in enumerate(self.nodes) if isinstance(node, ir.Function)]
        self.local = self.nodes[functions[-1] if functions else 0 :]
        """The nodes around it in its own scope, from its function or its top-level statement."""
        self.scope = self.local[0] if functions else self.document.module

    def innermost(self, kind: type[N]) -> N | None:
        return next((node for node in reversed(self.nodes) if isinstance(node, kind)), None)

    @property
    def choices(self) -> list[ir.If | ir.IfExp]:
        """The `if` statements and expressions around it."""
        return [node for node in self.nodes if isinstance(node, (ir.If, ir.IfExp))]

    @cached_property
    def conditions(self) -> list[Condition]:
        found: list[tuple[ir.Expr, bool]] = []
        for node in self.local:
            for name in ("body", "orelse") if not isinstance(node, ir.IfExp) else ():
                block = getattr(node, name, [])
                if block and block[0].start <= self.site.start < block[-1].end:
                    found += [(node.test, name == "body")] if isinstance(node, ir.If) else []
                    found += [(x.test, False) for x in block if x.end <= self.site.start and _leaves_early(x)]
        return [Condition(self.document.site(test), test, outcome) for test, outcome in found]

    @cached_property
    def claims(self) -> set[Claim]:
        return {claim for x in self.conditions for claim in self.split(x.test, x.outcome)}

    def contradicts(self, other: Place) -> bool:
        is_opposed = any((test, not outcome) in other.claims for test, outcome in self.claims)
        return is_opposed or self._refutes(other) or other._refutes(self)

    def _refutes(self, other: Place) -> bool:
        """Here `a` and `b` both hold, and there `a and b` does not."""
        return any(set(other.split(x.test, not x.outcome)) <= self.claims for x in other.conditions)

    def split(self, test: ir.Expr, outcome: bool) -> Iterator[Claim]:
        if isinstance(test, ir.UnaryOp) and test.op == "not":
            yield from self.split(test.operand, not outcome)
        elif isinstance(test, ir.BoolOp) and (test.op == "and") == outcome:
            yield from self.split(test.left, outcome)
            yield from self.split(test.right, outcome)
        elif isinstance(test, ir.Compare) and len(test.ops) == 1:
            op, left, right = test.ops[0], self.source(test.left), self.source(test.comparators[0])
            outcome = outcome != (op in _NEGATED)
            yield (left, not outcome) if right == "None" else (f"{left} {_NEGATED.get(op, op)} {right}", outcome)
        else:
            yield self.source(test), outcome

    def assignments(self, target: str, within: ir.Node | None = None) -> Iterator[Assignment]:
        """The statements that write to what is spelled so, by default in the whole scope."""
        for node in walk(within or self.scope):
            if isinstance(node, ir.AugAssign) and self.source(node.target) == target:
                yield node
            elif isinstance(node, ir.AnnAssign) and node.value and self.source(node.target) == target:
                yield ir.Assign(node.start, node.end, [node.target], node.value)
            elif isinstance(node, ir.Assign):
                parts = (x for y in node.targets for x in (y.items if isinstance(y, ir.Display) else [y]))
                if target in map(self.source, parts):
                    yield node


def last_name(node: ir.Node) -> str:
    """`b` for both `b` and `a.b`. Empty for any other node."""
    return node.id if isinstance(node, ir.Name) else node.name if isinstance(node, ir.Attribute) else ""


def attribute_names(node: ir.Node) -> set[str]:
    return {x.name for x in walk(node) if isinstance(x, ir.Attribute)}


def _leaves_early(node: ir.Stmt) -> bool:
    return isinstance(node, ir.If) and not node.orelse and isinstance(node.body[-1], (ir.Continue, ir.Return))


def _places(run: Run) -> dict[Site, Place]:
    return {}


def place(run: Run, site: Site) -> Place:
    known = run.remember(_places)
    if site not in known:
        known[site] = Place(run, site)
    return known[site]


def conditions(run: Run, event: Event, unlike: Event) -> list[Condition]:
    """The conditions on the way to an event that the other one is not under."""
    theirs = claims(run, unlike)
    found = []
    for _, site in event.steps():
        around = place(run, site)
        found += [x for x in around.conditions if not set(around.split(x.test, x.outcome)) <= theirs]
    return found


def claims(run: Run, event: Event) -> set[Claim]:
    return {claim for _, site in event.steps() for claim in place(run, site).claims}


def contradict(run: Run, a: Event, b: Event) -> bool:
    """Whether one condition is written twice in a function, and the two events need opposite outcomes."""
    for (frame, mine), (other_frame, theirs) in zip(a.steps(), b.steps(), strict=False):
        if frame is not other_frame:
            break
        if mine != theirs and place(run, mine).contradicts(place(run, theirs)):
            return True
    return False


def reads_gradients(run: Run, event: Event) -> bool:
    """Whether the files on the way to an event, or any function that the run calls, may look at a gradient."""
    on_way = {site.path for _, site in event.steps()}
    for path in filter(run.project.sources.module, run.files):
        for match in _GRADIENT_READ.finditer(run.project.text(path)):
            around = place(run, Site(path, match.start(), match.start() + 1))
            if around.nodes and isinstance(around.nodes[-1], ir.Attribute):
                scope = around.local[0]
                is_function = isinstance(scope, ir.Function)
                if (path, scope.start) in run.reached or (path in on_way and (not is_function or event.root)):
                    return True
    return False


def varying(run: Run, loop: Round) -> set[str]:
    """The variables that a loop assigns."""
    node = place(run, loop.loop.site).nodes[-1]
    targets = walk(node.target) if isinstance(node, ir.For) else ()
    return {*getattr(node, "assigned", ()), *(x.id for x in targets if isinstance(x, ir.Name))}


def uncalled(run: Run, loop: Round, method: str) -> Site | None:
    """A statement in a loop that names a method and forgets to call it."""
    site = loop.loop.site
    for node in walk(place(run, site).nodes[-1]):
        if isinstance(node, ir.Evaluate) and isinstance(node.value, ir.Attribute) and node.value.name == method:
            return site._replace(start=node.start, end=node.end)
    return None
