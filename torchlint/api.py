"""All that a rule may import."""

from torchlint.evidence.graphs import WastedGraph, wasted_graphs
from torchlint.evidence.randomness import UnseededScript, unseeded_scripts
from torchlint.evidence.timing import Mismeasurement, mismeasurements
from torchlint.findings import Edit, Finding, Fix, Note, Severity, Site
from torchlint.flow.events import (
    Backward,
    ClockRead,
    CudaUse,
    DeviceList,
    Draw,
    EnvWrite,
    Event,
    Forward,
    Interval,
    ProcessLaunch,
    Rng,
    Seed,
    Step,
    Work,
    Wrap,
)
from torchlint.flow.record import Run
from torchlint.knowledge.pytorch import DRIVER_VARIABLES
from torchlint.rule import rule

__all__ = [
    "DRIVER_VARIABLES",
    "Backward",
    "ClockRead",
    "CudaUse",
    "DeviceList",
    "Draw",
    "Edit",
    "EnvWrite",
    "Event",
    "Finding",
    "Fix",
    "Forward",
    "Interval",
    "Mismeasurement",
    "Note",
    "ProcessLaunch",
    "Rng",
    "Run",
    "Seed",
    "Severity",
    "Site",
    "Step",
    "UnseededScript",
    "WastedGraph",
    "Work",
    "Wrap",
    "mismeasurements",
    "rule",
    "unseeded_scripts",
    "wasted_graphs",
]
