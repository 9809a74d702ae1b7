"""What a walk keeps count of apart from the program's state: no branch takes any of it back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from torchlint.findings import Site
from torchlint.flow.events import SeedMeans
from torchlint.flow.values import Instance, Namespace, Scope, Value
from torchlint.syntax import ir

if TYPE_CHECKING:
    from torchlint.flow.forward import Summary
    from torchlint.flow.memo import Outcome


class Definition(NamedTuple):
    """A function of the entry file, as its decorators left it."""

    node: ir.Function
    value: Value
    scope: Scope


@dataclass
class Loaded:
    """The modules that have been imported."""

    namespaces: dict[str, Namespace] = field(default_factory=dict)
    search_path: list[str] = field(default_factory=list)
    demanded: set[tuple[str, str]] = field(default_factory=set)
    """The globals that have been looked for on demand, by file and name."""
    mutated_attributes: set[str] = field(default_factory=set)
    rebound_names: set[str] = field(default_factory=set)
    seeding_functions: set[str] = field(default_factory=set)
    definitions: dict[int, Definition] = field(default_factory=dict)


@dataclass
class Remembered:
    """Results that need not be worked out again."""

    outcomes: dict[object, Outcome] = field(default_factory=dict)
    summaries: dict[object, Summary] = field(default_factory=dict)
    seed_means: dict[object, dict[int, SeedMeans]] = field(default_factory=dict)
    built_parts: dict[object, Instance] = field(default_factory=dict)
    part_outcomes: dict[object, Outcome] = field(default_factory=dict)
    """Like `built_parts`, these hold only for the model that is being built."""


@dataclass
class Latest:
    """When each thing last happened, on any path."""

    backward: int = 0
    clock_read: int = 0
    wait: int = 0
    launch: int = 0
    work: int = 0
    """Unlike `launch`, this leaves out light and unknown work."""
    finished_work: int = 0
    timely_writes: dict[str, dict[Site, object]] = field(default_factory=dict)
    """For each environment variable, where it was set before CUDA started, and to which constant."""
