"""`torch.cuda` as it would be with one card. The driver is never started."""

from __future__ import annotations

import contextlib
import os
import types
from collections import defaultdict
from typing import Any

import torch

from .ledger import LEDGER
from .outcome import FACTS
from .patching import Function, around, returning
from .storage import device_type, gpu_device, unobserved

DOES_NOTHING = (
    *("_lazy_init", "_lazy_call", "init", "synchronize", "empty_cache", "ipc_collect", "set_stream", "set_rng_state"),
    *("set_rng_state_all", "manual_seed", "manual_seed_all", "seed", "seed_all", "reset_accumulated_memory_stats"),
    "set_sync_debug_mode",
)


class Event:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    record = wait = synchronize = returning(None)
    query = returning(True)
    elapsed_time = returning(1.0)


class Stream(contextlib.nullcontext):  # type: ignore[type-arg]
    cuda_stream = priority = 0
    device = property(lambda self: gpu_device())

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(self)

    wait_event = wait_stream = synchronize = returning(None)
    query = returning(True)
    is_capturing = returning(False)
    record_event = returning(Event())


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, torch._C.Generator)


class Generator(torch._C.Generator, metaclass=_AnyGenerator):
    def __new__(cls, device: Any = "cpu") -> Any:
        if device_type(device) != "cuda":
            return torch._C.Generator(device)
        return super().__new__(cls)

    def __init__(self, device: Any = "cpu") -> None:
        pass

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return gpu_device()


def hide_real_gpus() -> None:
    """The runtime reads the visible devices once. Let it find none, then give the script its own setting back."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if hasattr(torch._C, "_cuda_getDeviceCount"):
        torch._C._cuda_getDeviceCount()
    if visible is None:
        del os.environ["CUDA_VISIBLE_DEVICES"]
    else:
        os.environ["CUDA_VISIBLE_DEVICES"] = visible


def install(card: dict[str, Any]) -> None:
    name, total, (major, minor) = card["name"], card["memory"], card["capability"]
    properties = types.SimpleNamespace(
        name=name, total_memory=total, major=major, minor=minor, multi_processor_count=108, warp_size=32, uuid="0"
    )
    functions: dict[str, Any] = {
        **dict.fromkeys(DOES_NOTHING, returning(None)),
        **dict.fromkeys(("device", "device_of", "device_index", "stream", "StreamContext"), Stream),
        **dict.fromkeys(("Stream", "current_stream", "default_stream"), Stream),
        **dict.fromkeys(("memory_allocated", "memory_reserved", "memory_cached"), lambda device=None: LEDGER.live),
        **dict.fromkeys(("max_memory_allocated", "max_memory_reserved", "max_memory_cached"), _peak),
        **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated", "reset_max_memory_cached"), _reset),
        **dict.fromkeys(("current_device", "current_device_index", "current_device_idx"), lambda: gpu_device().index),
        **dict.fromkeys(("set_device", "set_device_index", "set_device_idx"), _set_device),
        **dict.fromkeys(("mem_get_info", "get_memory_info"), lambda device=None: (max(total - LEDGER.live, 0), total)),
        "Event": Event,
        "is_available": _is_available,
        "device_count": lambda: int(_is_available()),
        "is_initialized": lambda: bool(LEDGER.blocks),
        "current_accelerator": lambda check_available=False: torch.device("cuda"),
        "is_bf16_supported": lambda including_emulation=True: including_emulation or major >= 8,
        "is_tf32_supported": returning(major >= 8),
        "is_current_stream_capturing": returning(False),
        "get_device_name": returning(name),
        "get_device_capability": returning((major, minor)),
        "get_device_properties": returning(properties),
        "get_rng_state": lambda device=None: torch.zeros(16, dtype=torch.uint8, device="cpu"),
        "initial_seed": torch.initial_seed,
        "memory_stats": _statistics,
        "memory_summary": returning(""),
        "get_arch_list": returning([f"sm_{major}{minor}"]),
        "utilization": returning(0),
        "set_per_process_memory_fraction": lambda fraction, device=None: FACTS.update(usable_fraction=float(fraction)),
    }
    for module in (torch.cuda, torch.cuda.memory, torch.cuda.random, getattr(torch, "accelerator", None)):
        for attribute, function in functions.items():
            if hasattr(module, attribute):
                setattr(module, attribute, _distinct(function))
    for attribute in ("range_push", "range_pop", "mark"):
        setattr(torch.cuda.nvtx, attribute, returning(None))
    torch.cuda.default_generators = (Generator("cuda"),)
    torch.version.cuda = torch.version.cuda or "12.4"
    torch.Generator = Generator  # type: ignore[misc]
    torch.backends.mps.is_available = torch.mps.is_available = returning(False)  # type: ignore[assignment]
    torch.backends.mps.is_available.__wrapped__ = returning(False)
    torch.backends.cudnn.is_available, torch.backends.cuda.is_built = returning(True), returning(True)
    torch.backends.cudnn._init = returning(True)
    torch.backends.cudnn.is_acceptable = returning(False)  # or RNNs would hand their weights to the real cuDNN

    @around(torch._C, "_get_accelerator")
    def get_accelerator(original: Function, *args: Any) -> torch.device:
        with unobserved():
            return torch.device("cuda")


def _distinct(function: Any) -> Any:
    """torch keeps tables by function, in which no two names may be the same object."""
    return type(function.__name__, (function,), {}) if isinstance(function, type) else lambda *a, **k: function(*a, **k)


def _is_available() -> bool:
    return bool(LEDGER.blocks) or os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() not in ("", "-1")


def _set_device(device: Any) -> None:
    if not (isinstance(device, int) and device < 0):
        device_type(device)


def _peak(device: Any = None) -> int:
    return LEDGER.peak


def _reset(device: Any = None) -> None:
    LEDGER.peak = LEDGER.live


def _statistics(device: Any = None) -> dict[str, int]:
    figures = {"current": LEDGER.live, "peak": LEDGER.peak}
    kinds = ("allocated", "active", "reserved")
    return defaultdict(int, {f"{kind}_bytes.all.{when}": size for kind in kinds for when, size in figures.items()})
