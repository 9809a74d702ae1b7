"""What a run reports, and the peak that follows from it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

Place = tuple[str, int]
CATEGORIES = ("weights", "gradients", "optimizer_state", "activations", "temporaries", "other")
CATEGORY_OF_ROLE = {
    "weight": "weights",
    "gradient": "gradients",
    "optimizer state": "optimizer_state",
    "weight copy": "temporaries",
    "workspace": "temporaries",
    "checkpoint": "other",
    "growth": "other",
}


class Block(msgspec.Struct, array_like=True, gc=False):
    """One allocation. The clock ticks once for each, and the block is alive while `born <= time < died`."""

    size: int
    born: int
    died: int | None
    shape: tuple[int, ...]
    dtype: str
    operator: str
    place: Place | None
    layer: str
    phase: str  # forward, backward, optimizer or none
    role: str
    batch: int  # the batch size when it was made; 0 before the first batch

    @property
    def category(self) -> str:
        if self.role in CATEGORY_OF_ROLE:
            return CATEGORY_OF_ROLE[self.role]
        if self.phase == "optimizer" or (self.phase == "backward" and not self.layer):
            return "temporaries"
        return "activations" if self.role == "activation" else "other"

    def is_alive_at(self, time: int) -> bool:
        return self.born <= time and (self.died is None or time < self.died)


class Failure(msgspec.Struct):
    kind: str
    reason: str
    place: Place | None = None


class Note(msgspec.Struct):
    text: str
    place: Place | None = None


class Read(msgspec.Struct):
    place: Place
    could_size: bool


class Branch(msgspec.Struct, frozen=True):
    place: Place
    inside: Place | None = None  # the library's line, if the branch is there


class Growth(msgspec.Struct):
    clocks: list[int]  # the ends of the last few iterations
    countdown: list[int | None]  # what was left of the script's loop after each iteration that grew


class Trace(msgspec.Struct):
    blocks: list[Block] = []
    failure: Failure | None = None
    failed_in_model: bool = False
    awaited_training: bool = False
    settled: bool = False
    settled_after: str = ""
    ran_to_end: bool = False
    stopped_at: Place | None = None
    steps: int = 0
    growth: Growth | None = None
    reads: list[Read] = []
    branches: list[Branch] = []
    notes: list[Note] = []
    unused_graphs: list[tuple[str, int, bool]] = []
    can_change_batch: bool = False
    started_process_at: Place | None = None
    usable_fraction: float = 1.0
    torch_version: str | None = None
    confinement: str | None = None
    output: str = ""


class Peak(NamedTuple):
    size: int
    time: int


def levels(
    blocks: list[Block], size_of: Callable[[Block], float] = lambda block: block.size, end: int = 0
) -> list[float]:
    """The bytes in use at each time, up to `end` or the last allocation."""
    changes = [0.0] * ((end or max((block.born for block in blocks), default=0)) + 2)
    for block in blocks:
        size = size_of(block)
        changes[block.born] += size
        changes[-1 if block.died is None else min(block.died, len(changes) - 1)] -= size
    return list(itertools.accumulate(changes))


def find_peak(blocks: list[Block], size_of: Callable[[Block], float] = lambda block: block.size) -> Peak:
    in_use = levels(blocks, size_of)
    highest = max(in_use)
    return Peak(round(highest), in_use.index(highest))


def total(blocks: Iterable[Block]) -> int:
    return sum(block.size for block in blocks)
