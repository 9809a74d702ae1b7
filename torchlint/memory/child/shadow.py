"""Leads Python's file functions to a shadow folder, where there is no overlay to do that for all code."""

from __future__ import annotations

import builtins
import contextlib
import errno
import inspect
import io
import os
import pathlib
import shutil
import stat
import tempfile
from typing import Any

from .patching import Function, around, on_import

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
real: Any = type("Real", (), {name: staticmethod(value) for name, value in vars(os).items() if callable(value)})


def move_by_copying(source: Any, target: Any) -> None:
    if os.path.isdir(source) and not os.path.islink(source):
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
        shutil.rmtree(source)
    else:
        shutil.copyfile(source, target, follow_symlinks=False)
        os.unlink(source)


class _Entries(list):  # type: ignore[type-arg]
    """What `os.scandir` returns."""

    def __next__(self) -> Any:
        if not self:
            raise StopIteration
        return self.pop()

    def __enter__(self) -> _Entries:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    close = __exit__


class _ShadowEntry(os.PathLike):  # type: ignore[type-arg]
    def __init__(self, entry: Any, path: str) -> None:
        self.entry, self.path = entry, path

    def __fspath__(self) -> str:
        return self.path

    def __getattr__(self, name: str) -> Any:
        return getattr(self.entry, name)


class Shadow:
    def __init__(self, scratch: str) -> None:
        self.scratch, self.root = scratch, os.path.join(scratch, "shadow")
        self.deleted: set[str] = set()

    def install(self) -> None:
        os.environ["TMPDIR"] = tempfile.tempdir = os.path.join(self.scratch, "tmp")
        os.makedirs(os.environ["TMPDIR"])
        around(io, "open")(self._open)
        builtins.open = io.open
        around(os, "open")(self._open_descriptor)
        for name in ("stat", "lstat", "access", "readlink", "chdir"):
            around(os, name)(lambda call, path, *args, **kw: call(self.for_reading(path, kw), *args, **kw))
        for name in ("chmod", "chown", "utime", "truncate"):
            around(os, name)(self._change)
        for name in ("remove", "unlink", "rmdir"):
            around(os, name)(self._delete)
        for name in ("rename", "replace"):
            around(os, name)(self._rename)
        for name in ("symlink", "link"):
            around(os, name)(lambda call, src, dst, *args, **kw: call(src, self.for_writing(dst, False), *args, **kw))
        around(os, "getcwd")(lambda call: call().removeprefix(self.root))
        around(os, "mkdir")(self._make_folder)
        around(os, "scandir")(self._scan)
        around(os, "listdir")(lambda call, path=".": [entry.name for entry in os.scandir(path)])
        # Before Python 3.11, pathlib keeps the functions that it found when it was imported.
        if accessor := getattr(pathlib, "_normal_accessor", None):
            for name, kept in vars(type(accessor)).items():
                if inspect.isbuiltin(kept):
                    setattr(accessor, name, getattr(io if kept.__module__ == "io" else os, kept.__name__))
        shutil._use_fd_functions = False  # type: ignore[attr-defined]
        if hasattr(shutil, "_rmtree_impl"):
            shutil._rmtree_impl = shutil._rmtree_unsafe  # type: ignore[attr-defined]

        @on_import("torch")
        def save_through_python(torch: Any) -> None:
            around(torch, "save")(lambda save, obj, f, *args, **kw: save(obj, self.for_writing(f, False), *args, **kw))

    def _absolute(self, path: Any, options: Any = None) -> str | None:
        """None for what needs no shadow: descriptors, devices and the scratch folder."""
        if not isinstance(path, (str, bytes, os.PathLike)) or (options and options.get("dir_fd") is not None):
            return None
        absolute = os.path.abspath(os.fsdecode(path))
        is_special = absolute.startswith((self.scratch, "/dev/", "/proc/")) and not absolute.startswith("/dev/shm/")
        return None if is_special or not os.fspath(path) else absolute

    def _is_deleted(self, absolute: str) -> bool:
        return any(absolute == each or absolute.startswith(each + os.sep) for each in self.deleted)

    def for_reading(self, path: Any, options: Any = None) -> Any:
        absolute = self._absolute(path, options)
        if absolute is None:
            return path
        is_real = _exists(absolute) and not self._is_deleted(absolute)
        if is_real and (not _exists(self.root + absolute) or stat.S_ISDIR(real.lstat(absolute).st_mode)):
            return absolute
        return self.root + absolute if _exists(absolute) or _exists(self.root + absolute) else path

    def for_writing(self, path: Any, keeps_contents: bool, options: Any = None) -> Any:
        absolute = self._absolute(path, options)
        if absolute is None:
            return path
        if not os.path.isdir(os.path.dirname(absolute)):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        copy = self.root + absolute
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        is_link = _exists(copy) and stat.S_ISLNK(real.lstat(copy).st_mode)
        if is_link:  # writing through it would reach the real file
            real.unlink(copy)
        elif keeps_contents and not _exists(copy) and os.path.isfile(absolute):
            shutil.copyfile(absolute, copy)
        return copy

    def _open(self, call: Function, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("opener"):
            return call(file, mode, *args, **kwargs)
        is_writing = any(letter in mode for letter in "wax+")
        return call(
            self.for_writing(file, "w" not in mode) if is_writing else self.for_reading(file), mode, *args, **kwargs
        )

    def _open_descriptor(self, call: Function, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        if flags & WRITING:
            return call(self.for_writing(path, not flags & os.O_TRUNC, kwargs), flags, *args, **kwargs)
        return call(self.for_reading(path, kwargs), flags, *args, **kwargs)

    def _change(self, call: Function, path: Any, *args: Any, **kwargs: Any) -> None:
        if self._absolute(path, kwargs) is None:
            call(path, *args, **kwargs)
        elif call is real.truncate:
            call(self.for_writing(path, True), *args, **kwargs)
        else:
            os.stat(path)

    def _make_folder(self, call: Function, path: Any, *args: Any, **kwargs: Any) -> None:
        if self._absolute(path, kwargs) and os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
        call(self.for_writing(path, False, kwargs), *args, **kwargs)

    def _delete(self, call: Function, path: Any, **kwargs: Any) -> None:
        absolute = self._absolute(path, kwargs)
        if absolute is None:
            call(path, **kwargs)
            return
        os.lstat(path)
        with contextlib.suppress(FileNotFoundError):
            call(self.root + absolute)
        if _exists(absolute):
            self.deleted.add(absolute)

    def _rename(self, call: Function, src: Any, dst: Any, **kwargs: Any) -> None:
        if self._absolute(src) is None and self._absolute(dst) is None:
            call(src, dst, **kwargs)
        else:
            move_by_copying(src, dst)

    def _scan(self, call: Function, path: Any = ".") -> Any:
        absolute = self._absolute(path)
        if absolute is None or not (_exists(self.root + absolute) or self.deleted):
            return call(self.for_reading(path) if os.getcwd() != real.getcwd() else path)
        entries = {entry.name: entry for entry in call(self.for_reading(path))}
        entries = {name: entry for name, entry in entries.items() if os.path.lexists(os.path.join(absolute, name))}
        with contextlib.suppress(FileNotFoundError):
            entries.update({entry.name: entry for entry in call(self.root + absolute)})
        return _Entries(_ShadowEntry(entry, os.path.join(os.fsdecode(path), name)) for name, entry in entries.items())


def _exists(path: str) -> bool:
    return bool(real.access(path, os.F_OK, follow_symlinks=False))
