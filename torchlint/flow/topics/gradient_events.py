"""What happens to gradients, and to the losses that they come from."""

from __future__ import annotations

from enum import Enum

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow.context import Round
from torchlint.flow.events import Event, Forward


class Owner(Struct, eq=False):
    """Something that has gradients: an optimizer, a module, a list of weights, or an object used like one."""

    weights: frozenset[int] = frozenset()
    """Stands for its modules and tensors. Only overlap has a meaning."""
    is_complete: bool = False
    is_optimizer: bool = False
    """Whether it is known to be one."""
    is_cleared: bool = False
    made: Action | None = None
    is_lent: bool = False
    """Whether code that we cannot see gets it."""
    is_lent_in_loop: bool = False
    uncalled: frozenset[str] = frozenset()
    """Those of `step` and `zero_grad` that are read without a call. They may be called under another name."""

    def overlaps(self, other: Owner) -> bool:
        return self is other or not self.weights.isdisjoint(other.weights)

    def may_overlap(self, other: Owner) -> bool:
        return self.overlaps(other) or not (self.is_complete and other.is_complete)

    def covers(self, other: Owner) -> bool:
        """Two optimizers can share a module out between them, so an optimizer covers only itself."""
        is_module = not self.is_optimizer and bool(other.weights)
        return self is other or (is_module and other.weights <= self.weights)


class Scaler(Struct, eq=False):
    is_disabled: bool = False
    is_lent: bool = False


class Kind(Enum):
    MAKE = "an optimizer is made"
    BACKWARD = "a backward pass"
    ZERO = "gradients are cleared"
    EDIT = "gradients are written by hand"
    CLIP = "gradients are clipped"
    UNSCALE = "gradients are divided by the loss scale"
    STEP = "an optimizer steps"
    UPDATE = "a scaler ends its step"
    SCHEDULE = "a scheduler steps"
    UNSEEN = "code that we cannot see may do any of these"


class Action(Event):
    """One thing that is done to gradients. They are all of one class, so that a run has them in one order."""

    kind: Kind
    owner: Owner
    scaler: Scaler | None = None
    is_plain: bool = False
    """Whether it is the usual call. These are not: an engine's backward pass or `autograd.grad`, a step with a
    closure, a scheduler that is told the epoch, and clipping that only measures."""
    is_weighted: bool = False
    """For a backward pass: whether its loss is divided, or otherwise given a scale."""
    retains_graph: bool = False
    lineage: frozenset[int] = frozenset()
    """For a backward pass: stands for its loss, and for the tensors with a graph that the loss is computed from."""


class Keep(Event):
    """A tensor that may have a graph is added to a total, or appended to a list."""

    sources: frozenset[int]
    """Stands for the tensors whose graph it has, as in `Action.lineage`."""
    holder: int
    """Stands for the list, or for the new total."""
    is_total: bool
    outlived: tuple[Round, ...] | None
    """The running rounds that the holder is older than. None for a variable, where the text tells."""
    graph: frozenset[Forward]
    """The forward passes whose graphs it has for certain."""
    is_last_operand: bool = True
    """Whether the tensor is all that the statement appends, or the right side of its outermost `+`."""


class SeveredBackward(Event):
    """A backward pass starts from a loss that no graph connects to any weight."""

    cut: Site
    how: str
    is_silent: bool
    """Whether a tensor after the cut is made to require grad, so that nothing is raised."""
    is_loss_itself: bool
    """Whether that tensor is the loss, so that its own gradient can be of no use."""
