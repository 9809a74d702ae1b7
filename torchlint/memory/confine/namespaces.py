"""A private copy of the file system, in which every change lands in memory and ends with the run."""

from __future__ import annotations

import contextlib
import fcntl
import os
import platform
import re
import shutil
import socket
import stat
import struct
from pathlib import Path

from .linux import call

NEW_MOUNTS, NEW_IPC, NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
READ_ONLY, NO_SUID, NO_DEVICES, NO_EXEC, REMOUNT, BIND, RECURSIVE, PRIVATE = 1, 2, 4, 8, 32, 4096, 16384, 1 << 18
DETACH = 2
SET_INTERFACE_FLAGS, INTERFACE_UP = 0x8914, 1
PIVOT_ROOT = {"x86_64": 155, "aarch64": 41, "riscv64": 41, "ppc64le": 203}
HARMLESS_DEVICES = ("null", "zero", "full", "random", "urandom")
KERNEL_FOLDERS = ("/proc", "/dev", "/sys")
LARGEST_COPIED_FILE = 1 << 20


def unshare(allow_network: bool) -> None:
    """Leave the machine's namespaces. The next child is the first process of the new ones."""
    wanted = NEW_MOUNTS | NEW_IPC | NEW_PIDS | (0 if allow_network else NEW_NETWORK)
    user, group = os.geteuid(), os.getegid()
    try:
        call("unshare", wanted)
    except PermissionError:
        call("unshare", wanted | NEW_USERS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    if not allow_network:
        with socket.socket() as handle:
            fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", INTERFACE_UP))


def enter_copy(scratch: str, likely_written: list[str]) -> None:
    if platform.machine() not in PIVOT_ROOT:
        raise OSError(f"not supported on {platform.machine()}")
    folder = os.getcwd()
    _mount("none", "/", None, RECURSIVE | PRIVATE)
    copy = _Copy(scratch)
    copy.mirror("/")
    copy.add_kernel_folders()
    for path in sorted({each for wanted in [folder, *likely_written] for each in _below_strangers(wanted)}):
        copy.reopen(path)
    if os.access(folder, os.W_OK) and not os.access(copy.root + folder, os.W_OK):
        raise OSError("no overlay can be mounted on the working folder")
    os.chdir(copy.root)
    call("syscall", PIVOT_ROOT[platform.machine()], ".", ".")
    call("umount2", ".", DETACH)
    os.chdir(folder)


class _Copy:
    def __init__(self, scratch: str) -> None:
        self.mount_points = _mount_points()
        self.scratch, self.root, self.layers = scratch, f"{scratch}/root", 0
        _mount("tmpfs", scratch, "tmpfs")
        os.mkdir(self.root)
        _mount("tmpfs", self.root, "tmpfs")

    def mirror(self, folder: str) -> None:
        """An overlay shows one file system only, so a folder with mounts below it is rebuilt entry by entry."""
        if not self._has_mounts_below(folder):
            try:
                self._overlay(folder)
            except OSError:
                self._bind_read_only(folder)
            return
        for entry in os.scandir(folder):
            if entry.path not in KERNEL_FOLDERS:
                with contextlib.suppress(PermissionError, FileNotFoundError, ConnectionError):
                    self._mirror_entry(entry)

    def reopen(self, folder: str) -> None:
        if not self._has_mounts_below(folder) and not folder.startswith(tuple(f"{k}/" for k in KERNEL_FOLDERS)):
            with contextlib.suppress(OSError):
                self._overlay(folder)

    def add_kernel_folders(self) -> None:
        for folder in (*KERNEL_FOLDERS, "/dev/shm"):
            os.mkdir(self.root + folder)
        _mount("proc", f"{self.root}/proc", "proc", READ_ONLY | NO_SUID | NO_DEVICES | NO_EXEC)
        for device in HARMLESS_DEVICES:
            Path(f"{self.root}/dev/{device}").touch()
            self._bind_read_only(f"/dev/{device}", flags=0)
        for name, target in (("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")):
            os.symlink(f"/proc/self/fd{target}", f"{self.root}/dev/{name}")
        with contextlib.suppress(OSError):
            self._overlay("/dev/shm")
        with contextlib.suppress(FileNotFoundError):  # libraries read the processor's layout here
            os.makedirs(f"{self.root}/sys/devices/system")
            if not self._has_mounts_below("/sys/devices/system"):
                self._bind_read_only("/sys/devices/system")

    def _mirror_entry(self, entry: os.DirEntry[str]) -> None:
        target = self.root + entry.path
        if entry.is_symlink():
            os.symlink(os.readlink(entry.path), target)
        elif entry.is_dir():
            os.mkdir(target)
            if os.access(entry.path, os.X_OK):
                self.mirror(entry.path)
        elif entry.is_file() and entry.stat().st_size <= LARGEST_COPIED_FILE:
            shutil.copy2(entry.path, target)
        elif entry.is_file():
            Path(target).touch()
            self._bind_read_only(entry.path)

    def _has_mounts_below(self, folder: str) -> bool:
        prefix = folder.rstrip("/") + "/"
        return any(point.startswith(prefix) for point in self.mount_points)

    def _overlay(self, folder: str) -> None:
        self.layers += 1
        upper, work = f"{self.scratch}/upper{self.layers}", f"{self.scratch}/work{self.layers}"
        os.mkdir(upper)
        os.mkdir(work)
        os.chmod(upper, stat.S_IMODE(os.stat(folder).st_mode) | stat.S_IRWXU)
        lower = os.open(folder, os.O_PATH)  # a descriptor spares us the quoting of commas and colons
        options = f"lowerdir=/proc/self/fd/{lower},upperdir={upper},workdir={work}"
        try:
            _mount("overlay", self.root + folder, "overlay", NO_SUID | NO_DEVICES, options + ",userxattr")
        except OSError:
            _mount("overlay", self.root + folder, "overlay", NO_SUID | NO_DEVICES, options)
        finally:
            os.close(lower)

    def _bind_read_only(self, path: str, flags: int = NO_DEVICES) -> None:
        target = self.root + path
        _mount(path, target, None, BIND)
        locked = os.statvfs(target).f_flag & (NO_DEVICES | NO_EXEC)
        try:
            _mount("none", target, None, REMOUNT | BIND | READ_ONLY | NO_SUID | flags | locked)
        except OSError:
            call("umount2", target, DETACH)
            raise


def _below_strangers(path: str) -> list[str]:
    """Where a writable path needs an overlay of its own: one cannot copy a folder whose owner it does not know."""
    if os.geteuid() == 0:
        return []
    real = Path(os.path.realpath(path))
    folders = [each for each in (real, *real.parents) if os.path.isdir(each)]
    owners = {each: (each.stat().st_uid, each.stat().st_gid) for each in folders}
    mine = (os.geteuid(), os.getegid())
    return [
        str(each)
        for each in folders
        if len(each.parts) > 2
        and os.access(each, os.W_OK)
        and (owners[each] != mine or (len(each.parts) > 3 and owners[each.parent] != mine))
    ]


def _mount_points() -> list[str]:
    fields = [line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines()]
    return [os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), field)) for field in fields]


def _mount(source: str, target: str, kind: str | None, flags: int = 0, options: str | None = None) -> None:
    call("mount", source, target, kind, flags, options)
