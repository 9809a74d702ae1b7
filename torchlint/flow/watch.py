"""The moments of a walk that a topic can watch. A watcher records events; it does not change what a call returns.

Each is used as a decorator. A watcher is called after the thing has happened, unless it says otherwise.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING, Generic, ParamSpec

from torchlint.knowledge import lookup

if TYPE_CHECKING:
    from torchlint.findings import Site
    from torchlint.flow.context import Loop
    from torchlint.flow.events import Backward, EnvWrite, Forward
    from torchlint.flow.invocation import Invocation
    from torchlint.flow.machine import Machine
    from torchlint.flow.values import Device, Instance, Object, Tensor, Unknown, Value

P = ParamSpec("P")


class Moment(Generic[P]):
    def __init__(self) -> None:
        self._watchers: list[Callable[P, object]] = []

    def __call__(self, watcher: Callable[P, object]) -> Callable[P, object]:
        self._watchers.append(watcher)
        return watcher

    def tell(self, *args: P.args, **keywords: P.kwargs) -> None:
        for watcher in self._watchers:
            watcher(*args)  # type: ignore[call-arg]  # no moment has keywords, and passing them on takes time


class NamedMoment(dict[str, Sequence[Callable[P, object]]]):
    """The watchers of each name. They give names as the knowledge tables do, with `{a,b}` and `*`."""

    def __init__(self) -> None:
        self._exact: dict[str, list[Callable[P, object]]] = {}
        self._patterns: list[tuple[str, Callable[P, object]]] = []

    def __call__(self, names: str | Iterable[str]) -> Callable[[Callable[P, object]], Callable[P, object]]:
        def register(watcher: Callable[P, object]) -> Callable[P, object]:
            for name in lookup.expand(names if isinstance(names, str) else " ".join(names)):
                if "*" in name:
                    self._patterns.append((name, watcher))
                else:
                    self._exact.setdefault(name, []).append(watcher)
            self.clear()
            return watcher

        return register

    def __missing__(self, name: str) -> Sequence[Callable[P, object]]:
        matching = (watcher for pattern, watcher in self._patterns if fnmatchcase(name, pattern))
        found = self[name] = tuple(dict.fromkeys([*self._exact.get(name, ()), *matching]))
        return found


library_call: NamedMoment[[Machine, str, Invocation, Value]] = NamedMoment()
"""A library's function or class, by its name in the tables, and its result."""
method_call: NamedMoment[[Machine, Value, str, Invocation, Value]] = NamedMoment()
"""A method of any value, by its bare name: the receiver, the name, the call and its result."""
library_import: NamedMoment[[Machine, str, Site]] = NamedMoment()
"""An import of a module outside the project, by its top-level name. The watcher gets the full name."""

module_call: Moment[[Machine, Object, Invocation, Value]] = Moment()
"""A module has run. `m.forward` is None unless it ran inside another. A repeated pass does not run its parts again."""
construction: Moment[[Machine, Instance, Invocation]] = Moment()
"""A class of the project has been instantiated."""
arithmetic: Moment[[Machine, Tensor]] = Moment()
"""An operator has given a tensor. See its `operation`."""
attribute_write: Moment[[Machine, Value, str, Value, Site]] = Moment()
"""Before `holder.name = value`."""
accumulation: Moment[[Machine, Value, Value, Value]] = Moment()
"""`before += operand` or the like has given a third value."""
storing: Moment[[Machine, Value, int, Value]] = Moment()
"""A container, an object or an outer variable, made at the given time, takes a value that is not plain."""
backward: Moment[[Machine, Backward, Value]] = Moment()
"""A backward pass, and what it starts from."""
host_read: Moment[[Machine, Value]] = Moment()
"""A tensor's numbers are brought to the host."""
loop_start: Moment[[Machine, Loop, Value]] = Moment()
"""Before a `for` statement, with what it iterates over."""
batch: Moment[[Machine, Object, Site, Tensor]] = Moment()
"""A loader has given a batch."""
unseen_call: Moment[[Machine, str, Invocation, Value | None]] = Moment()
"""Code that we cannot see, or have no budget for, is called: its name if any, the call and the receiver if any."""
unseen_layer: Moment[[Machine, Unknown]] = Moment()
"""A part of the running model is called that we cannot see into."""
uncalled_manager: Moment[[Machine, str, Site]] = Moment()
"""A library's name stands in a `with` statement or as a decorator, without parentheses."""
managed_passes: Moment[[Machine, Value, Sequence[Forward]]] = Moment()
"""Several forward passes have run under one context manager."""
gpu_use: Moment[[Machine, Site, Device]] = Moment()
"""A GPU is selected, or something is put on it."""
environment_write: Moment[[Machine, EnvWrite, Value]] = Moment()
"""An environment variable is given a value."""
environment_read: Moment[[Machine, str]] = Moment()
"""The program reads the environment variable of this name."""


@cache
def load_topics() -> None:
    from torchlint.flow import topics

    for module in pkgutil.iter_modules(topics.__path__, f"{topics.__name__}."):
        importlib.import_module(module.name)
