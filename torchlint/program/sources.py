"""How the analysis gets at files. It never reads or parses one itself."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from torchlint.syntax import ir


class Sources(Protocol):
    """Paths are absolute. A file that cannot be read or parsed gives None."""

    changes: list[str]
    """Grows by a path each time that a file's content is found to have changed."""

    def text(self, path: str) -> str | None:
        """The decoded text, with line ends read as "\\n"."""

    def module(self, path: str) -> ir.Module | None:
        """The lowered form: the same object on every call, until the file changes or is released."""

    def preload(self, paths: Iterable[str]) -> None:
        """Say that these modules are about to be needed, so that they can be parsed in parallel."""

    def release(self, path: str) -> None:
        """Say that a module is unlikely to be needed again."""
