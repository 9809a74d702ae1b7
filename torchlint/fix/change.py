"""A file before and after fixing."""

from __future__ import annotations

from typing import NamedTuple

from torchlint.source.file import SourceFile


class Change(NamedTuple):
    before: SourceFile
    after: SourceFile
