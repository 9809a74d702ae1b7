"""Saving writes shapes only. Loading reads shapes only, and puts each tensor where torch would."""

from __future__ import annotations

import itertools
import json
import os
import struct
import threading
import zipfile
from typing import Any
from urllib.parse import urlparse

import torch

from .known import LARGE_ON_HOST, MOST_COPIED_FLOATS, MOST_INTEGERS
from .ledger import Memory
from .patching import Function, around, on_import
from .storage import block_of, contents_of, device_type, enter_in_ledger, hollow_storage, memory_of, unobserved, view_of
from .writes import readable_path

SAFETENSORS_TYPES = {
    "F64": torch.float64,
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "BOOL": torch.bool,
    "I64": torch.int64,
    "I32": torch.int32,
    "I16": torch.int16,
    "I8": torch.int8,
    "U8": torch.uint8,
}


class _Load(threading.local):
    map_location: Any = None
    storages: dict[int, Any] | None = None


class AbsentWeights(dict):  # type: ignore[type-arg]
    """Pretrained weights that were not downloaded. Any model accepts them."""


_LOAD = _Load()


def install() -> None:
    around(torch, "load")(_load)
    around(torch.serialization, "default_restore_location")(_restore_location)
    around(torch._utils, "_rebuild_tensor")(_rebuild)
    around(torch.Tensor, "__reduce_ex__")(_reduce)
    torch.UntypedStorage.cuda = lambda self, *args, **kwargs: _bind_for_gpu(self)  # type: ignore[method-assign]
    if hasattr(torch.serialization, "add_safe_globals"):
        torch.serialization.add_safe_globals([restore])

    @around(torch.hub, "load_state_dict_from_url")
    def from_url(original: Function, url: str, model_dir: Any = None, *args: Any, **kwargs: Any) -> Any:
        name = kwargs.get("file_name") or os.path.basename(urlparse(url).path)
        is_cached = os.path.exists(os.path.join(model_dir or os.path.join(torch.hub.get_dir(), "checkpoints"), name))
        return original(url, model_dir, *args, **kwargs) if is_cached else AbsentWeights()

    torch.utils.model_zoo.load_url = torch.hub.load_state_dict_from_url  # type: ignore[attr-defined]

    @around(torch.nn.Module, "load_state_dict")
    def load_state(original: Function, module: Any, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(state_dict, AbsentWeights):
            return torch.nn.modules.module._IncompatibleKeys([], [])
        return original(module, state_dict, *args, **kwargs)

    @on_import("safetensors.torch")
    def adapt_safetensors(module: Any) -> None:
        module.save_file, module.load_file = _save_safetensors, _load_safetensors


def _load(load: Function, f: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
    if isinstance(f, (str, os.PathLike)) and zipfile.is_zipfile(f):
        f, kwargs["mmap"] = readable_path(f), True
    _LOAD.map_location, _LOAD.storages = map_location, {}
    try:
        return load(f, map_location, *args, **kwargs)
    finally:
        _LOAD.map_location = _LOAD.storages = None


def _restore_location(restore_location: Function, storage: Any, location: str) -> Any:
    return _bind_for_gpu(storage) if device_type(location) == "cuda" else restore_location(storage, location)


def _bind_for_gpu(storage: Any) -> Any:
    """The oldest format fills a storage after it has been placed, so the move waits for the first tensor on it."""
    storage._is_bound_for_gpu = True
    return storage


def _gpu_storage(size: int, shape: Any, dtype: torch.dtype) -> Any:
    with unobserved(), torch._C._DisableTorchDispatch():
        storage: Any = torch.UntypedStorage(size, device="meta")
    enter_in_ledger(storage, shape, dtype, "load", "checkpoint")
    return storage


def _rebuild(rebuild: Function, typed: Any, offset: int, shape: Any, stride: Any) -> Any:
    storage, dtype = typed._untyped_storage, typed.dtype
    if not getattr(storage, "_is_bound_for_gpu", False):
        if dtype.is_floating_point and storage.nbytes() >= LARGE_ON_HOST:
            storage._torchlint = Memory()
        return rebuild(typed, offset, shape, stride)
    moved = {} if _LOAD.storages is None else _LOAD.storages
    if storage._cdata not in moved:
        moved[storage._cdata] = _gpu_storage(storage.nbytes(), shape, dtype)
        if storage.nbytes() // dtype.itemsize <= (MOST_COPIED_FLOATS if dtype.is_floating_point else MOST_INTEGERS):
            moved[storage._cdata]._torchlint.contents = storage
    return view_of(moved[storage._cdata], dtype, offset, shape, stride)


def _reduce(reduce: Function, tensor: torch.Tensor, protocol: int) -> Any:
    if not memory_of(tensor):
        return reduce(tensor, protocol)
    storage, contents = tensor.untyped_storage(), contents_of(tensor)
    layout = (tensor.dtype, tensor.storage_offset(), tuple(tensor.shape), tensor.stride())
    return restore, (storage._cdata, storage.nbytes(), str(tensor.device), layout, tensor.requires_grad, contents)


def restore(identity: int, size: int, location: str, layout: Any, requires_grad: bool, contents: Any) -> torch.Tensor:
    """Unpickle a tensor that this run saved."""
    storages = {} if _LOAD.storages is None else _LOAD.storages
    if -identity not in storages:
        stand_in = torch.UntypedStorage(0)
        placed = torch.serialization._get_restore_location(_LOAD.map_location)(stand_in, location)
        on_gpu = getattr(placed, "_is_bound_for_gpu", False)
        if contents is not None:
            return contents.to("cuda" if on_gpu else "cpu")  # type: ignore[no-any-return]
        storages[-identity] = _gpu_storage(size, layout[2], layout[0]) if on_gpu else hollow_storage(size)
    return view_of(storages[-identity], *layout).requires_grad_(requires_grad)


def _save_safetensors(tensors: dict[str, torch.Tensor], filename: Any, metadata: Any = None, **_: Any) -> None:
    names = {dtype: name for name, dtype in SAFETENSORS_TYPES.items()}
    ends = [0, *itertools.accumulate(tensor.nbytes for tensor in tensors.values())]
    header: dict[str, Any] = {"__metadata__": metadata or {}}
    for at, (name, tensor) in enumerate(tensors.items()):
        header[name] = {"dtype": names[tensor.dtype], "shape": list(tensor.shape), "data_offsets": ends[at : at + 2]}
    text = json.dumps(header).encode()
    with open(filename, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + ends[-1])  # a hole takes no room


def safetensors_header(filename: Any) -> dict[str, Any]:
    with open(filename, "rb") as file:
        header: dict[str, Any] = json.loads(file.read(struct.unpack("<Q", file.read(8))[0]))
    header.pop("__metadata__", None)
    return header


def _load_safetensors(filename: Any, device: Any = "cpu", **_: Any) -> dict[str, torch.Tensor]:
    tensors = {}
    for name, entry in safetensors_header(filename).items():
        start, end = entry["data_offsets"]
        dtype = SAFETENSORS_TYPES[entry["dtype"]]
        flat = view_of(hollow_storage(end - start), dtype, 0, [(end - start) // dtype.itemsize], [1])
        tensors[name] = flat.view(entry["shape"]).to(device)
        if block := block_of(tensors[name]):
            block.role, block.operator = "checkpoint", "load"
    return tensors
