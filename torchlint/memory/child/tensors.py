"""Tells Python code that the ledger's meta tensors are CUDA tensors, and turns requests for CUDA into them."""

from __future__ import annotations

import contextlib
import threading
from typing import Any

import torch
import torch.utils._device
from torch.overrides import TorchFunctionMode

from .dispatch import FakeGpu
from .patching import Function, around, returning
from .storage import (
    CPU,
    META,
    block_of,
    device_type,
    gpu_device,
    is_meta,
    memory_of,
    requesting,
    unobserved,
)

Tensor: Any = torch.Tensor
GET_ITEM = torch._C.TensorBase.__getitem__
FROM_DATA = (torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor)
ADDRESSES_PER_BLOCK = 1 << 40
_MAIN_THREAD = contextlib.ExitStack()


class DeviceArguments(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is GET_ITEM and is_meta(args[0]):
            return func(args[0], _host_indices(args[1]))
        if not kwargs:
            kwargs = {}
        elif kwargs.get("pin_memory"):
            kwargs = {**kwargs, "pin_memory": False}
        device = kwargs.get("device")
        if device is None:
            default = torch.utils._device.CURRENT_DEVICE
            if default is not None and func in torch.utils._device._device_constructors():
                device = default
            elif func is Tensor.new_tensor and block_of(args[0]):
                device = "cuda"
            elif func is torch.device and args and type(args[0]) is int:
                return func("cuda", args[0])
            else:
                return func(*args, **kwargs)
        kind = device_type(device)
        if kind not in ("cuda", "meta") or getattr(func, "__name__", "") in ("to", "_parse_to", "device"):
            return func(*args, **kwargs)
        with requesting(kind):
            if kind == "cuda" and func in FROM_DATA and not any(map(block_of, args[-1:])):
                wants_gradient = kwargs.get("requires_grad", False)
                on_host = func(
                    *args, **{**kwargs, "device": CPU, **({"requires_grad": False} if wants_gradient else {})}
                )
                return on_host.to("cuda").requires_grad_() if wants_gradient else on_host.to("cuda")
            return func(*args, **{**kwargs, "device": META})


def _host_indices(index: Any) -> Any:
    """torch would turn a list or an array into a meta tensor, and so lose the values of a mask."""
    if type(index) is tuple:
        return tuple(map(_host_indices, index))
    is_flat_list = type(index) is list and index and all(isinstance(each, int) for each in index)
    return torch.tensor(index, device=CPU) if is_flat_list or type(index).__name__ == "ndarray" else index


def install() -> None:
    _install_properties()
    _install_moves()
    _enter_modes(_MAIN_THREAD)

    @around(threading.Thread, "_bootstrap_inner")
    def start_thread(bootstrap: Function, thread: threading.Thread) -> None:
        with contextlib.ExitStack() as modes:
            _enter_modes(modes)
            bootstrap(thread)


def _enter_modes(modes: contextlib.ExitStack) -> None:
    # Meta tensors lack the autocast key. It has no effect until `torch.autocast` stops excluding it.
    torch._C._dispatch_tls_set_dispatch_key_included(torch._C.DispatchKey.AutocastCUDA, True)
    modes.enter_context(DeviceArguments())
    modes.enter_context(FakeGpu())  # type: ignore[no-untyped-call]


def _install_properties() -> None:
    real_device, real_data = Tensor.device.__get__, Tensor.data

    def device(tensor: torch.Tensor) -> Any:
        with unobserved():
            return gpu_device() if is_meta(tensor) and block_of(tensor) else real_device(tensor)

    def set_data(tensor: torch.Tensor, value: torch.Tensor) -> None:
        if not _crosses_devices(tensor, value):
            real_data.__set__(tensor, value)
            return
        with unobserved():  # torch refuses to change a tensor between the host and the meta device
            gradient, hooks = tensor.grad, tensor._backward_hooks
            torch._C._swap_tensor_impl(tensor, value.detach().requires_grad_(tensor.requires_grad))
            if hooks:
                tensor._backward_hooks = hooks
        if gradient is not None and gradient.shape == value.shape:
            gradient.data = gradient.data.to(value)
            tensor.grad = gradient

    Tensor.device = property(device)
    Tensor.data = property(real_data.__get__, set_data)
    Tensor.is_cuda = property(lambda tensor: block_of(tensor) is not None)
    Tensor.is_meta = property(lambda tensor: device(tensor).type == "meta")
    Tensor.get_device = lambda tensor: gpu_device().index if block_of(tensor) else -1
    Tensor.pin_memory = lambda tensor, *args, **kwargs: tensor
    Tensor.is_pinned, Tensor.record_stream = returning(False), returning(None)

    @around(torch, "_has_compatible_shallow_copy_type")
    def is_compatible(original: Function, tensor: torch.Tensor, other: torch.Tensor) -> Any:
        return _crosses_devices(tensor, other) or (tensor.is_meta == other.is_meta and original(tensor, other))

    around(Tensor, "share_memory_")(lambda share, tensor: tensor if memory_of(tensor) else share(tensor))

    # Libraries compare addresses to find tied weights, and those of meta tensors are all 0.
    @around(torch.UntypedStorage, "data_ptr")
    def storage_address(original: Function, storage: Any) -> Any:
        memory = getattr(storage, "_torchlint", None)
        return memory.block.born * ADDRESSES_PER_BLOCK if memory and memory.block else original(storage)

    @around(Tensor, "data_ptr")
    def address(original: Function, tensor: torch.Tensor) -> Any:
        if not block_of(tensor):
            return original(tensor)
        return tensor.untyped_storage().data_ptr() + tensor.storage_offset() * tensor.element_size()


def _crosses_devices(tensor: torch.Tensor, other: torch.Tensor) -> bool:
    return {tensor.device.type, other.device.type} == {"cpu", "cuda"}


def _install_moves() -> None:
    @around(Tensor, "to")
    def to(original: Function, tensor: torch.Tensor, /, *args: Any, **kwargs: Any) -> Any:
        if (args[0] if args else kwargs.get("device")) is META:  # a function mode has called us back
            return original(tensor, *args, **kwargs)
        if args and isinstance(args[0], torch.Tensor):
            args = (args[0].device, args[0].dtype, *args[1:])
        kind = device_type(args[0] if args else None) or device_type(kwargs.get("device"))
        if kind not in ("cuda", "meta"):
            return original(tensor, *args, **kwargs)
        if "device" in kwargs:
            kwargs["device"] = META
        else:
            args = (META, *args[1:])
        if tensor.device.type not in (kind, "cpu") and len(args) < 4:
            kwargs["copy"] = True
        with requesting(kind):
            return original(tensor, *args, **kwargs)

    def cuda(tensor: torch.Tensor, device: Any = None, non_blocking: bool = False, **options: Any) -> torch.Tensor:
        return tensor.to("cuda" if device is None else device, **options)

    Tensor.cuda = cuda
    torch.nn.parameter.UninitializedTensorMixin._allowed_methods.append(Tensor.to)  # type: ignore[attr-defined]

    @around(torch._C._nn, "_parse_to")
    def parse_to(original: Function, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], torch.Tensor):
            args = (args[0].device, args[0].dtype, *args[1:])
        elif args and type(args[0]) is int:
            args = (f"cuda:{args[0]}", *args[1:])
        elif type(kwargs.get("device")) is int:
            kwargs["device"] = f"cuda:{kwargs['device']}"
        return original(*args, **kwargs)

    @around(Tensor, "__deepcopy__")
    def deepcopy(original: Function, tensor: torch.Tensor, memo: dict[int, Any]) -> Any:
        if not memory_of(tensor) or not tensor.is_leaf:
            return original(tensor, memo)
        return memo.setdefault(id(tensor), tensor.detach().clone().requires_grad_(tensor.requires_grad))
