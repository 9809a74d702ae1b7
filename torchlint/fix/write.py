"""Writes fixed files: whole, and only over the bytes that were checked."""

from __future__ import annotations

import os
import stat
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from torchlint.fix.change import Change
from torchlint.source.paths import shown


class WriteError(Exception):
    pass


def why_unwritable(path: str) -> str | None:
    real = os.path.realpath(path)
    # The mode is asked too, because root may write anything.
    if not os.access(real, os.W_OK) or not os.stat(real).st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH):
        return f"{shown(path)} is read-only"
    if not os.access(os.path.dirname(real), os.W_OK):
        return f"the folder of {shown(path)} is read-only"
    return None


def write_changes(changes: Sequence[Change]) -> None:
    """A fix can span files, so none is replaced until all are drafted and known to be unchanged."""
    real_paths = {before.path: os.path.realpath(before.path) for before, _ in changes}
    drafts: dict[str, str] = {}
    path = ""
    try:
        for _, after in changes:
            path = after.path
            handle, drafts[path] = tempfile.mkstemp(prefix=".torchlint-", dir=os.path.dirname(real_paths[path]))
            _write_draft(handle, drafts[path], after.data, like=os.stat(path))
        for before, _ in changes:
            path = before.path
            if Path(path).read_bytes() != before.data:
                raise WriteError(f"{shown(path)} changed while it was being checked, so no fix was written; run again")
        for path, draft in drafts.items():
            os.replace(draft, real_paths[path])
    except OSError as error:
        raise WriteError(f"cannot write {shown(path)}: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            Path(draft).unlink(missing_ok=True)


def _write_draft(handle: int, draft: str, data: bytes, *, like: os.stat_result) -> None:
    with open(handle, "wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(handle)
    if sys.platform != "win32":
        with suppress(PermissionError):  # only root may give a file away
            os.chown(draft, like.st_uid, like.st_gid)
    os.chmod(draft, stat.S_IMODE(like.st_mode))
