"""The files of a run: each is read once, and parsed at most once for each text that it has."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import sha256

from msgspec import Struct

from torchlint.engine.cache import Cache
from torchlint.engine.lowered import Crashed, Lowered, Rejected, is_module, lower, unpack
from torchlint.source.file import SourceFile
from torchlint.source.paths import is_shell
from torchlint.syntax import ir

Progress = Callable[[str, int, int], None]
"""Hears of a stage's name, its steps done and its steps in all."""

# Less text than this is parsed sooner than workers are started.
CHARACTERS_WORTH_WORKERS = 100_000
# File systems keep time this coarsely, so a file this young can change again and keep its stamp.
SECONDS_TO_SETTLE = 2


_Stamp = tuple[int, int, int, int] | None


class Fingerprint(Struct, array_like=True, gc=False):
    """What a file was when it was last looked at."""

    stamp: _Stamp
    """None if it tells nothing."""
    digest: bytes
    is_sound: bool
    """Whether it is known to have no syntax error."""


class Store:
    """The `Sources` that the analysis reads from."""

    def __init__(
        self,
        cache_folder: str | None = None,
        progress: Progress | None = None,
        parsed: Mapping[str, bytes] | None = None,
    ) -> None:
        """`parsed` has texts that were just lowered, with their packed results."""
        self._parsed = parsed or {}
        self.cache = Cache(cache_folder) if cache_folder else None
        self._progress = progress
        self._files: dict[str, SourceFile | OSError] = {}
        self._lowered: dict[str, Lowered] = {}
        self._overridden: set[str] = set()
        self._stamps: dict[str, _Stamp] = {}
        self._packed: dict[str, bytes] = {}
        self._fingerprints: dict[str, Fingerprint] = {}
        self.changes: list[str] = []

    def file(self, path: str) -> SourceFile:
        """Raises OSError if it cannot be read."""
        file = self._read(path)
        if isinstance(file, OSError):
            raise file
        return file

    def override(self, file: SourceFile) -> None:
        """Use this in the place of what is on disk."""
        self._put(file.path, file)
        self._overridden.add(file.path)
        self._stamps[file.path] = None

    def override_only(self, files: Iterable[SourceFile]) -> None:
        """Override these, and go back to the disk for all others."""
        before, self._overridden = self._overridden, set()
        for file in files:
            self.override(file)
        for path in before - self._overridden:
            self._load(path)

    def reread(self) -> bool:
        """Catch up with the disk, and say whether any file has changed."""
        suspects = [path for path in self._stamps.keys() - self._overridden if not _fits(path, self._stamps[path])]
        return sum(map(self._load, suspects)) > 0

    def assume(self, fingerprints: Mapping[str, Fingerprint]) -> None:
        """Take note of what the files once were. Those that differ now count as changes."""
        for path, old in fingerprints.items():
            if path not in self._files and _fits(path, old.stamp):
                self._stamps[path] = old.stamp
                self._fingerprints[path] = old
            elif self.fingerprint(path).digest == old.digest:
                self._fingerprints[path] = old
            else:
                self.changes.append(path)

    def fingerprint(self, path: str) -> Fingerprint:
        if path not in self._fingerprints:
            self._fingerprints[path] = Fingerprint(None, _digest(self._read(path)), False)
        return Fingerprint(self._stamps[path], self._fingerprints[path].digest, self.is_sound(path))

    def is_sound(self, path: str) -> bool:
        """Whether a file is known to be free of syntax errors, without unpacking it."""
        if lowered := self._lowered.get(path):
            return isinstance(lowered, ir.Module) and not lowered.errors
        return path in self._packed or (path in self._fingerprints and self._fingerprints[path].is_sound)

    def text(self, path: str) -> str | None:
        file = self._read(path)
        return None if isinstance(file, OSError) or file.flaw else file.text

    def module(self, path: str) -> ir.Module | None:
        lowered = self.lowered(path)
        return lowered if isinstance(lowered, ir.Module) else None

    def lowered(self, path: str) -> Lowered | None:
        """None if the file cannot be read."""
        if path not in self._lowered:
            self.preload([path])
            if path in self._packed:
                self._lowered[path] = unpack(self._packed[path])
        return self._lowered.get(path)

    def release(self, path: str) -> None:
        if path in self._packed:
            self._lowered.pop(path, None)

    def crashes(self) -> dict[str, str]:
        """The files so far on which the parser itself failed, each with the reason."""
        return {path: lowered.reason for path, lowered in self._lowered.items() if isinstance(lowered, Crashed)}

    def preload(self, paths: Iterable[str]) -> None:
        texts = {}
        for path in paths:
            if path in self._lowered or path in self._packed or isinstance(file := self._read(path), OSError):
                continue
            if is_shell(path):
                from torchlint.launch.tree import outline

                self._lowered[path] = outline(self.text(path) or "")
            elif file.flaw:
                self._lowered[path] = Rejected(*file.flaw)
            elif payload := self.cache and self.cache.get(file.parser_input):
                self._take(path, payload)
            else:
                texts[path] = file.parser_input
        for done, (path, payload) in enumerate(_lower_all(texts, self._parsed), 1):
            self._take(path, payload)
            if self.cache and not isinstance(self._lowered.get(path), Crashed) and path not in self._overridden:
                self.cache.put(texts[path], payload)
            if self._progress and len(texts) > 1:
                self._progress("Parsing", done, len(texts))

    def _take(self, path: str, payload: bytes) -> None:
        """A module is unpacked by the process that needs it, if any does."""
        if is_module(payload) and not self.file(path).cells:
            self._packed[path] = payload
        else:
            self._lowered[path] = unpack(payload)

    def _read(self, path: str) -> SourceFile | OSError:
        if path not in self._files:
            self._load(path)
        return self._files[path]

    def _load(self, path: str) -> bool:
        self._stamps[path] = _stamp(path)
        try:
            return self._put(path, SourceFile.read(path))
        except OSError as error:
            return self._put(path, error)

    def _put(self, path: str, file: SourceFile | OSError) -> bool:
        """Whether its content is new."""
        before, self._files[path] = self._files.get(path), file
        if before is not None:
            is_new = before is not file and _content(before) != _content(file)
        else:
            is_new = path in self._fingerprints and self._fingerprints[path].digest != _digest(file)
        if is_new:
            self.changes.append(path)
            for derived in (self._lowered, self._packed, self._fingerprints):
                derived.pop(path, None)
        return is_new


def _content(file: SourceFile | OSError) -> object:
    return file.errno if isinstance(file, OSError) else (file.parser_input, file.flaw)


def _digest(file: SourceFile | OSError) -> bytes:
    if isinstance(file, OSError) or file.flaw:
        return ascii(_content(file))[-200:].encode()
    return sha256(file.parser_input.encode()).digest()[:16]


def _fits(path: str, stamp: _Stamp) -> bool:
    return stamp is not None and _stamp(path) == stamp


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    if abs(time.time() - status.st_mtime) < SECONDS_TO_SETTLE:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _lower_all(texts: Mapping[str, str], parsed: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    yield from ((path, parsed[text]) for path, text in texts.items() if text in parsed)
    left = {path: text for path, text in texts.items() if text not in parsed}
    if sum(map(len, left.values())) < CHARACTERS_WORTH_WORKERS:
        yield from ((path, lower(text)) for path, text in left.items())
    else:
        from torchlint.engine.workers import lower_in_workers

        yield from lower_in_workers(left)
