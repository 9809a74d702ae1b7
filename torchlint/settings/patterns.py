"""The patterns of paths in `exclude` and `per-file-ignores`."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from torchlint.rule import Rule
from torchlint.settings.selection import named_by
from torchlint.source.paths import ancestors, is_inside

Patterns = tuple[re.Pattern[str], ...]


class FileIgnore(NamedTuple):
    patterns: Patterns
    is_negated: bool
    base: str
    rules: frozenset[Rule]

    def applies_to(self, path: str) -> bool:
        folders = (folder for folder in ancestors(path) if is_inside(folder, self.base))
        return any(matches(self.patterns, each) for each in (path, *folders)) != self.is_negated


def file_ignores(table: Mapping[str, Sequence[str]], base: str, known: Sequence[Rule]) -> tuple[FileIgnore, ...]:
    return tuple(
        FileIgnore(
            compile_patterns([pattern.removeprefix("!")], base), pattern.startswith("!"), base, named_by(names, known)
        )
        for pattern, names in table.items()
    )


def matches(patterns: Patterns, path: str) -> bool:
    return any(pattern.match(text) for pattern in patterns for text in (path, os.path.basename(path)))


def compile_patterns(patterns: Sequence[str], base: str) -> Patterns:
    """As in ruff, a pattern is a path from `base`, and one without a slash is also a name at any depth."""
    globs = []
    for pattern in (pattern.strip().replace("\\", "/").rstrip("/") for pattern in patterns):
        # `**/` also stands for no folder at all.
        for spelling in {pattern, pattern.replace("**/", "")}:
            globs.append(os.path.normpath(os.path.join(glob.escape(base), spelling)))
        if "/" not in pattern:
            globs.append(pattern)
    return tuple(re.compile(fnmatch.translate(pattern)) for pattern in globs)
