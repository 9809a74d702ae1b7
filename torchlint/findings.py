"""What a rule reports: places, evidence and fixes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple


class Severity(str, Enum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


class Site(NamedTuple):
    """A span of a file, in character offsets of its text with line ends read as "\\n"."""

    path: str
    start: int
    end: int

    def note(self, message: str) -> Note:
        return Note(self, message)


class Note(NamedTuple):
    site: Site
    message: str


class Edit(NamedTuple):
    """Puts `content`, whose line ends are "\\n", in the place of `site`."""

    site: Site
    content: str


@dataclass(frozen=True)
class Fix:
    """Edits that are applied all together or not at all."""

    message: str
    edits: Sequence[Edit]
    risk: str | None = None
    """What else could change, in one line. A fix without a risk is safe."""


@dataclass(frozen=True)
class Finding:
    site: Site
    message: str
    """What is wrong and what it costs."""
    help: str = ""
    """What to do about it."""
    related: Sequence[Note] = ()
    fix: Fix | None = None
    explains: Sequence[tuple[str, Site]] = ()
    """Other rules' findings that only follow from this one, by code and span. They are left out."""


def sites_of(finding: Finding) -> Iterator[Site]:
    yield finding.site
    yield from (note.site for note in finding.related)
    yield from (edit.site for edit in (finding.fix.edits if finding.fix else ()))
    yield from (span for _, span in finding.explains)
