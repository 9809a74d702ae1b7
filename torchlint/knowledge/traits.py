"""The vocabulary of the knowledge tables."""

from __future__ import annotations

from enum import Enum


class Trait(str, Enum):
    """Something that a library call does or returns. A method goes by its class's name, as `Trainer.fit`."""

    STARTS_CUDA = "starts-cuda"
    WAITS = "waits"
    """Blocks until the GPU has finished its queue."""
    READS_CLOCK = "reads-clock"
    LAUNCHES_PROCESS = "launches-process"
    JOINS_RANKS = "joins-ranks"
    """Shows that the program runs as several processes."""
    EXITS = "exits"
    TRAINS = "trains"
    DIFFERENTIATES = "differentiates"
    DISABLES_GRAD = "disables-grad"
    """As a context manager or a decorator."""

    SEEDS_TORCH = "seeds-torch"
    SEEDS_CUDA = "seeds-cuda"
    SEEDS_NUMPY = "seeds-numpy"
    SEEDS_PYTHON = "seeds-python"
    HAS_DEFAULT_SEED = "has-default-seed"
    """Seeds repeatably even when it is given no value."""
    SEEDS_ON_REQUEST = "seeds-on-request"
    """Seeds every generator if it is given `seed=`."""
    DRAWS_TORCH = "draws-torch"
    DRAWS_NUMPY = "draws-numpy"
    DRAWS_PYTHON = "draws-python"
    DRAWS_ONE_VALUE = "draws-one-value"
    """Outside a loop, such a draw picks a seed, a port or a name, which need not repeat."""
    DRAWS_WHEN_USED = "draws-when-used"
    """Makes a transform or a sampler that draws from torch."""

    RETURNS_PLAIN = "returns-plain"
    """Returns no tensor, and keeps none that it is given."""
    RETURNS_TENSOR = "returns-tensor"
    RETURNS_NEW_TENSOR = "returns-new-tensor"
    """The result has no history, and is on the CPU unless a device is given."""
    RETURNS_DETACHED = "returns-detached"
    RETURNS_MASK = "returns-mask"
    RETURNS_ARGUMENT = "returns-argument"
    RETURNS_OBJECT = "returns-object"
    """Returns an object whose methods are looked up in the tables too, and are harmless otherwise."""
    MAKES_UP_DATA = "makes-up-data"
    IS_HEAVY = "is-heavy"
    """A kernel that is worth timing by itself."""
    IGNORES_VALUES = "ignores-values"
    """Looks only at its arguments' shapes or types."""
    IS_HARMLESS = "is-harmless"
    """Has no effect that we track; its result is unknown. As a decorator, leaves the function as it is."""
    CALLS_BACK = "calls-back"
    """Runs the functions that it is given as the program's own main code."""

    MAKES_MODULE = "makes-module"
    HAS_WEIGHTS = "has-weights"
    IS_PRETRAINED_ON_REQUEST = "is-pretrained-on-request"
    WAITS_IN_FORWARD = "waits-in-forward"
    MAKES_CONTAINER = "makes-container"
    """Holds what it is given, and passes a call or an index on to it."""
    MAKES_LOADER = "makes-loader"
    MAKES_OPTIMIZER = "makes-optimizer"
    IS_PLAIN_BASE = "is-plain-base"
    """A base class that calls none of its subclass's methods behind our back."""


USES_OF_GENERATORS = frozenset(
    {Trait.SEEDS_TORCH, Trait.SEEDS_CUDA, Trait.SEEDS_NUMPY, Trait.SEEDS_PYTHON, Trait.SEEDS_ON_REQUEST}
    | {Trait.DRAWS_TORCH, Trait.DRAWS_NUMPY, Trait.DRAWS_PYTHON}
)

Table = dict[tuple[Trait, ...], str]
"""Names, separated by white space, under their traits. `a.{b,c}` is `a.b a.c`; `*` matches anything.

A name takes the traits of every row that spells it out; failing that, those of the longest pattern that matches.
"""
