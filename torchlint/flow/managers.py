"""Context managers."""

from __future__ import annotations

from collections.abc import Callable

from torchlint.findings import Site
from torchlint.flow import calls, functions, gpu, watch
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import GRAD, TIMED, Machine, Stop
from torchlint.flow.values import (
    NONE,
    Const,
    External,
    Foreign,
    Function,
    Generator,
    GradMode,
    Instance,
    Plain,
    Tensor,
    Unknown,
    Value,
    options,
)
from torchlint.knowledge import pytorch
from torchlint.syntax import ir

EXIT_STACK = "contextlib.ExitStack"


class ExitStack(Foreign):
    grad_before: Value | None = None
    """The mode before its first manager that may change it."""
    doubtful_grad: Value | None = None
    """The mode under that manager, unless it is sure to have been entered and to undo whatever follows."""

    def __init__(self, m: Machine) -> None:
        super().__init__(m.time, EXIT_STACK)
        self.guards = m.guards

    def push(self, m: Machine, manager: Value) -> None:
        if all(map(_leaves_grad_alone, options(manager))):
            return
        mode = manager if isinstance(manager, GradMode) else GradMode(m.doubt_grad())
        if self.grad_before is None:
            self.grad_before = mode.previous or m.state[GRAD]
            self.doubtful_grad = None if mode is manager and m.guards == self.guards else mode.enabled
        m.write(m.state, GRAD, mode.enabled)

    def close(self, m: Machine) -> None:
        if self.grad_before:
            is_restored = self.doubtful_grad in (None, m.state[GRAD])
            m.write(m.state, GRAD, self.grad_before if is_restored else m.unknown())
            self.grad_before = None


def enter(m: Machine, manager: Value, site: Site, body: Callable[[Value], None]) -> None:
    """Walk the body of a `with` statement under its manager."""
    choices = options(manager)
    if isinstance(manager, External):
        watch.uncalled_manager.tell(m, manager.name, site)
    if all(isinstance(choice, GradMode) for choice in choices):
        _under_grad_mode(m, [choice for choice in choices if isinstance(choice, GradMode)], body)
    elif isinstance(manager, Generator):
        _inside_generator(m, manager, site, body)
    elif isinstance(manager, Instance) and manager.cls.find("__enter__"):
        body(calls.call_method(m, manager, "__enter__", Invocation(site)))
        stop, m.stop = m.stop, None
        calls.call_method(m, manager, "__exit__", Invocation(site, [NONE, NONE, NONE]))
        m.stop = stop
    elif isinstance(manager, ExitStack):
        body(manager)
        manager.close(m)
    elif isinstance(manager, External) and manager.name == TIMED:
        opening = gpu.read_clock(m, site)
        body(NONE)
        gpu.measure(m, site, opening, gpu.read_clock(m, site))
    elif isinstance(manager, Foreign) and manager.kind == pytorch.GRAPH_CAPTURE:
        was_captured, m.is_captured = m.is_captured, True
        body(manager)
        m.is_captured = was_captured
    else:
        with m.grad_mode(None if all(map(_leaves_grad_alone, choices)) else m.doubt_grad()):
            body(manager)


def _leaves_grad_alone(manager: Value) -> bool:
    if isinstance(manager, Instance) and (enter := manager.cls.find("__enter__")):
        return isinstance(enter, Function) and all(isinstance(x, ir.Pass) for x in enter.node.body)
    if isinstance(manager, Unknown):
        return manager.is_from_library
    return isinstance(manager, (Plain, Const, Foreign, Tensor)) and not isinstance(manager, ExitStack)


def _under_grad_mode(m: Machine, modes: list[GradMode], body: Callable[[Value], None]) -> None:
    first = modes[0].enabled
    agree = all(isinstance(first, Const) and getattr(mode.enabled, "value", None) == first.value for mode in modes)
    if modes[0].previous is not None:
        m.write(m.state, GRAD, modes[0].previous)
    with m.grad_mode(first if agree else m.unknown()):
        body(NONE)


def _inside_generator(m: Machine, generator: Generator, site: Site, body: Callable[[Value], None]) -> None:
    stops: list[Stop | None] = []

    def at_yield(value: Value) -> None:
        body(value)
        stops.append(m.stop)
        m.stop = None

    functions.resume(m, generator, site, at_yield)
    if not stops:
        with m.grad_mode(m.doubt_grad()):
            body(m.unknown())
    elif all(stops):
        m.stop = stops[0]
