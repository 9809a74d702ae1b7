"""The abstract values that a walked program computes with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from torchlint.findings import Site
from torchlint.syntax import ir

if TYPE_CHECKING:
    from torchlint.flow.context import Guard, Round
    from torchlint.flow.events import ClockRead, Draw, Forward, Interval
    from torchlint.flow.invocation import Invocation

Graph = frozenset["Forward"]
NO_GRAPH: Graph = frozenset()
Scalar = bool | int | float | str | None


class Store(dict[Any, Any]):
    """Variables, attributes or entries. Write through `Machine.write`, so that a branch can be taken back."""

    __slots__ = ("born",)

    def __init__(self, born: int) -> None:
        self.born = born


class Scope(Store):
    outer_names: dict[str, Scope] | None = None
    star_imports: tuple[str, ...] = ()
    """The libraries from which it takes every name."""
    star_modules: tuple[Scope, ...] = ()
    """The project's modules from which it does so, on demand."""
    is_on_demand = False
    is_blurred = False
    is_class = False
    cls: Class | None = None

    def __init__(self, born: int, path: str, parent: Scope | None) -> None:
        self.born = born
        self.path = path
        self.parent = parent

    def __bool__(self) -> bool:
        return True


class Origin(NamedTuple):
    """Why a value is only what the program starts from, so that others are possible too."""

    option: str | None = None
    site: Site | None = None


CHANGEABLE = Origin()
HAS_GPU = Origin()
"""Told from `CHANGEABLE` by identity: the value differs only where the program runs without a GPU."""


class Value:
    graph: Graph = NO_GRAPH
    """The recorded forward passes that a backward pass from this value would go through."""
    origin: Origin | None = None
    several_when: bool | None = None
    """For the result of a test: the outcome that shows a count to be above one."""
    opposite: Value | None = None
    """For the result of `not`: its operand."""


class Const(Value):
    """A known scalar. With an `origin` it decides no branch, and only tells which one is the default."""

    def __init__(self, value: Scalar, origin: Origin | None = None) -> None:
        self.value = value
        self.origin = origin


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)


class Plain(Value):
    """Something that is no tensor and holds none: a number, a string, an array, a logger."""

    prefix = ""
    """How it starts, if it is a string."""
    may_be_array = False
    is_made_up = False
    interval: Interval | None = None
    draw: Draw | None = None
    """The unseeded draw that picked it."""


class Clock(Plain):
    def __init__(self, read: ClockRead) -> None:
        self.read = read


@dataclass(frozen=True)
class Device(Value):
    is_gpu: bool
    index: int | None = None
    """None for the current device, or if it varies."""
    varies: bool = False
    """Whether the index is chosen at run time."""
    is_certain: bool = True
    """False for a device that we know only as the target of `.to(...)`."""
    site: Site | None = None
    """The expression that named it."""


CPU, GPU = Device(is_gpu=False), Device(is_gpu=True)


class Operation(NamedTuple):
    """What computed a tensor: a library's function or layer by name, an operator's sign, or `EITHER`."""

    name: str
    call: Invocation


EITHER = "<either>"
"""Two paths met, and the arguments are the tensor on each."""


class Tensor(Value):
    """A tensor, or a structure of tensors such as a batch or a model's output."""

    is_mask = False
    is_made_up = False
    is_gradient = False
    is_detached = False
    """Whether it has no graph, whoever calls."""
    wants_grad = False
    history: Graph = NO_GRAPH
    """The passes that computed it, where `.data` has cut their graphs off."""
    base: Value | None = None
    """What it is a view of."""
    operation: Operation | None = None
    """Indexing, unpacking and moving to a device leave it as it is."""

    def __init__(self, graph: Graph = NO_GRAPH, device: Device | None = None) -> None:
        self.graph = graph
        self.device = device


class Parameter(Tensor):
    """One weight or, with an `owner`, each of a module's weights."""

    is_frozen = False
    owner: Object | None = None
    guard_depth = 0


class Seq(Value):
    """A list, tuple or set. Unless it is exact, `items` only tells what may be in it."""

    made_in: tuple[tuple[Round, ...], tuple[Guard, ...]] = ((), ())
    born = 0

    def __init__(self, items: list[Value], is_exact: bool = True, origin: Origin | None = None) -> None:
        self.items = items
        self.is_exact = is_exact
        self.origin = origin


class Mapping(Value):
    owner: Object | None = None
    """The object whose `__dict__` this is."""

    def __init__(self, entries: Store, is_exact: bool = True) -> None:
        self.entries = entries
        self.is_exact = is_exact
        self.rest = Seq([], is_exact=False)
        """The values under keys that we do not know."""


class OneOf(Value):
    def __init__(self, options: tuple[Value, ...], default: Value | None, origin: Origin | None) -> None:
        self.options = options
        self.default = default
        """The option that the program takes when the user sets nothing, if that is known."""
        self.origin = origin


@dataclass(eq=False)
class Net:
    """What makes an object a module. Its mode, device and freezing are attributes, as branches change them."""

    has_weights: bool
    """Whether it has weights besides those in parts that we can see."""
    kind: str = ""
    waits: bool = False
    wraps: tuple[Site, ...] = ()
    """Where it was wrapped in `nn.DataParallel`."""
    initialisation: Draw | None = None


