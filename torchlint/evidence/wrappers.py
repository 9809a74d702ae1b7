"""What a `DataParallel` wrapper runs on, and what becomes of it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from torchlint.evidence.order import happens_whenever
from torchlint.evidence.reportable import is_reportable
from torchlint.flow.events import Backward, CudaUse, DeviceList, Forward, Wrap, WrapperUse
from torchlint.flow.record import Run
from torchlint.flow.topics.collectives import Replication
from torchlint.flow.values import CHANGEABLE


class IdleWrapper(NamedTuple):
    wrap: Wrap
    devices: DeviceList
    for_fix: DeviceList
    """The same, but changeable if it comes from a launch: another may give it several."""


def idle_wrappers(run: Run) -> Iterator[IdleWrapper]:
    """Those that have one GPU, in every way that the project runs them."""
    for wrap in run.events(Wrap):
        devices = _single_device(run, wrap)
        if devices and is_reportable(run, wrap) and all(_single_device(*other) for other in run.as_launched(wrap)):
            changeable = replace(devices, origin=devices.origin or CHANGEABLE)
            yield IdleWrapper(wrap, devices, changeable if run.launches else devices)


def _single_device(run: Run, wrap: Wrap) -> DeviceList | None:
    devices = wrap.device_ids or wrap.visible
    if devices is None or devices.count != 1 or wrap.has_count_check or _is_taken_off(run, wrap):
        return None
    if wrap.is_by_default or (devices is wrap.device_ids and devices.origin is None):
        return devices
    if any(guard.origin == devices.origin and guard.is_default is False for guard in wrap.guards):
        return None
    # An option leads here. If the GPU is used without it, it asks for several, and whoever sets it lists them.
    return None if any(use.is_by_default and not use.is_query for use in run.events(CudaUse)) else devices


def _is_taken_off(run: Run, wrap: Wrap) -> bool:
    """Whether the model takes the wrapper's place again, on every path, before any forward pass."""
    end = next((x.order for x in run.events(Forward) if x.order > wrap.order and x.root == wrap.root), None)
    return any(
        use.takes_off and wrap.site in use.wraps and happens_whenever(use, wrap)
        for use in run.events(WrapperUse)
        if use.order > wrap.order and (end is None or use.order < end)
    )


def training_wrappers(run: Run) -> Iterator[Wrap]:
    """Those that may train on several GPUs, in a program that does not also use DistributedDataParallel."""
    for wrap in run.events(Wrap) if not run.events(Replication) else ():
        devices = wrap.device_ids or wrap.visible
        is_single = devices is not None and devices.count < 2 and not wrap.has_count_check
        trains = any(x.order > wrap.order and x.root == wrap.root for x in run.events(Backward))
        if trains and not is_single and run.stands(wrap):
            yield wrap
