"""Pairs the lines of a file before and after fixing, in linear time."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import Match, SequenceMatcher


class LineMatcher(SequenceMatcher[str]):
    """After each difference, goes on from the nearest line that both sides have.

    That suits fixes, which are small and local. `SequenceMatcher` would search the rest of the file for each.
    """

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        blocks = []
        at_old = at_new = 0
        while shared := self._next_shared(at_old, at_new):
            at_old, at_new = shared
            while at_old < len(old) and at_new < len(new) and old[at_old] == new[at_new]:
                at_old, at_new = at_old + 1, at_new + 1
            blocks.append(Match(*shared, at_old - shared[0]))
        return [*blocks, Match(len(old), len(new), 0)]

    def _next_shared(self, old_start: int, new_start: int) -> tuple[int, int] | None:
        old, new = self._old, self._new
        old_seen: dict[str, int] = {}
        new_seen: dict[str, int] = {}
        for distance in range(max(len(old) - old_start, len(new) - new_start)):
            fresh = []
            for lines, index, seen in (old, old_start + distance, old_seen), (new, new_start + distance, new_seen):
                if index < len(lines):
                    seen.setdefault(lines[index], index)
                    fresh.append(lines[index])
            if pairs := [(old_seen[line], new_seen[line]) for line in fresh if line in old_seen and line in new_seen]:
                return min(pairs, key=sum)
        return None
