"""Environment variables and the import path."""

from __future__ import annotations

import os

from torchlint.findings import Site
from torchlint.flow import ranks, watch
from torchlint.flow.certainty import soften
from torchlint.flow.events import DeviceList, EnvWrite
from torchlint.flow.invocation import Invocation
from torchlint.flow.library.handlers import handles
from torchlint.flow.machine import CUDA_START, ENVIRON, Machine
from torchlint.flow.values import NONE, Const, Mapping, Plain, Value, constant, text_of
from torchlint.knowledge.distributed import RANK_VARIABLES
from torchlint.knowledge.shell import VISIBLE_DEVICES


class _Inherited(dict[str, Value]):
    """The variables that the process is known to start with."""


def inherit(m: Machine, variable: str, value: Value, site: Site) -> None:
    """Give a variable the value that the process starts with. `site` is where its launcher sets it.

    A constant with an origin decides no branch, and a `Plain` is a value that is set but not known.
    """
    m.ledger(_Inherited)[variable] = m.state[ENVIRON, variable] = value
    m.latest.timely_writes[variable] = {site: text_of(value)}


def is_inherited(m: Machine, variable: str) -> bool:
    return _current(m, variable) is m.ledger(_Inherited).get(variable)


def _current(m: Machine, variable: str) -> Value:
    """It is the same unknown each time, so that we can tell when a value is only put back."""
    slot = (ENVIRON, variable)
    if m.state.get(slot) is None:
        m.state[slot] = m.ledger(_Inherited).get(variable) or Plain()
    value: Value = m.state[slot]
    return value


def write(m: Machine, site: Site, key: Value, value: Value) -> None:
    variable = text_of(key)
    if variable is None:
        return
    before = _current(m, variable)
    start = m.state.get(CUDA_START)
    is_same = before is value or (text_of(before) is not None and text_of(before) == text_of(value))
    in_time = m.latest.timely_writes.setdefault(variable, {})
    fixed = value.value if isinstance(value, Const) and not value.origin else None
    repeats = is_same or (site in in_time and in_time[site] == fixed)
    watch.environment_write.tell(m, m.emit(EnvWrite(site, variable, start, repeats, _count_devices(value))), value)
    if start is None:
        in_time[site] = fixed
        m.write(m.state, (ENVIRON, variable), value)


def get(m: Machine, key: Value) -> Value:
    variable = text_of(key)
    if not variable:
        return Plain()
    watch.environment_read.tell(m, variable)
    value = _current(m, variable)
    if not (isinstance(value, Plain) or is_inherited(m, variable)):
        return Plain()
    return ranks.mark(m, value, is_number=False) if variable in RANK_VARIABLES else value


@handles("os.environ.get os.getenv")
def _get(m: Machine, call: Invocation) -> Value:
    return get(m, call.get(0, "key") or NONE)


@handles("os.environ.pop os.unsetenv")
def _remove(m: Machine, call: Invocation) -> Value:
    key = call.get(0) or NONE
    value = get(m, key)
    if m.state.get(CUDA_START) is None:
        m.write(m.state, (ENVIRON, text_of(key)), value if isinstance(value, Plain) else Plain())
    return value


def read(m: Machine, variable: str) -> Const | None:
    """What the launcher, or the program before CUDA started, set a variable to, at least by default."""
    return constant(_current(m, variable))


def visible_devices(m: Machine) -> DeviceList | None:
    value = read(m, VISIBLE_DEVICES)
    if value is None or (count := _count_devices(value)) is None:
        return None
    return DeviceList(count, [*m.latest.timely_writes[VISIBLE_DEVICES]][-1], value.origin)


def _count_devices(value: Value) -> int | None:
    text = text_of(value)
    return None if text is None else sum(bool(item.strip()) and item.strip() != "-1" for item in text.split(","))


@handles("os.putenv os.environ.__setitem__")
def _put(m: Machine, call: Invocation) -> Value:
    write(m, call.site, call.get(0) or NONE, call.get(1) or NONE)
    return NONE


@handles("os.environ.setdefault")
def _set_default(m: Machine, call: Invocation) -> Value:
    key = call.get(0) or NONE
    variable = text_of(key) or ""
    if read(m, variable) is None and variable not in m.ledger(_Inherited):
        write(m, call.site, key, soften(call.get(1) or NONE))
    return Plain()


@handles("os.environ.update")
def _update(m: Machine, call: Invocation) -> Value:
    given = call.get(0)
    for key, value in {**(given.entries if isinstance(given, Mapping) else {}), **call.keywords}.items():
        write(m, call.site, Const(key), value)
    return NONE


@handles("sys.path.{append,insert} site.addsitedir")
def _extend_search_path(m: Machine, call: Invocation) -> Value:
    if call.args and (folder := text_of(call.args[-1])) is not None:
        # A relative path counts from where the script is started: its own folder, or the project's.
        for start in (os.path.dirname(m.run.path), m.project.root):
            found = os.path.normpath(os.path.join(start, folder))
            if found not in m.loaded.search_path:
                m.loaded.search_path.insert(0 if len(call.args) == 2 else len(m.loaded.search_path), found)
    return NONE
