"""How mistakes, the user's and ours, are put into words."""

from __future__ import annotations

import os
from collections.abc import Iterable


class UserError(Exception):
    """Wrong usage or settings. Its message is the one line that the user sees."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a message that suggests the nearest known word, or nothing if none is near."""
    from difflib import get_close_matches

    spellings = {candidate.lower(): candidate for candidate in known}
    longer = [spelling for spelling in spellings if word.lower() in spelling.split("-")]
    nearest = get_close_matches(word.lower(), spellings, n=1) or longer
    return f"; did you mean `{spellings[nearest[0]]}`?" if nearest else ""


def describe(error: BaseException) -> str:
    """An internal error in one line, with the place that raised it."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__, limit=-1)
    place = "".join(f" ({os.path.basename(frame.filename)}:{frame.lineno})" for frame in frames)
    return f"{type(error).__name__}: {error}{place}"
