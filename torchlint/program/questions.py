"""What a project can be asked whose answer an edit can change."""

from __future__ import annotations

from typing import NamedTuple

Question = tuple[str, ...]
"""Its kind, then what it is about."""

FILE, TEXT_SEARCH, CODE_SEARCH = "file", "text", "code"
"""A search is for a pattern, and names a literal that every match holds. Code leaves out comments and docstrings."""
EFFECTS = "effects"
"""What importing a file does. Most edits leave that as it was."""
NAME = "name"
"""Where there are modules or packages of a name."""
LISTING: Question = ("listing",)
IMPORTS: Question = ("imports",)
SCRIPTS: Question = ("scripts",)


class Answers(NamedTuple):
    """What took a look at every file to find out, or is needed to tell whether an edit has changed an answer."""

    import_digests: dict[str, bytes]
    importers: dict[str, set[str]]
    searches: dict[Question, set[str]]
    effect_digests: dict[str, bytes]
