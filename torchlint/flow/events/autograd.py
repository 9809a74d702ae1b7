"""Forward and backward passes, steps, and the code that they run in."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from enum import Enum

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow.events.base import Event


class Forward(Event):
    """A call of a module from outside any other module's forward pass, and the fate of its graph."""

    is_training: bool | None = None
    has_made_up_input: bool = False
    has_input_that_wants_grad: bool = False
    upstream: frozenset[Forward] = frozenset()
    """The forward passes whose graphs its inputs carry."""
    layer: Site | None = None
    """The first trainable layer that ran with grad on. None if no graph was recorded."""
    whole: Forward | None = None
    """The call of a module's method that this is a part of, and that takes over its fate."""
    first_part: Forward | None = None
    is_differentiated: bool = False
    escapes: bool = False
    """Whether its graph reaches code that may do anything with it."""
    is_lent: bool = False
    """Whether its graph passes through an unknown callable whose result is used."""
    is_read: bool = False
    """Whether anything looks at more of the output than its shape."""
    outlives: int = 0
    """The depth of the outermost frame that gets hold of its graph."""
    stored_since: int = sys.maxsize
    """When the oldest object was made that keeps its graph and is older than the pass."""
    output_depends_on_grad: bool = False
    is_opaque: bool = False
    """Whether it runs a model or a hook that we cannot see into."""
    dead_branch_depth: int | None = None
    """The depth of the outermost frame that uses the graph in a branch which is not taken."""
    dead_branch_trains: bool = False
    shares_weights_with: Sequence[Forward] = ()
    """All the passes under the same cache of weights, this one included."""

    @property
    def top(self) -> Forward:
        return self.whole.top if self.whole else self

    @property
    def is_stored(self) -> bool:
        return self.stored_since != sys.maxsize

    def take_over(self, part: Forward) -> None:
        self.is_differentiated |= part.is_differentiated
        self.escapes |= part.escapes
        self.is_lent |= part.is_lent
        self.stored_since = min(self.stored_since, part.stored_since)
        self.is_opaque |= part.is_opaque
        self.has_input_that_wants_grad |= part.has_input_that_wants_grad
        self.output_depends_on_grad |= part.output_depends_on_grad

    @property
    def may_be_needed(self) -> bool:
        """Whether anything may differentiate the graph."""
        is_evaluating = self.is_training is False and not self.has_input_that_wants_grad
        return self.is_differentiated or self.escapes or (self.is_lent and not is_evaluating)


class Backward(Event):
    """A backward pass, or something else that needs grad mode on, such as a tensor hook."""


class BlindCall(Event):
    """Something that we cannot see is called on data, with grad on. It may be a model."""


class Step(Event):
    """Weights are updated."""

    updates_inputs: bool = False
    """Whether they belong to no model, as when an image or a latent code is optimised."""


class Mark(Enum):
    BACKWARD = "backward"
    UNKNOWN_CODE = "unknown"


class Loose(Struct, frozen=True):
    """A frame at this depth keeps a tensor that may have a graph which we do not track."""

    depth: int


class DeadCall(Struct, frozen=True):
    """A frame at this depth has a call in a branch that its arguments rule out."""

    depth: int


Activity = frozenset[Forward] | Mark | Loose | DeadCall | int
"""Graphs are made or used; a mark; or a tensor that may have a graph is stored in an object made at this time."""


class Region(Event):
    """One execution of a statement or a function during which a forward pass ran."""

    depth: int
    frame_start: int
    activity: list[Activity]
    returns_tensors: bool = False

    @property
    def graphs(self) -> set[frozenset[Forward]]:
        """The graph of each value that is computed in it."""
        return {frozenset(x.top for x in item) for item in self.activity if isinstance(item, frozenset)}

    @property
    def keeps_loose_tensors(self) -> bool:
        """Whether its own frame keeps a tensor that may have a graph which we do not track, such as a weight's."""
        return Loose(self.depth) in self.activity

    @property
    def skips_calls(self) -> bool:
        return DeadCall(self.depth) in self.activity

    @property
    def differentiates(self) -> bool:
        return Mark.BACKWARD in self.activity

    @property
    def calls_unknown_code(self) -> bool:
        return Mark.UNKNOWN_CODE in self.activity

    @property
    def hands_out_tensors(self) -> bool:
        """Whether anything that may have a graph is returned, yielded, or stored in an older object."""
        return self.returns_tensors or any(isinstance(x, int) and x < self.frame_start for x in self.activity)
