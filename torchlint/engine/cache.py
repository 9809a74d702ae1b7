"""Entries on disk: lowered modules, keyed by their text and the code that lowered them, and each project's analysis.

The cache is never needed: whatever goes wrong with it is a miss.
"""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from torchlint import __version__, syntax

SECONDS_BETWEEN_SWEEPS = 24 * 3600
KEPT_SECONDS = 30 * SECONDS_BETWEEN_SWEEPS
ENTRY_NAME = re.compile(r"[0-9a-f]{40}\.(ir|analysis|swept)(\.\d+)?")
CHECKSUM_BYTES = 4
MARKERS = {".gitignore": b"*\n", "CACHEDIR.TAG": b"Signature: 8a477f597d28d172789f06886806bc55\n"}


class Cache:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._is_prepared = False

    def get(self, text: str, kind: str = "ir") -> bytes | None:
        name = _entry_name(text, kind)
        try:
            with open(os.path.join(self._folder, name), "rb") as stream:
                checksum, payload = stream.read(CHECKSUM_BYTES), stream.read()
        except OSError:
            return None
        return payload if checksum == _checksum(name, payload) else None

    def put(self, text: str, payload: bytes, kind: str = "ir") -> None:
        name = _entry_name(text, kind)
        path = os.path.join(self._folder, name)
        draft = f"{path}.{os.getpid()}"
        with suppress(OSError):
            if not self._is_prepared:
                self._is_prepared = True
                self._prepare()
            with open(draft, "xb") as stream:
                stream.write(_checksum(name, payload) + payload)
            os.replace(draft, path)

    def _prepare(self) -> None:
        """Mark the folder and sweep it. That takes a look at every entry, so it is done once a day."""
        swept = Path(self._folder, _entry_name("", "swept"))
        if swept.exists() and 0 <= time.time() - swept.stat().st_mtime < SECONDS_BETWEEN_SWEEPS:
            return
        os.makedirs(self._folder, exist_ok=True)
        with os.scandir(self._folder) as scan:
            entries = list(scan)
        # `cache-dir` may name a folder that holds other things, and those must not vanish from git or backups.
        if all(entry.name in MARKERS or ENTRY_NAME.fullmatch(entry.name) for entry in entries):
            for name, content in MARKERS.items():
                with suppress(FileExistsError), open(os.path.join(self._folder, name), "xb") as stream:
                    stream.write(content)
        oldest = time.time() - KEPT_SECONDS
        for entry in entries:
            if ENTRY_NAME.fullmatch(entry.name) and entry.stat(follow_symlinks=False).st_mtime < oldest:
                os.unlink(entry.path)
        swept.unlink(missing_ok=True)
        swept.touch(exist_ok=False)


def _entry_name(text: str, kind: str) -> str:
    return f"{hashlib.sha256(_lowering_version() + text.encode()).hexdigest()[:40]}.{kind}"


def _checksum(name: str, payload: bytes) -> bytes:
    return zlib.crc32(payload, zlib.crc32(name.encode())).to_bytes(CHECKSUM_BYTES, "big")


def program_version(inputs: str) -> str:
    """Differs for other inputs, and after any change to torchlint's own code."""
    return hashlib.sha256(_code_version() + inputs.encode()).hexdigest()


@cache
def _code_version() -> bytes:
    tops = [top for package in ("torchlint", "torchlint_rules") for top in importlib.import_module(package).__path__]
    stamps = sorted(stamp for top in tops for stamp in _stamps(top))
    return _lowering_version() + ascii(stamps).encode()


def _stamps(folder: str) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(folder):
        if not entry.is_dir():
            yield entry.name, entry.stat().st_size, entry.stat().st_mtime_ns
        elif entry.name != "__pycache__":
            yield from _stamps(entry.path)


@cache
def _lowering_version() -> bytes:
    digest = hashlib.sha256(f"{__version__} {msgspec.__version__} {sys.version_info[:2]}".encode())
    for path in sorted(Path(syntax.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    # libcst's version is read from its file, because importing it takes longer than a cached run.
    libcst = importlib.util.find_spec("libcst")
    assert libcst and libcst.origin
    digest.update(Path(libcst.origin).with_name("_version.py").read_bytes())
    return digest.digest()
