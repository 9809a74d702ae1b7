"""The global random generators are seeded, and drawn from."""

from __future__ import annotations

from enum import Enum

import msgspec
from msgspec import Struct

from torchlint.flow.events.base import Event


class Rng(Enum):
    TORCH = "torch"
    CUDA = "CUDA"
    NUMPY = "NumPy"
    PYTHON = "random"


class Seed(Event):
    generators: tuple[Rng, ...]
    value: int | None
    """The seed, if it is the same in every run."""
    is_explicit: bool
    """Whether the call is given the seed."""
    is_certain: bool = True
    """False if unknown code only may seed."""
    is_known: bool = False
    """Whether the value is a constant, at least by default: so the same on every rank."""
    is_integer: bool = False
    may_be_none: bool = False
    is_no_number: bool = False


class SeedMeans(Struct):
    """What a frame of the entry script could seed with."""

    option: str | None = None
    """The variable that holds a command-line option for the seed."""
    is_integer: bool = False
    helper: str | None = None
    """A function that seeds with its one argument."""
    helper_seeds: tuple[Rng, ...] = ()


class Draw(Event):
    """Numbers are drawn from a global generator that nothing has seeded."""

    generator: Rng
    purpose: str
    is_overwritten: bool = False
    """Whether it initialises weights that a checkpoint then replaces."""
    is_initialisation: bool = False
    picks_seed: bool = False
    is_recorded: bool = False
    """Whether the number is printed or stored, which makes a random seed repeatable."""
    means: dict[int, SeedMeans] = msgspec.field(default_factory=dict)
    """By the depth of the frame."""
    spawn: Event | None = None
    """What started the fresh interpreter that draws, which has none of its parent's seeds."""
