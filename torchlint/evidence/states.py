"""States that are kept for later without a copy, so that training goes on changing them."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from torchlint.evidence.order import is_in_loop
from torchlint.findings import Note, Site
from torchlint.flow.events import Backward
from torchlint.flow.record import Run
from torchlint.flow.topics.checkpoint_events import Placement, Restore, Snapshot
from torchlint.program.document import Document, Statement
from torchlint.program.scopes import bindings
from torchlint.syntax import ir
from torchlint.syntax.walk import children, walk

_ORDERINGS = frozenset({"<", "<=", ">", ">="})
_CHANGING_METHODS = frozenset({"update", "pop", "items", "values", "keys"})


class LiveState(NamedTuple):
    sites: list[Site]
    """The expressions of one block that should have been copied, such as a model's state and its optimizer's."""
    uses: list[Note]


def live_states(run: Run) -> Iterable[LiveState]:
    settled: set[Site] = set()
    by_block: dict[tuple[str, int], LiveState] = {}
    for snapshot in run.events(Snapshot):
        if snapshot.site in settled or snapshot.is_in_test:
            continue
        keeper = _Keeper.of(run, snapshot)
        if keeper is None:
            settled.add(snapshot.site)
            continue
        use = keeper.late_use()
        if use and not keeper.is_changed_or_moved():
            settled.add(snapshot.site)
            site = keeper.document.site(keeper.value)
            used_at = use if isinstance(use, Site) else keeper.document.site(use)
            uses = [] if used_at == site else [used_at.note("by now it has the latest weights")]
            state = by_block.setdefault((site.path, keeper.statement.block[0].start), LiveState([], uses))
            if site not in state.sites:
                state.sites.append(site)
    return by_block.values()


def _shares_tensors(value: ir.Node, call: ir.Call) -> bool:
    """Whether an expression has the very tensors that the call returns."""
    match value:
        case ir.Call(func=ir.Attribute(name="copy", value=inner), args=[]):
            return _shares_tensors(inner, call)
        case ir.Call(func=ir.Name(id="dict" | "OrderedDict") | ir.Attribute(name="copy" | "OrderedDict")):
            return any(_shares_tensors(x, call) for x in (*value.args, *(x.value for x in value.keywords)))
        case ir.Dict() | ir.Display():
            return any(_shares_tensors(x, call) for x in children(value))
        case ir.Comprehension(
            element=ir.Name() | ir.Call(func=ir.Attribute(name="detach", value=ir.Name())),
            clauses=[ir.Clause(iterable=ir.Call(func=ir.Attribute(name="items", value=inner)))],
        ):
            return inner is call
    return value is call


class _Keeper:
    """A statement that keeps a state which shares the tensors of its model."""

    def __init__(self, run: Run, snapshot: Snapshot, statement: Statement, target: ir.Node, value: ir.Node) -> None:
        self.run, self.snapshot, self.statement, self.value = run, snapshot, statement, value
        self.document = document = Document(run.project, snapshot.site.path)
        self.name = document.source(target)
        self.model = document.source(snapshot.site).rpartition(".state_dict")[0]
        self.is_attribute = isinstance(target, ir.Attribute)
        classes = [x.node for x in statement.chain() if isinstance(x.node, ir.Class)]
        self.home = classes[0] if classes and self.is_attribute else statement.function or document.module
        self.nodes = list(walk(self.home))
        if not self.is_attribute:
            inner = (x for x in self.nodes if isinstance(x, ir.Function) and x is not self.home)
            hidden = {node for x in inner if _has_own(x, self.name) for node in walk(x)}
            self.nodes = [node for node in self.nodes if node not in hidden]

    @staticmethod
    def of(run: Run, snapshot: Snapshot) -> _Keeper | None:
        document = Document(run.project, snapshot.site.path)
        call = document.node_at(snapshot.site, ir.Call)
        if not (call and isinstance(call.func, ir.Attribute)) or isinstance(call.func.value, ir.Call):
            return None
        statement = document.statement(snapshot.site)
        for target, value in (*_assignments(statement.node), *_additions(statement.node)):
            if _shares_tensors(value, call):
                return _Keeper(run, snapshot, statement, target, value)
        return None

    def _is(self, node: ir.Node, spelled: str) -> bool:
        return node.end - node.start == len(spelled) and self.document.source(node) == spelled

    def _writes(self, nodes: Sequence[ir.Node], spelled: str) -> list[tuple[ir.Node, ir.Node]]:
        return [pair for node in nodes for pair in _assignments(node) if self._is(pair[0], spelled)]

    def _reads(self) -> list[ir.Node]:
        written = {target for target, _ in self._writes(self.nodes, self.name)}
        tested = {x for node in self.nodes if isinstance(node, ir.Compare) for x in children(node)}
        spelled = (x for x in self.nodes if isinstance(x, (ir.Name, ir.Attribute, ir.Subscript)))
        return [x for x in spelled if self._is(x, self.name) and x not in written and x not in tested]

    def _restores(self) -> list[ir.Call]:
        """The calls that load it into the model that it came from."""
        reads = self._reads()
        calls = (x for x in self.nodes if isinstance(x, ir.Call) and self._is(x.func, f"{self.model}.load_state_dict"))
        return [call for call in calls if call.args and any(x.start == call.args[0].start for x in reads)]

    def _condition(self) -> Statement | None:
        """The `if` that decides whether the state is taken."""
        for inner in self.statement.chain():
            outer = inner.parent
            if outer is None or isinstance(outer.node, (ir.For, ir.While, ir.Function)):
                return None
            if isinstance(outer.node, ir.If):
                other = outer.node.orelse if inner.block is outer.node.body else outer.node.body
                if not self._writes(other, self.name) or self._picks_best(outer.node):
                    return outer
        return None

    def _picks_best(self, branch: ir.If) -> bool:
        """Whether the branch is taken for a new record, which it notes."""
        comparisons = (x for x in walk(branch.test) if _may_compare(x))
        sides = {self.document.source(x) for comparison in comparisons for x in walk(comparison)}
        writes = (pair for node in walk(branch) for pair in _assignments(node))
        return any(self.document.source(target) in sides for target, _ in writes)

    def late_use(self) -> ir.Node | Site | None:
        """Where the state is used after training has changed it."""
        if isinstance(self.statement.node, ir.Evaluate):
            return self._use_as_history()
        return self._use_as_best() or self._restore_by_other_method() or self._restore_after_training()

    def _use_as_history(self) -> ir.Node | None:
        """A list gets one model's state in each round of a loop that trains."""
        loop = next((x.loop for x in reversed(self.snapshot.rounds) if x.loop.frame is self.snapshot.frame), None)
        node = self.document.statement(loop.site).node if loop else None
        if not isinstance(node, (ir.For, ir.While)) or not self.model.isidentifier() or self._is_new_each_round(node):
            return None
        trains = any(is_in_loop(x, loop) for x in self.run.events(Backward))
        if not trains or self._writes(list(walk(node)), self.name):
            return None
        return next((x for x in self._reads() if x.start >= node.end), None)

    def _use_as_best(self) -> ir.Node | None:
        condition, block, function = self._condition(), self.statement.block, self.statement.function
        if condition is None or isinstance(block[-1], ir.Break):
            return None
        around = [x.node for x in condition.chain()]
        is_record = any(isinstance(x, ir.If) and self._picks_best(x) for x in around)
        reads = self._reads()
        outside = [x for x in reads if not block[0].start <= x.start < block[-1].end]
        restores = [x for x in self._restores() if not block[0].start <= x.start < block[-1].end]
        loops = [x for x in around if isinstance(x, (ir.For, ir.While)) and (not function or x.start > function.start)]
        if loops and self._is_new_each_round(loops[0]):
            return None
        if self.is_attribute and is_record:
            return next(iter(outside), self.value if self._is_read_in_other_file() else None)
        if not loops or isinstance(block[-1], ir.Return):
            return None
        later = [x for x in outside if x.start >= loops[0].end and not self._is_replaced(loops[0].end, x)]
        restores = [x for x in restores if x.start > loops[0].start and not self._is_replaced(loops[0].end, x)]
        # A state that is used on the spot may not be meant for later.
        is_kept = is_record or not any(condition.node.start <= x.start < loops[0].end for x in reads)
        return next(iter((*restores, *(later if is_kept else ()))), None)

    def _is_read_in_other_file(self) -> bool:
        return any(path != self.document.path for path in self.run.project.mentioning(self.name.rpartition(".")[2]))

    def _is_new_each_round(self, loop: ir.For | ir.While) -> bool:
        root = self.model.partition(".")[0]
        is_item = isinstance(loop, ir.For) and any(self._is(x, root) for x in walk(loop.target))
        made = [value for _, value in self._writes(list(walk(loop)), root)]
        made += [value for _, value in self._writes(list(walk(loop)), self.model)]
        takes_old = any(self._is(x, self.model) for value in made[:1] for x in walk(value))
        return is_item or "[" in self.model or (bool(made) and not takes_old)

    def _is_replaced(self, since: int, read: ir.Node) -> bool:
        before = [x for outer in self.document.statement(self.document.site(read)).chain() for x in outer.block]
        return any(since <= target.start < read.start for target, _ in self._writes(before, self.name))

    def _restore_by_other_method(self) -> ir.Node | None:
        function = self.statement.function
        if not (self.is_attribute and function) or self._is_rebuilt():
            return None
        return next((x for x in self._restores() if not function.start <= x.start < function.end), None)

    def _is_rebuilt(self) -> bool:
        return len(self._writes(self.nodes, self.model)) > 1

    def _restore_after_training(self) -> Site | None:
        taken = self.snapshot
        for restore in self.run.events(Restore):
            is_same = (restore.model.identity, restore.model.is_on_gpu) == (taken.model.identity, taken.model.is_on_gpu)
            if restore.source is taken and is_same:
                loops = {x.loop for x in restore.rounds} - {x.loop for x in taken.rounds}
                if any(
                    taken.order < x.order < restore.order or any(round_.loop in loops for round_ in x.rounds)
                    for x in self.run.events(Backward)
                ):
                    return restore.site
        return None

    def is_changed_or_moved(self) -> bool:
        """A state may be edited in order to be loaded. And a model that moves leaves its old tensors behind."""
        for node in self.nodes:
            if isinstance(node, ir.Attribute) and node.name in _CHANGING_METHODS and self._is(node.value, self.name):
                return True
            targets = [node.target] if isinstance(node, ir.AugAssign) else [x for x, _ in _assignments(node)]
            if any(isinstance(x, ir.Subscript) and self._is(x.value, self.name) for x in targets):
                return True
        if self._writes(self.statement.block[self.statement.position + 1 :], self.name):
            return True
        taken = self.snapshot
        trained = min((x.order for x in self.run.events(Backward) if x.order > taken.order), default=sys.maxsize)
        return any(
            x.is_on_gpu != taken.model.is_on_gpu and taken.order < x.order < trained
            for x in self.run.events(Placement)
            if (x.model, x.root) == (taken.model.identity, taken.root) and len(x.rounds) >= len(taken.rounds)
        )


def _may_compare(node: ir.Node) -> bool:
    if isinstance(node, ir.Call):
        return len(node.args) == 2
    return isinstance(node, ir.Compare) and not _ORDERINGS.isdisjoint(node.ops)


def _has_own(function: ir.Function, name: str) -> bool:
    return any(x.name == name for x in function.parameters) or name in dict(bindings(function.body))


def _additions(node: ir.Node) -> Iterator[tuple[ir.Node, ir.Node]]:
    match node:
        case ir.Evaluate(value=ir.Call(func=ir.Attribute(name="append", value=target), args=[value])):
            yield target, value


def _assignments(node: ir.Node) -> Iterator[tuple[ir.Node, ir.Node]]:
    if isinstance(node, ir.AnnAssign) and node.value:
        yield node.target, node.value
    for target in node.targets if isinstance(node, ir.Assign) else ():
        assert isinstance(node, ir.Assign)
        if not isinstance(target, ir.Display):
            yield target, node.value
        elif isinstance(node.value, ir.Display):
            yield from zip(target.items, node.value.items, strict=False)
        else:
            yield from ((item, node.value) for item in target.items)
