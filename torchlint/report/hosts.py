"""What the formats for code hosts have in common."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator

from torchlint.engine.diagnostics import Diagnostic, Place
from torchlint.engine.identity import Identity
from torchlint.source.paths import ancestors, is_repository

FINGERPRINT_DIGITS = 32


def checkout_folder() -> str:
    return next(filter(is_repository, ancestors(os.getcwd())), os.getcwd())


def path_in_checkout(path: str, checkout: str) -> str:
    """Absolute if the file lies outside it."""
    return path.removeprefix(os.path.join(checkout, "")).replace(os.sep, "/")


def lines_on_disk(place: Place) -> tuple[int, int]:
    """A cell's rows are not those of the notebook's JSON, so a finding there goes at the top of the file."""
    return (1, 1) if place.cell else (place.start.row, place.end.row)


def cell_prefix(place: Place) -> str:
    return f"cell {place.cell}, line {place.start.row}: " if place.cell else ""


def fingerprints(diagnostics: Iterable[Diagnostic]) -> Iterator[str]:
    """Each differs from the others, and stays when lines move."""
    seen: Counter[Identity] = Counter()
    for diagnostic in diagnostics:
        seen[diagnostic.identity] += 1
        numbered = json.dumps([*diagnostic.identity, seen[diagnostic.identity]])
        yield hashlib.sha256(numbered.encode()).hexdigest()[:FINGERPRINT_DIGITS]
