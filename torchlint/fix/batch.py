"""The fixes that can be applied together in one pass."""

from __future__ import annotations

from torchlint.findings import Edit, Fix, Site


class Batch:
    def __init__(self) -> None:
        self.edits: dict[str, list[Edit]] = {}

    def add(self, fix: Fix) -> bool:
        """Take the fix, unless it must wait for the next pass. An edit that is already here is shared."""
        new = [edit for edit in fix.edits if edit not in self.edits.get(edit.site.path, ())]
        if any(_collide(edit.site, taken.site) for edit in new for taken in self.edits.get(edit.site.path, ())):
            return False
        for edit in new:
            self.edits.setdefault(edit.site.path, []).append(edit)
        return True


def _collide(one: Site, other: Site) -> bool:
    if one.start == one.end or other.start == other.end:
        # Which of two texts at one offset comes first can matter, and only a fresh analysis knows.
        return one.start <= other.end and other.start <= one.end
    return one.start < other.end and other.start < one.end
