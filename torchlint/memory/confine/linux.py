"""System calls that the standard library lacks."""

from __future__ import annotations

import ctypes
import os
import struct

SET_PARENT_DEATH_SIGNAL, SET_SECCOMP, SET_SUBREAPER, SET_NO_NEW_PRIVILEGES = 1, 22, 36, 38
FILE_CAPABILITIES = (0, 1, 3)  # CHOWN, DAC_OVERRIDE and FOWNER: what root needs to use other people's files
CAPABILITIES_VERSION = 0x20080522
LIBC = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: object) -> int:
    words = [
        os.fsencode(each) if isinstance(each, str) else ctypes.c_long(each) if isinstance(each, int) else each
        for each in arguments
    ]
    result: int = getattr(LIBC, name)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def control(option: int, first: object, second: object = 0) -> None:
    call("prctl", option, first, second, 0, 0)


def drop_privileges() -> None:
    """Give up, for good, the power to mount, to make devices and to reach into other processes."""
    control(SET_NO_NEW_PRIVILEGES, 1)
    header, sets = struct.pack("Ii", CAPABILITIES_VERSION, 0), ctypes.create_string_buffer(24)
    call("capget", header, sets)
    kept = struct.unpack_from("II", sets)[1] & sum(1 << each for each in FILE_CAPABILITIES)
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))
