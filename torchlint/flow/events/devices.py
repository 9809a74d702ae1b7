"""Work on a GPU and the clocks that time it, the start of CUDA, and programs that use several GPUs."""

from __future__ import annotations

from enum import Enum

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow.events.base import Event
from torchlint.flow.values import Device, Origin


class WorkKind(Enum):
    FORWARD = "forward pass"
    BACKWARD = "backward pass"
    KERNEL = "operation"
    LIGHT = "arithmetic"


class Work(Event):
    """Kernels are queued on a GPU."""

    kind: WorkKind
    device: Device
    last_paced_loop: int
    """When the latest finished loop began that both queued work and waited."""


class ClockRead(Event):
    queue: tuple[Work, ...]
    """The work that may still be running."""
    last_wait: int
    """The order of the latest wait for the GPU, on any path."""
    last_sure_wait: int
    """The same, on every path."""
    current_device: Device | None = None
    last_finished_work: int = 0
    """The order of the latest work that was waited for, on any path."""
    is_captured: bool = False
    """Whether it is in scripted or compiled code, or in a graph capture."""
    is_shown: bool = False
    may_follow_work: bool = True
    """Whether anything at all, however small, may have been queued since the last wait."""


class Interval(Event):
    """One clock reading is subtracted from another."""

    opening: ClockRead
    closing: ClockRead
    is_deadline: bool = False
    """Whether the result is compared with a limit."""


class CudaUse(Event):
    """A call that starts the CUDA driver, or would if it had not started."""

    is_query: bool
    device: Device | None = None


class EnvWrite(Event):
    variable: str
    cuda_start: CudaUse | None
    repeats: bool
    """Whether the variable was given this value, or written here, before the driver started."""
    device_count: int | None = None
    """How many GPUs the value lists, at least by default."""


class ProcessLaunch(Event):
    """Another process is started."""


class RankSetup(Event):
    """The program runs as several processes."""


class DeviceList(Struct, frozen=True):
    """A list of GPUs whose length is known, at least by default."""

    count: int
    site: Site
    origin: Origin | None
    first: int | None = None


class Wrap(Event):
    """A module is wrapped in `nn.DataParallel`."""

    device_ids: DeviceList | None
    visible: DeviceList | None
    is_subclass: bool = False
    hides_attribute: bool = False
    """Whether the model has a `.module` of its own."""

    @property
    def has_count_check(self) -> bool:
        return any(guard.implies_several for guard in self.guards)


class WrapperUse(Event):
    """`.module` is read from a wrapped model, or a checkpoint is loaded into one."""

    wraps: tuple[Site, ...]
    takes_off: bool = False
    """Whether the model takes the wrapper's place: `model = model.module`."""
    is_through_parent: bool = False
    """Whether the checkpoint is loaded into a module that holds the wrapper."""