MODE, DEVICE, FROZEN = "<training>", "<device>", "<frozen>"


class Object(Value):
    net: Net | None = None
    contents: Seq | Mapping | None = None
    made_at: Site | None = None
    is_escaped = False
    """Unknown code holds it, and may use whatever is stored in it."""
    is_blurred = False
    """Attributes may have been set by names that we do not know."""

    def __init__(self, born: int, graph: Graph = NO_GRAPH) -> None:
        self.attributes = Store(born)
        self.graph = graph


class Unknown(Object):
    holder: Object | None = None
    """The object that it was read from."""
    is_from_library = False
    """Whether a call that the tables know to be harmless returned it."""
    made_by = ""
    """The library name whose call returned it: its class, perhaps."""
    is_unpickled = False
    operation: Operation | None = None
    """The arithmetic that gave it."""
    initialisation: Draw | None = None
    """The draw that made it, should it turn out to be a new model that is trained."""
    each_part_since: int | None = None
    """If it stands for each submodule of its holder: the number of guards around that loop."""


class Foreign(Object):
    """An instance of a library's class."""

    def __init__(self, born: int, kind: str) -> None:
        super().__init__(born)
        self.kind = kind


class Instance(Object):
    def __init__(self, born: int, cls: Class) -> None:
        super().__init__(born)
        self.cls = cls


class Class(Value):
    def __init__(self, node: ir.Class, attributes: Scope, bases: list[Value]) -> None:
        self.node = node
        self.attributes = attributes
        parents = [base for base in bases if isinstance(base, Class)]
        inherited = [cls for parent in parents for cls in parent.mro]
        self.mro: list[Class] = [self, *reversed(dict.fromkeys(reversed(inherited)))]
        self.library_bases: list[str] = [name for parent in parents for name in parent.library_bases]
        self.library_bases += [
            base.name if isinstance(base, External) else "" for base in bases if not isinstance(base, Class)
        ]
        """The bases outside the project; one that we cannot name is empty."""
        self.is_record = "typing.NamedTuple" in self.library_bases

    def find(self, name: str, after: Class | None = None) -> Value | None:
        start = self.mro.index(after) + 1 if after in self.mro else 0
        for cls in self.mro[start:]:
            if name in cls.attributes:
                found: Value = cls.attributes[name]
                return found
        return None


@dataclass(eq=False)
class Function(Value):
    node: ir.Function
    closure: Scope
    defaults: dict[str, Value]
    class_scope: Scope | None = None
    binding: str = "instance"
    """As a class attribute: "instance", "static", "class" or "property"."""
    grad: Value | None = None
    """The grad mode that its decorators impose."""
    is_disguised: bool = False
    """Whether a decorator that we cannot see into is around it."""
    is_compiled: bool = False

    @property
    def site(self) -> Site:
        return Site(self.closure.path, self.node.start, self.node.end)


@dataclass(eq=False)
class Partial(Value):
    """A callable with some arguments given: a bound method, or `functools.partial`."""

    callee: Value
    args: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)


@dataclass(eq=False)
class Super(Value):
    receiver: Value
    after: Class


class External(Value):
    """A name in a library, as the knowledge tables spell it."""

    def __init__(self, name: str) -> None:
        self.name = name


@dataclass(eq=False)
class Namespace(Value):
    """A module or a package of the project."""

    scope: Scope
    name: str
    folder: str | None
    submodules: dict[str, Namespace] = field(default_factory=dict)


@dataclass(eq=False)
class Lazy(Value):
    """A class attribute whose computation is put off until it is used."""

    compute: Callable[[], Value | None] | None
    value: Value | None = None


@dataclass(eq=False)
class GradMode(Value):
    """A context manager or decorator that sets grad mode."""

    enabled: Value
    previous: Value | None = None
    """For `set_grad_enabled`, which acts as soon as it is called: the mode that it replaced."""


@dataclass(eq=False)
class Decorator(Value):
    """A library's decorator whose effect we know."""

    apply: Callable[[Value], Value]


@dataclass(eq=False)
class CommandGroup(Value):
    """A command line that runs its own function, and then one of its commands."""

    function: Value | None
    commands: list[Value] = field(default_factory=list)

    def add(self, command: Value) -> Value:
        self.commands.append(command)
        return command


@dataclass(eq=False)
class Generator(Value):
    """A generator that has not run yet."""

    function: Function
    scope: Scope


@dataclass(eq=False)
class Enumerated(Value):
    source: Value


def options(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, OneOf) else (value,)


def constant(value: Value | None) -> Const | None:
    """The value as a constant, if it is one at least by default."""
    if isinstance(value, Const):
        return value
    if isinstance(value, OneOf) and isinstance(value.default, Const):
        return Const(value.default.value, value.default.origin or value.origin or CHANGEABLE)
    return None


def text_of(value: Value | None) -> str | None:
    known = constant(value)
    return known.value if known and isinstance(known.value, str) else None
