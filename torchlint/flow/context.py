"""Where something happens: under which calls, in which loops, behind which conditions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow.values import Origin
from torchlint.syntax import ir


class Frame:
    """A running function or module."""

    __slots__ = ("call", "depth", "function", "parent", "path")

    def __init__(self, parent: Frame | None, call: Site | None, path: str, function: ir.Function | None) -> None:
        self.parent = parent
        self.call = call
        """The call or import in the parent that led here."""
        self.path = path
        self.function = function
        self.depth: int = parent.depth + 1 if parent else 0

    def chain(self) -> list[Frame]:
        """This frame and its callers, outermost first."""
        frames = [self]
        while frames[-1].parent:
            frames.append(frames[-1].parent)
        return frames[::-1]


class Root(NamedTuple):
    """A function that is walked because nothing in its file's run called it."""

    site: Site
    name: str
    grad_is_known: bool
    """Whether a framework is known to call it, in the grad mode that it was walked with."""
    is_test: bool
    may_be_hook: bool
    """Whether code that we cannot see may call it: a base class, or Python itself."""


class Loop(Struct, eq=False):
    site: Site
    frame: Frame
    is_comprehension: bool = False
    start: int = 0
    """When it began. Kept only for a `for` statement outside any model."""
    may_block: bool = False
    """Whether fetching the next item may itself wait for the GPU."""
    waits: bool = False
    queues_work: bool = False


class Round(Struct, eq=False):
    """One walk of a loop's body."""

    loop: Loop
    item: int | None = None
    """The item's position, in a loop over a short known sequence that is walked once for each."""


RANK_COUNT = 8
EVERY_RANK = (1 << RANK_COUNT) - 1


@dataclass(frozen=True)
class SomeRanks:
    """The ranks that a condition lets through, if those are some but not all."""

    mask: int
    test: Site = field(compare=False)
    frame: Frame = field(compare=False)


class Guard(NamedTuple):
    """A condition that holds on the current path."""

    subject: object
    outcome: bool
    is_default: bool | None
    """Whether it holds when the user sets nothing; None if that is unknown."""
    implies_several: bool | None = None
    """Whether it shows a count to be above one, or not to be."""
    origin: Origin | None = None
    ranks: SomeRanks | None = None

    def opposes(self, other: Guard) -> bool:
        return self.subject is other.subject and self.outcome != other.outcome

    def contradicts(self, other: Guard) -> bool:
        """Also if they may be two tests of one count."""
        return self.opposes(other) or {self.implies_several, other.implies_several} == {True, False}
