"""The state of one walk, and how it splits at a branch and joins again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import Enum
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow.budget import Budget
from torchlint.flow.certainty import first_origin
from torchlint.flow.context import Frame, Guard, Root, Round
from torchlint.flow.events import Activity, Event, Forward, Rng, Work
from torchlint.flow.joins import join
from torchlint.flow.ledgers import Latest, Loaded, Remembered
from torchlint.flow.values import (
    NO_GRAPH,
    NONE,
    TRUE,
    Class,
    Const,
    Graph,
    Instance,
    Object,
    Origin,
    Scope,
    Store,
    Unknown,
    Value,
)
from torchlint.knowledge.traits import Trait
from torchlint.program.project import Project
from torchlint.syntax import ir

if TYPE_CHECKING:
    from torchlint.flow.record import Run

E = TypeVar("E", bound=Event)
T = TypeVar("T")

GRAD, QUEUE, CUDA_START, CURRENT_DEVICE, DEFAULT_DEVICE = "grad", "queue", "cuda", "current", "default"
PACED_LOOP, SURE_WAIT = "paced", "waited"
ENVIRON = "os.environ"
TIMED = "IPython.time"
MAX_QUEUE = 8
_UNSET: Any = object()
_AS_IT_IS = nullcontext()


class Stop(Enum):
    """Why the current path goes no further. A lower one ends less."""

    LOOP = 1
    RETURN = 2
    RAISE = 3


class Arm(NamedTuple):
    run: Callable[[], Value | None]
    guard: Guard | None = None


Changes = dict[tuple[int, object], tuple[Store, object, Any]]


class Exit(NamedTuple):
    """What a path changed before it left a loop or a function early."""

    changes: Changes
    since: int


class Activation(Struct):
    """What a running function has returned or yielded so far."""

    guard_depth: int = 0
    start: int = 0
    pauses: list[range] = []
    """The parts of the machine's activity that belong to a generator's consumer."""
    yields_tensors: bool = False
    returns: list[tuple[Value, tuple[Guard, ...]]] = []
    exits: list[Exit] = []
    loop_exits: list[Exit] = []
    on_yield: Callable[[Value], None] | None = None
    owner: Class | None = None
    """The class that defines it, if it is a method."""
    receiver: Value | None = None

    @property
    def is_in_module(self) -> bool:
        return isinstance(self.receiver, Instance) and self.receiver.net is not None


class Machine:
    def __init__(self, project: Project, run: Run, is_lazy: bool) -> None:
        self.project = project
        self.run = run
        self.is_lazy = is_lazy
        """Whether imports are put off until they are used. Only a script needs their order."""
        self.time = 1
        self.budget = Budget(run.path, project.text(run.path))

        self.scope = Scope(0, run.path, None)
        self.frame = Frame(None, None, run.path, None)
        self.activation = Activation()
        self.statement: ir.Node = ir.Pass(0, 0)
        self.rounds: tuple[Round, ...] = ()
        self.guards: tuple[Guard, ...] = ()
        self.root: Root | None = None
        self.stop: Stop | None = None
        self.is_repeating = False
        """Whether this is the second round of some loop."""
        self.is_program = True
        """Whether the walk began where a process does: at the top level, or in a function that reads its options."""
        self.is_in_worker = False
        self.is_in_child = False
        self.spawn: Event | None = None
        """What started this process, if that was with a fresh interpreter."""
        self.is_captured = False

        self.state = self.initial_state()
        self._trail: list[tuple[Store, object, Any]] = []
        self._branch_start = 0

        self.loaded = Loaded()
        self.remembered = Remembered()
        self.latest = Latest()
        self._ledgers: dict[type, Any] = {}

        self.walking: dict[tuple[int, int], ir.Function] = {}
        self.scopes: list[tuple[Frame, Scope]] = []
        """The scopes of the functions that are running."""
        self.oldest_written = 0
        """When the oldest store was made that the innermost remembered call has changed."""
        self.side_effects = 0
        """Counts what a summary of a forward pass could not replay."""
        self._events = 0

        self.building: list[Object] = []
        self.modules_running: list[Object] = []
        self.forward: Forward | None = None
        self.forwards: list[Forward] = []
        self.forward_count = 0
        self.activity: list[Activity] = []
        self.has_hooks = False
        self.has_own_backward = False
        self.has_lost_sight = False
        """Whether a tensor went to code that we cannot see, which may have run a backward pass."""

    def initial_state(self) -> Store:
        state = Store(0)
        state.update({GRAD: TRUE, QUEUE: (), PACED_LOOP: 0, SURE_WAIT: 0})
        return state

    def declared(self, name: str) -> frozenset[Trait]:
        """The traits that the project's settings give to a function."""
        rows = self.project.declared.items()
        return frozenset(Trait(trait) for pattern, row in rows if fnmatchcase(name, pattern) for trait in row)

    def tick(self) -> int:
        self.time += 1
        return self.time

    def site(self, node: ir.Node) -> Site:
        return tuple.__new__(Site, (self.frame.path, node.start, node.end))  # half the time of `Site(...)`

    @property
    def here(self) -> Site:
        """The innermost statement that is running."""
        return self.site(self.statement)

    def text_at(self, site: Site) -> str:
        return self.project.text(site.path)[site.start : site.end]

    def live_scopes(self) -> list[Scope]:
        """The entry file's globals, and the variables of each running function."""
        return [self.loaded.namespaces[self.run.path].scope, *(scope for _, scope in self.scopes)]

    def ledger(self, kind: type[T]) -> T:
        """What a topic keeps for the whole of this walk."""
        if kind not in self._ledgers:
            self._ledgers[kind] = kind()
        kept: T = self._ledgers[kind]
        return kept

    def unknown(self, graph: Graph = NO_GRAPH) -> Unknown:
        return Unknown(self.time, graph)

    def locate(self, event: Event) -> None:
        """Say where and when an event happens, or would."""
        event.order = self.tick()
        event.frame, event.rounds, event.guards, event.root = self.frame, self.rounds, self.guards, self.root

    def place(self, event: E) -> E:
        self.locate(event)
        self._events += 1
        return event

    def count_effects(self) -> int:
        return self._events + self.side_effects + len(self.run.cut_short)

    def emit(self, event: E) -> E:
        self.run.add(self.place(event))
        return event

    def note(self, event: Event) -> None:
        """Record an event that need not be repeated, so that the call which led to it can still be remembered."""
        self.locate(event)
        self.run.add(event)

    @property
    def grad(self) -> bool | None:
        mode = self.state[GRAD]
        return bool(mode.value) if isinstance(mode, Const) and mode.origin is None else None

    def grad_mode(self, enabled: Value | None) -> AbstractContextManager[None]:
        return _AS_IT_IS if enabled is None else self._in_grad_mode(enabled)

    @contextmanager
    def _in_grad_mode(self, enabled: Value) -> Iterator[None]:
        previous = self.state[GRAD]
        self.write(self.state, GRAD, enabled)
        yield
        # What only may be a grad manager only may undo a switch that was made under it.
        is_restored = isinstance(enabled, Const) or self.state[GRAD] is enabled
        self.write(self.state, GRAD, previous if is_restored else self.unknown())

    def doubt_switch(self, before: Value) -> None:
        """Grad mode was `before`, ahead of code that may not have run."""
        if self.state[GRAD] is not before:
            self.write(self.state, GRAD, self.unknown())

    @contextmanager
    def for_good(self) -> Iterator[None]:
        """Make writes that stay when the present branch is taken back."""
        outer = self._branch_start, self._trail, self.oldest_written
        self._branch_start, self._trail = 0, []
        yield
        self._branch_start, self._trail, self.oldest_written = outer

    def doubt_grad(self) -> Value:
        """The grad mode under code that we cannot see: it may turn grad off, but hardly on."""
        return self.state[GRAD] if self.grad is False else self.unknown()

    def write(self, store: Store, key: object, value: object) -> None:
        if store.born < self.oldest_written and (key is not SURE_WAIT and key is not QUEUE):
            self.oldest_written = store.born
        if store.born < self._branch_start:
            self._trail.append((store, key, store.get(key, _UNSET)))
        store[key] = value

    def fork(self, arms: Sequence[Arm]) -> Value:
        """Walk each arm from the present state, join what they did, and return the join of their results."""
        outer_start, outer_guards = self._branch_start, self.guards
        since = self._branch_start = self.tick()
        mark = len(self._trail)
        paths = []
        for arm in arms:
            self.guards = (*outer_guards, arm.guard) if arm.guard else outer_guards
            start = self.time
            result = arm.run() or NONE
            paths.append(
                _Path(arm.guard, result, self._take_back(mark), self.stop, self.guards, self.latest.work > start)
            )
            self.stop = None
        self._branch_start, self.guards = outer_start, outer_guards

        going_on = [path for path in paths if path.stop is None]
        if not going_on:
            self.stop = min((path.stop for path in paths if path.stop), key=lambda stop: stop.value)
            going_on = [path for path in paths if path.stop is self.stop]
        for path in paths:
            if path.stop is not self.stop and path.stop is not Stop.RAISE and path.changes:
                exits = self.activation.exits if path.stop is Stop.RETURN else self.activation.loop_exits
                exits.append(Exit(path.changes, since))
        if len(going_on) == 1:
            self.guards = going_on[0].guards
            for store, key, value in going_on[0].changes.values():
                self.write(store, key, value)
            return going_on[0].result
        return self._meet(going_on, since)

    def rejoin(self, exits: list[Exit]) -> None:
        """Let the paths that left early meet the one that went on."""
        for changes, since in exits:
            for store, key, value in changes.values():
                if store is not self.scope or exits is self.activation.loop_exits:
                    self.write(store, key, _join_slot([store.get(key, _UNSET), value], None, None, since))
        exits.clear()

    def _meet(self, paths: list[_Path], since: int) -> Value:
        default = next((path for path in paths if path.guard and path.guard.is_default), None)
        origin = default.guard.origin if default and default.guard else None
        touched: Changes = {}
        for path in paths:
            touched.update(path.changes)
        for slot, (store, key, _) in touched.items():
            before = store.get(key, _UNSET)
            values = [path.changes[slot][2] if slot in path.changes else before for path in paths]
            chosen = values[paths.index(default)] if default else None
            if key is Rng.TORCH and any((slot[0], Rng.CUDA) in x.changes and slot not in x.changes for x in paths):
                continue  # with a GPU, only the GPU is seeded
            if key is QUEUE and default:
                # An optional stage that waits for its own work does not wait on the path without it.
                values = [
                    chosen if x.does_work and not queue else queue for x, queue in zip(paths, values, strict=True)
                ]
            self.write(store, key, _join_slot(values, chosen, origin, since))
        results = [path.result for path in paths]
        if results.count(NONE) == len(results):
            return NONE
        return join(results, default.result if default else None, origin or first_origin(*results))

    def _take_back(self, mark: int) -> Changes:
        changes: Changes = {}
        trail = self._trail
        while len(trail) > mark:
            store, key, before = trail.pop()
            if key in store:
                changes.setdefault((id(store), key), (store, key, store[key]))
            if before is _UNSET:
                store.pop(key, None)
            else:
                store[key] = before
        return changes


class _Path(Struct, eq=False):
    guard: Guard | None
    result: Value
    changes: Changes
    stop: Stop | None
    guards: tuple[Guard, ...]
    does_work: bool


def _join_slot(values: list[Any], default: Any, origin: Origin | None, since: int) -> object:
    values = [value for value in values if value is not _UNSET and value is not None]
    if not values:
        return None
    if len(values) == 1 or isinstance(values[0], Event):
        return values[0]
    if isinstance(values[0], int):
        return max(values)
    if isinstance(values[0], tuple):
        return _join_queues(values, since)
    return join(values, default if isinstance(default, Value) else None, origin)


def _join_queues(queues: list[tuple[Work, ...]], since: int) -> tuple[Work, ...]:
    """Work that a branch queued is pending. Older work is not, if any branch waited: that is the GPU's branch."""
    pending = {
        work: None for queue in queues for work in queue if work.order > since or all(work in other for other in queues)
    }
    return tuple(sorted(pending, key=lambda work: work.order))[-MAX_QUEUE:]
