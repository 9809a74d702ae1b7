"""How the analysis gets at files. It never reads or parses one itself."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from torchlint.program.questions import FILE, Question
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


class WatchedSources:
    """Notes each file that is read."""

    def __init__(self, sources: Sources) -> None:
        self.asked: set[Question] = set()
        self._sources = sources
        self._changes_seen = len(sources.changes)
        self._texts: dict[str, str | None] = {}

    def text(self, path: str) -> str | None:
        self.asked.add((FILE, path))
        if path not in self._texts:
            self._texts[path] = self._sources.text(path)
        return self._texts[path]

    def module(self, path: str) -> ir.Module | None:
        self.asked.add((FILE, path))
        return self._sources.module(path)

    def preload(self, paths: Iterable[str]) -> None:
        self._sources.preload(paths)

    def release(self, path: str) -> None:
        self._sources.release(path)

    def has_changed(self) -> bool:
        return len(self._sources.changes) > self._changes_seen

    def take_edited(self) -> set[str]:
        edited = set(self._sources.changes[self._changes_seen :])
        self._changes_seen = len(self._sources.changes)
        for path in edited:
            self._texts.pop(path, None)
        return edited
