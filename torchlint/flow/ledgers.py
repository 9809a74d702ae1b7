"""What a walk keeps count of apart from the program's state: no branch takes any of it back."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow.events import SeedMeans
from torchlint.flow.values import Class, Instance, Namespace, Scope, Value
from torchlint.syntax import ir

if TYPE_CHECKING:
    from torchlint.flow.forward import Summary
    from torchlint.flow.memo import Outcome


class Definition(NamedTuple):
    """A function of the entry file, as its decorators left it."""

    node: ir.Function
    value: Value
    scope: Scope


class Loaded(Struct):
    """The modules that have been imported."""

    namespaces: dict[str, Namespace] = {}
    search_path: list[str] = []
    demanded: set[tuple[str, str]] = set()
    """The globals that have been looked for on demand, by file and name."""
    classes: list[Class] = []
    mutated_attributes: set[str] = set()
    rebound_names: set[str] = set()
    seeding_functions: set[str] = set()
    definitions: dict[int, Definition] = {}


class Remembered(Struct):
    """Results that need not be worked out again."""

    outcomes: dict[object, Outcome] = {}
    summaries: dict[object, Summary] = {}
    seed_means: dict[object, dict[int, SeedMeans]] = {}
    built_parts: dict[object, Instance] = {}
    part_outcomes: dict[object, Outcome] = {}
    """Like `built_parts`, these hold only for the model that is being built."""


class Latest(Struct):
    """When each thing last happened, on any path."""

    backward: int = 0
    clock_read: int = 0
    wait: int = 0
    launch: int = 0
    work: int = 0
    """Unlike `launch`, this leaves out light and unknown work."""
    finished_work: int = 0
    timely_writes: dict[str, dict[Site, object]] = {}
    """For each environment variable, where it was set before CUDA started, and to which constant."""
