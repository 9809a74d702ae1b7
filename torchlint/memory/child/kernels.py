"""The operators for which CUDA has fused kernels, which keep other tensors than the generic ones do."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .autocast import lower_dtype
from .known import SMALL_ON_HOST
from .ledger import LEDGER
from .patching import Function, around
from .storage import block_of, map_tensors, memory_of, tensors_in, unobserved

aten = torch.ops.aten
Tensor = torch.Tensor
HALVES = (torch.float16, torch.bfloat16)
FIRST_WITH_FLASH = 8  # the major compute capability of Ampere
# Gates, and numbers kept for the backward pass, for each hidden unit and time step.
RECURRENT = {"lstm": (4, 5), "gru": (3, 4), "rnn_tanh": (1, 1), "rnn_relu": (1, 1)}
_LIBRARY = torch.library.Library("aten", "IMPL")


class Fused(NamedTuple):
    """A kernel, as far as memory goes. Sizes are in bytes."""

    name: str
    shapes: Sequence[Sequence[int]]
    kept: int = 0
    workspace: int = 0
    backward_workspace: int = 0
    keeps_result: bool = True
    keeps_inputs: bool = True

    def __call__(self, *inputs: Tensor) -> Any:
        is_training = torch.is_grad_enabled() and any(each.requires_grad for each in inputs)
        return _FusedCall.apply(self if is_training else self._replace(kept=0), *inputs)  # type: ignore[no-untyped-call]

    def new(self, shape: Sequence[int], dtype: torch.dtype = torch.uint8, role: str = "activation") -> Tensor:
        tensor = torch.empty(shape, dtype=dtype, device="cuda")
        if block := block_of(tensor):
            block.operator, block.role = self.name, role
        return tensor


class _FusedCall(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernel: Fused, *inputs: Tensor) -> Any:
        results = [kernel.new(shape, inputs[0].dtype) for shape in kernel.shapes]
        kept = kernel.new([kernel.kept])
        kernel.new([kernel.workspace], role="workspace")
        ctx.kernel, ctx.layouts = kernel, [(each.shape, each.dim_order(), each.dtype) for each in inputs]
        ctx.save_for_backward(kept, *inputs * kernel.keeps_inputs, *results[: kernel.keeps_result])
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> Any:
        saved = ctx.saved_tensors  # a checkpoint recomputes them now
        gradients = [
            torch.empty_permuted(shape, order, dtype=dtype, device="cuda") if is_needed else None
            for (shape, order, dtype), is_needed in zip(ctx.layouts, ctx.needs_input_grad[1:])
        ]
        ctx.kernel.new([ctx.kernel.backward_workspace], role="workspace")
        del saved
        return None, *gradients


def install(capability: Sequence[int]) -> None:
    _replace(aten.dropout.default, _dropout)
    _replace(
        aten.scaled_dot_product_attention.default, functools.partial(_attention, capability[0] >= FIRST_WITH_FLASH)
    )
    _replace(aten.softmax.int, functools.partial(_softmax, aten._softmax))
    _replace(aten.log_softmax.int, functools.partial(_softmax, aten._log_softmax))
    _replace(aten.lstm_cell.default, functools.partial(_cell, "lstm"))
    _replace(aten.gru_cell.default, functools.partial(_cell, "gru"))
    for kind in RECURRENT:
        _replace(getattr(aten, kind).input, functools.partial(_padded_sequences, kind))
        _replace(getattr(aten, kind).data, functools.partial(_packed_sequences, kind))
    if hasattr(aten, "_fused_rms_norm"):
        _replace(aten.rms_norm.default, _rms_norm)

    @around(torch, "ctc_loss")
    def ctc_loss(original: Function, scores: Tensor, *args: Any, **kwargs: Any) -> Any:
        """CUDA takes the lengths from either device, which torch's way for observed tensors does not."""
        return original(scores, *map_tensors(lambda each: each.to(scores.device), args), **kwargs)

    @around(torch.nn.init, "_no_grad_trunc_normal_")
    def truncated_normal(original: Function, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        """It draws again until all values are in range, which placeholders may never be."""
        is_real = tensor.device.type == "cpu" and tensor.nbytes < SMALL_ON_HOST and not memory_of(tensor)
        return original(tensor, *args, **kwargs) if is_real else torch.nn.init._no_grad_normal_(tensor, 0, 1)


def _replace(overload: Any, fused: Function) -> None:
    """`fused` gives None where CUDA, too, takes the generic way."""

    def kernel(*args: Any, **kwargs: Any) -> Any:
        with unobserved():
            result = fused(*args, **kwargs) if block_of(args[0]) else None
            if result is None:
                return overload._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
            return result

    _LIBRARY.impl(overload, kernel, "AutogradMeta")


def _dropout(tensor: Tensor, probability: float, train: bool) -> Any:
    return aten.native_dropout(tensor, probability, train)[0] if train and 0 < probability < 1 else None


def _softmax(widening: Any, tensor: Tensor, dim: int, dtype: torch.dtype | None = None) -> Any:
    return widening(tensor, dim, True) if (tensor.dtype, dtype) == (torch.float16, torch.float32) else None


def _rms_norm(tensor: Tensor, shape: list[int], weight: Tensor | None = None, epsilon: float | None = None) -> Any:
    if weight is not None and weight.dtype != tensor.dtype:
        return None
    rows = tensor.numel() // math.prod(shape)
    return Fused("rms_norm", [tensor.shape], kept=4 * rows, keeps_result=False)(*tensors_in(tensor, weight))[0]


def _attention(
    has_flash: bool, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None, *_: Any, **options: Any
) -> Any:
    if not (query.dim() == key.dim() == value.dim() == 4 and query.dtype == key.dtype == value.dtype):
        return None
    batch, heads, length, width = query.shape
    is_half, is_grouped = query.dtype in HALVES, key.size(1) != heads
    if any(each.stride(-1) != 1 or each.size(0) != batch or not each.numel() for each in (query, key, value)):
        return None
    if key.size(-1) != width or key.shape[:3] != value.shape[:3] or (is_grouped and not options.get("enable_gqa")):
        return None
    backends = torch.backends.cuda
    can_flash = has_flash and is_half and mask is None and width == value.size(-1) <= 256
    is_aligned = not (width * query.element_size() % 16 or value.size(-1) * query.element_size() % 16)
    supported = (torch.float32, *HALVES) if has_flash else (torch.float32, torch.float16)
    can_be_efficient = query.dtype in supported and is_aligned and not is_grouped
    is_flash = can_flash and backends.flash_sdp_enabled()
    if not is_flash and not (can_be_efficient and backends.mem_efficient_sdp_enabled()):
        return None
    if mask is not None and mask.dtype == torch.bool:
        mask = torch.empty_like(mask, dtype=query.dtype)
    if mask is not None and mask.size(-1) % 8:
        mask = torch.nn.functional.pad(mask, (0, -mask.size(-1) % 8))
    statistics = 4 * batch * heads * length
    accumulator = statistics * width if is_half else 0
    repeated_heads = 2 * key.nbytes * heads // key.size(1) if is_grouped else 0
    order = query.dim_order() if is_flash else (0, 2, 1, 3)  # of the result's dimensions in memory
    kernel = Fused(
        "scaled_dot_product_attention",
        [[(batch, heads, length, value.size(-1))[dim] for dim in order]],
        kept=statistics,
        backward_workspace=statistics + accumulator + repeated_heads,
    )
    return kernel(*tensors_in(query, key, value, mask))[0].permute([order.index(dim) for dim in range(4)])


def _cell(kind: str, tensor: Tensor, state: Any, input_weight: Tensor, hidden_weight: Tensor, *biases: Any) -> Any:
    states = tensors_in(state)
    gates = tensor @ input_weight.t(), states[0] @ hidden_weight.t()
    kept = states[0].nbytes * (4 if kind == "lstm" else 5)
    kernel = Fused(f"{kind}_cell", [each.shape for each in states], kept=kept, keeps_inputs=False)
    results = kernel(*gates, *states, *tensors_in(biases))
    return results if kind == "lstm" else results[0]


def _padded_sequences(kind: str, tensor: Tensor, state: Any, weights: list[Tensor], *settings: Any) -> Any:
    *others, batch_first = settings
    results = _recurrent(kind, tensor.transpose(0, 1) if batch_first else tensor, state, weights, *others)
    return results and (results[0].transpose(0, 1) if batch_first else results[0], *results[1:])


def _packed_sequences(kind: str, tensor: Tensor, sizes: Tensor, *rest: Any) -> Any:
    return _recurrent(kind, tensor, *rest)


def _recurrent(
    kind: str, tensor: Tensor, state: Any, weights: list[Tensor], _: bool, layers: int, dropout: float, *modes: bool
) -> Any:
    if not torch.backends.cudnn.enabled:
        return None
    LEDGER.note("cuDNN does not publish the size of a recurrent layer's buffers. They are estimated from its gates.")
    (train, is_bidirectional), (gates, kept), states = modes, RECURRENT[kind], tensors_in(state)
    if torch.is_autocast_enabled():
        tensor, states, weights = map_tensors(lambda each: each.to(lower_dtype()), (tensor, states, weights))
    directions, steps = 1 + is_bidirectional, tensor.shape[:-1]
    layer = math.prod(steps) * directions * states[-1].size(-1) * tensor.element_size()
    kernel = Fused(
        kind,
        [(*steps, directions * states[0].size(-1)), *(each.shape for each in states)],
        kept=layer * (layers * kept + (layers - 1) * (2 if dropout else 1)) if train else 0,
        workspace=layer * gates,
        backward_workspace=layer * gates,
    )
    return kernel(tensor.contiguous(), *states, *weights)
