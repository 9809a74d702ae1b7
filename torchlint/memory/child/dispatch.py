"""Runs every operator: for real on host data, and for its shapes alone on the GPU."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import known, placeholders
from .ledger import LEDGER
from .operators import (
    COPIES_STRIDED_INPUT,
    MIXES_DEVICES,
    Arguments,
    Keywords,
    Layout,
    Operator,
    describe,
    result_layouts,
)
from .outcome import cannot_tell, is_forked
from .progress import PROGRESS
from .storage import (
    META,
    REQUEST,
    block_of,
    forget_contents,
    hollow_storage,
    is_meta,
    memory_of,
    put_on_gpu,
    tensors_in,
    unobserved,
    view_of,
)

OPERATIONS_BETWEEN_CHECKS = 512


class FakeGpu(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled, so no wrapper is needed around each call

    def __torch_dispatch__(self, func: Any, types: Any, args: Arguments = (), kwargs: Keywords | None = None) -> Any:
        if not hasattr(func, "_schema"):
            cannot_tell("no-fake-form", f"the operator {func} has no fake form")
        if types and any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented
        with unobserved():
            return _run(describe(func), args, kwargs or {})


def _run(operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
    if operator.is_view:
        result = operator.function(*args, **kwargs)
        if operator.name == "lift_fresh" and is_meta(result) and REQUEST.device != "meta" and not memory_of(result):
            put_on_gpu(result, "tensor")
        return result
    if kwargs.get("pin_memory"):
        kwargs["pin_memory"] = False
    tensors = tensors_in(*args, *kwargs.values())
    memories = [memory_of(tensor) for tensor in tensors]
    reads_gpu = any(memory and memory.block for memory in memories)
    destination = _destination(operator, tensors, reads_gpu, kwargs.get("device"))
    if destination == "meta":
        return operator.function(*args, **kwargs)
    if destination == "cpu" and not any(memories) and not known.is_too_costly(operator, args, kwargs, tensors):
        return operator.function(*args, **kwargs)
    if operator.reads_values:
        return known.read(operator, args, kwargs, tensors)
    if destination == "cuda":
        _check(operator, tensors, kwargs)
    result = _pretend(operator, args, kwargs, tensors, on_gpu=destination == "cuda")
    if operator.name == "add" and LEDGER.phase == "backward":
        # Unobserved, autograd sums gradients in place when nothing else holds the first.
        LEDGER.overwritten = (block_of(args[0]), LEDGER.clock)
    return result


def _destination(operator: Operator, tensors: list[torch.Tensor], reads_gpu: bool, device: torch.device | None) -> str:
    if operator.name == "copy_":
        return "cuda" if block_of(tensors[0]) else "meta" if is_meta(tensors[0]) else "cpu"
    if device is not None and device.type != "meta":
        return device.type
    if device is not None and REQUEST.device:
        return REQUEST.device
    if reads_gpu:
        return "cuda"
    if any(map(is_meta, tensors)):
        return "meta"
    return "cpu" if device is None else "cuda"


def _check(operator: Operator, tensors: list[torch.Tensor], kwargs: Keywords) -> None:
    LEDGER.operations += 1
    if is_forked():
        cannot_tell("multi-process", "the script uses the GPU from several processes")
    if LEDGER.operations % OPERATIONS_BETWEEN_CHECKS == 0:
        PROGRESS.check()
    if any(tensor.layout != torch.strided for tensor in tensors) or kwargs.get("layout") not in (None, torch.strided):
        cannot_tell("no-fake-form", f"`{operator.name}` has no fake form for sparse or nested tensors")
    may_mix = operator.name in MIXES_DEVICES or operator.name in known.READS_HOST_LENGTHS or "device" in kwargs
    if not may_mix and any(not is_meta(tensor) and tensor.dim() for tensor in tensors):
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but `{operator.name}` got both cuda and cpu tensors"
        )


def _pretend(operator: Operator, args: Arguments, kwargs: Keywords, tensors: list[torch.Tensor], on_gpu: bool) -> Any:
    if operator.name in known.READS_HOST_LENGTHS and on_gpu:
        return _adopt(operator, known.run_with_lengths(operator, args, kwargs))
    if operator.name == "index":
        args = known.without_masks(args)
    try:
        # Foreach and fused updates only change their arguments, and their meta kernels are the slowest.
        layouts = None if operator.returns_nothing else result_layouts(operator, args, kwargs)
    except Exception as error:
        if operator.shape_may_follow_values and operator.name != "index":
            layouts = known.layouts_from_values(operator, args, kwargs, tensors)
        elif isinstance(error, NotImplementedError) or "meta" in str(error).lower():
            cannot_tell("no-fake-form", f"the operator {operator.function} has no fake form")
        else:
            raise
    if operator.name == "_to_copy" and is_meta(args[0]) and not block_of(args[0]):
        raise NotImplementedError("Cannot copy out of meta tensor; no data!")
    values = known.evaluate(operator, args, kwargs, tensors, layouts, on_gpu)
    if values is None and operator.written:
        for target in known.changed_by(operator, args, kwargs):
            forget_contents(target)
    if values is not None and not on_gpu and not operator.written:
        return values.result
    is_activation = bool(LEDGER.layers) or any(_is_activation(tensor) for tensor in tensors)
    copies = _dense_copies(operator, tensors) if on_gpu else []
    result = _build(operator, layouts, tensors, on_gpu, "activation" if is_activation else "")
    del copies
    if values is not None:
        known.remember(result, values.result)
    elif isinstance(result, torch.Tensor) and result.dtype == torch.bool and (memory := memory_of(result)):
        memory.truth = placeholders.likely_truth(operator.name, args)
    return result


def _is_activation(tensor: torch.Tensor) -> bool:
    block = block_of(tensor)
    return bool(block and (block.role == "activation" or (tensor.requires_grad and torch.is_grad_enabled())))


def _build(operator: Operator, layouts: Any, tensors: list[torch.Tensor], on_gpu: bool, role: str) -> Any:
    if not isinstance(layouts, Layout):
        if isinstance(layouts, (list, tuple)):
            return type(layouts)([_build(operator, each, tensors, on_gpu, role) for each in layouts])
        return layouts
    if layouts.argument is not None and operator.written:
        return _resized(operator, tensors[layouts.argument], layouts, role)
    if not on_gpu:
        return view_of(hollow_storage(layouts.size), layouts.dtype, 0, layouts.shape, layouts.stride)
    tensor = torch.empty_strided(layouts.shape, layouts.stride, dtype=layouts.dtype, device=META)
    put_on_gpu(tensor, operator.name, role)
    return tensor


def _resized(operator: Operator, tensor: torch.Tensor, layout: Layout, role: str) -> torch.Tensor:
    if tuple(tensor.shape) == layout.shape:
        return tensor
    if layout.size <= tensor.untyped_storage().nbytes():
        return tensor.resize_(layout.shape)
    larger = _build(operator, layout._replace(argument=None), [], bool(block_of(tensor)), role)
    return tensor.set_(larger.untyped_storage(), 0, layout.shape, layout.stride)


def _adopt(operator: Operator, result: Any) -> Any:
    for tensor in tensors_in(result):
        if is_meta(tensor) and not memory_of(tensor):
            put_on_gpu(tensor, operator.name, "activation")
    return result


def _dense_copies(operator: Operator, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    if operator.name not in COPIES_STRIDED_INPUT:
        return []
    is_convolution = operator.name.startswith("convolution")
    strided = [each for each in tensors if not each.is_contiguous() and not (is_convolution and each.stride(1) == 1)]
    copies = [torch.empty(each.shape, dtype=each.dtype, device=META) for each in strided]
    for copy in copies:
        put_on_gpu(copy, operator.name, "workspace")
    return copies
