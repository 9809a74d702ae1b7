"""Tensors without contents: on the GPU they are meta tensors, and on the host untouched pages."""

from __future__ import annotations

import contextlib
import mmap
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from .ledger import LEDGER, Block, Memory
from .outcome import cannot_tell

META, CPU = torch.device("meta"), torch.device("cpu")
PLAIN_TYPES = {int, float, bool, str, type(None), torch.dtype, torch.device, torch.layout, torch.memory_format}
SMALLEST_MAPPING = 1 << 18
NO_RESERVATION = 0x4000 if sys.platform == "linux" else 0  # MAP_NORESERVE
is_meta = torch._C.TensorBase.is_meta.__get__  # type: ignore[attr-defined]
unobserved = torch._C.DisableTorchFunction


class _Request(threading.local):
    """The device that Python code asked for. Below Python, CUDA and the true meta device look alike."""

    device: str | None = None


REQUEST = _Request()


@contextlib.contextmanager
def requesting(device: str) -> Iterator[None]:
    before, REQUEST.device = REQUEST.device, device
    try:
        yield
    finally:
        REQUEST.device = before


def memory_of(tensor: torch.Tensor) -> Memory | None:
    try:
        with unobserved():
            return getattr(tensor.untyped_storage(), "_torchlint", None)
    except RuntimeError:  # sparse and wrapped tensors have no storage
        return None


def block_of(tensor: object) -> Block | None:
    memory = memory_of(tensor) if isinstance(tensor, torch.Tensor) else None
    return memory.block if memory else None


def gpu_device() -> torch.device:
    with unobserved():
        return torch.device("cuda", LEDGER.device_index or 0)


def device_type(device: Any) -> str | None:
    """What kind of device an argument names, if it names one. All GPU numbers must be the same."""
    if isinstance(device, bool) or not isinstance(device, (str, int, torch.device)):
        return None
    with unobserved():
        device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index is not None and device.index != LEDGER.device_index:
        if LEDGER.device_index is not None and LEDGER.live:
            cannot_tell("multi-process", "the script uses more than one GPU, and only one is simulated")
        LEDGER.device_index = device.index
    return str(device.type)


def put_on_gpu(tensor: torch.Tensor, operator: str, role: str = "") -> None:
    enter_in_ledger(tensor.untyped_storage(), tensor.shape, tensor.dtype, operator, role)


def enter_in_ledger(storage: Any, shape: Sequence[int], dtype: torch.dtype, operator: str, role: str) -> None:
    name = str(dtype).removeprefix("torch.")
    storage._torchlint = Memory(LEDGER.allocate(storage.nbytes(), tuple(shape), name, operator, role))


def forget_contents(tensor: torch.Tensor) -> None:
    """Mark the values of a tensor, on either device, as unknown."""
    storage: Any = tensor.untyped_storage()
    memory: Memory = getattr(storage, "_torchlint", None) or Memory()
    storage._torchlint, memory.contents, memory.truth = memory, None, None


def hollow_storage(size: int) -> Any:
    """Host memory that reads as zeros and takes no room."""
    with unobserved(), torch._C._DisableTorchDispatch():
        if size < SMALLEST_MAPPING:
            storage: Any = torch.zeros(size, dtype=torch.uint8, device=CPU).untyped_storage()
        else:
            pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | NO_RESERVATION)
            storage = torch.frombuffer(pages, dtype=torch.uint8).untyped_storage()
    storage._torchlint = Memory()
    return storage


def view_of(storage: Any, dtype: torch.dtype, offset: int, shape: Sequence[int], stride: Sequence[int]) -> torch.Tensor:
    with unobserved(), torch._C._DisableTorchDispatch():
        return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, shape, stride)


def contents_of(tensor: torch.Tensor) -> torch.Tensor | None:
    """A real tensor with this one's values, if they are known."""
    memory = memory_of(tensor)
    if memory is None:
        return None if is_meta(tensor) else tensor
    if memory.contents is None:
        return None
    return view_of(memory.contents, tensor.dtype, int(tensor.storage_offset()), tensor.shape, tensor.stride())


def tensors_in(*values: Any) -> list[torch.Tensor]:
    found = []
    for value in values:
        if type(value) in PLAIN_TYPES:
            continue
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple, dict)) and value:
            found += tensors_in(*(value.values() if isinstance(value, dict) else value))
    return found


def map_tensors(function: Any, value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if type(value) in (list, tuple):
        return type(value)([map_tensors(function, each) for each in value])
    if type(value) is dict:
        return {name: map_tensors(function, each) for name, each in value.items()}
    return value
