"""Confinement where namespaces are forbidden: Landlock refuses writes, and seccomp covers what Landlock does not."""

from __future__ import annotations

import ctypes
import errno
import os
import platform
import socket
import struct

from .linux import SET_SECCOMP, call, control

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
FIRST_VERSION_WITH_TRUNCATE, FIRST_VERSION_WITH_SCOPES = 3, 6
WRITE_FILE, TRUNCATE = 1 << 1, 1 << 14
CHANGES = WRITE_FILE | sum(1 << bit for bit in range(4, 15))  # from removing a folder to truncating
SIGNALS_AND_ABSTRACT_SOCKETS = 3

# For each processor: its audit number, `socket`, and the calls that change modes, owners, times and attributes.
SYSTEM_CALLS = {
    "x86_64": (0xC000003E, 41, (90, 91, 92, 93, 94, 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280)),
    "aarch64": (0xC00000B7, 198, (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88)),
}
NEWER_ATTRIBUTE_CALLS = (452, 463, 466, 469)
IO_URING_SETUP = 425
LOAD, IF_EQUAL, RETURN = 0x20, 0x15, 0x06
CALL_AT, PROCESSOR_AT, FIRST_ARGUMENT_AT = 0, 4, 16  # in what the filter is given
ALLOW, FAIL_WITH = 0x7FFF0000, 0x50000


def restrict(scratch: str, allow_network: bool) -> None:
    if platform.machine() not in SYSTEM_CALLS:
        raise OSError(f"not supported on {platform.machine()}")
    version = call("syscall", CREATE_RULESET, None, 0, 1)
    if version < FIRST_VERSION_WITH_TRUNCATE:
        raise OSError("before Linux 6.2 it does not stop truncation")
    scopes = SIGNALS_AND_ABSTRACT_SOCKETS if version >= FIRST_VERSION_WITH_SCOPES else 0
    rules = call("syscall", CREATE_RULESET, struct.pack("QQQ", CHANGES, 0, scopes), 24, 0)
    for path, access in ((scratch, CHANGES), (os.devnull, WRITE_FILE | TRUNCATE)):
        handle = os.open(path, os.O_PATH)
        call("syscall", ADD_RULE, rules, 1, struct.pack("=Qi", access, handle), 0)
        os.close(handle)
    call("syscall", RESTRICT_SELF, rules, 0)
    os.close(rules)
    _filter_calls(allow_network)


def _filter_calls(allow_network: bool) -> None:
    processor, socket_call, attribute_calls = SYSTEM_CALLS[platform.machine()]
    refuse = (RETURN, 0, 0, FAIL_WITH | errno.EPERM)
    program = [(LOAD, 0, 0, PROCESSOR_AT), (IF_EQUAL, 1, 0, processor), refuse, (LOAD, 0, 0, CALL_AT)]
    for number in (*attribute_calls, *NEWER_ATTRIBUTE_CALLS):
        program += [(IF_EQUAL, 0, 1, number), (RETURN, 0, 0, FAIL_WITH | 0)]  # does nothing, and reports success
    program += [(IF_EQUAL, 0, 1, IO_URING_SETUP), refuse]
    if allow_network:  # a local daemon would still write on the script's behalf
        program += [
            (IF_EQUAL, 0, 3, socket_call),
            (LOAD, 0, 0, FIRST_ARGUMENT_AT),
            (IF_EQUAL, 0, 1, socket.AF_UNIX),
            refuse,
        ]
    else:
        program += [(IF_EQUAL, 0, 1, socket_call), refuse]
    program.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    control(SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)))
