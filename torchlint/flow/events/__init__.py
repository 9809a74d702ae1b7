"""What the interpreter records. Events hold facts, never the values of the walked program."""

from torchlint.flow.events.autograd import Activity, Backward, BlindCall, DeadCall, Forward, Loose, Mark, Region, Step
from torchlint.flow.events.base import Event
from torchlint.flow.events.devices import (
    ClockRead,
    CudaUse,
    DeviceList,
    EnvWrite,
    Interval,
    ProcessLaunch,
    RankSetup,
    Work,
    WorkKind,
    Wrap,
    WrapperUse,
)
from torchlint.flow.events.seeds import Draw, Rng, Seed, SeedMeans

__all__ = [
    "Activity",
    "Backward",
    "BlindCall",
    "ClockRead",
    "CudaUse",
    "DeadCall",
    "DeviceList",
    "Draw",
    "EnvWrite",
    "Event",
    "Forward",
    "Interval",
    "Loose",
    "Mark",
    "ProcessLaunch",
    "RankSetup",
    "Region",
    "Rng",
    "Seed",
    "SeedMeans",
    "Step",
    "Work",
    "WorkKind",
    "Wrap",
    "WrapperUse",
]
