"""Which values are really computed.

Token ids, masks, lengths and small constants are, since they decide shapes and branches and cost little. Whatever
comes from weights, or from random numbers drawn on the GPU, is not.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple, NoReturn

import torch

from . import placeholders
from .ledger import LEDGER
from .operators import IGNORES_VALUES, Arguments, Keywords, Layout, Operator, layouts_in, result_layouts
from .outcome import cannot_tell
from .storage import CPU, META, block_of, contents_of, is_meta, map_tensors, memory_of, tensors_in

MOST_INTEGERS, MOST_FLOATS, MOST_COPIED_FLOATS = 1 << 22, 1 << 12, 8
LARGE_ON_HOST, SMALL_ON_HOST, RANDOM_BYTES_BUDGET = 64 << 20, 1 << 20, 512 << 20
HOST_FACTORIES = {"zeros", "ones", "full", "randn", "rand", "normal", "randn_like", "rand_like", "zeros_like"}
READS_HOST_LENGTHS = {"_pack_padded_sequence", "_ctc_loss", "_ctc_loss_backward"}
_random_bytes = 0


class Values(NamedTuple):
    result: Any


def is_too_costly(operator: Operator, args: Arguments, kwargs: Keywords, tensors: list[torch.Tensor]) -> bool:
    """Whether a call on the host would only fill weights, or a huge tensor, with numbers that nothing depends on."""
    global _random_bytes
    if operator.written and (operator.is_random or operator.name in ("zero_", "fill_")):
        target = tensors[0]
        limit = SMALL_ON_HOST if operator.is_random or target.requires_grad else LARGE_ON_HOST
        return target.layout == torch.strided and target.is_floating_point() and target.nbytes >= limit
    if operator.name not in HOST_FACTORIES or operator.written or any(t.layout != torch.strided for t in tensors):
        return False
    shape = tensors[0].shape if tensors else next((each for each in args if isinstance(each, (list, tuple))), ())
    if math.prod(shape) * torch.float64.itemsize < SMALL_ON_HOST:
        return False
    (layout,) = layouts_in(result_layouts(operator, args, {**kwargs, "device": META} if not tensors else kwargs))
    if not layout.dtype.is_floating_point or layout.size >= LARGE_ON_HOST:
        return layout.dtype.is_floating_point
    _random_bytes += layout.size
    return _random_bytes > RANDOM_BYTES_BUDGET


def evaluate(
    operator: Operator, args: Arguments, kwargs: Keywords, tensors: list[torch.Tensor], layouts: Any, gpu: bool
) -> Values | None:
    if operator.is_random or operator.is_uninitialized or operator.resizes:
        return None
    ignores_values = operator.name in IGNORES_VALUES
    if not ignores_values and not all(map(_is_known, tensors)):
        return None
    is_download = not gpu and any(map(block_of, tensors))
    is_upload = gpu and any(not is_meta(each) and each.is_floating_point() for each in tensors)
    most_floats = MOST_COPIED_FLOATS if is_upload else MOST_FLOATS
    for layout in layouts_in(layouts) if not is_download else ():
        if math.prod(layout.shape) > (most_floats if layout.dtype.is_floating_point else MOST_INTEGERS):
            return None
        if layout.argument is not None and layout.shape != tuple(tensors[layout.argument].shape):
            return None
    try:
        return Values(_run_for_real(operator, args, kwargs, _uninitialized if ignores_values else contents_of))
    except (RuntimeError, IndexError):  # the CPU lacks some of CUDA's kernels
        return None


def changed_by(operator: Operator, args: Arguments, kwargs: Keywords) -> list[torch.Tensor]:
    if operator.name == "_amp_foreach_non_finite_check_and_unscale_":
        return tensors_in(args[0])  # no gradient overflows, so that the optimizer does step
    return operator.targets(args, kwargs)


def remember(result: Any, values: Any) -> None:
    for tensor, real in zip(tensors_in(result), tensors_in(values)):
        memory = memory_of(tensor)
        if memory and memory.contents is None:
            copy = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=CPU)
            memory.contents = copy.copy_(real).untyped_storage()


def read(operator: Operator, args: Arguments, kwargs: Keywords, tensors: list[torch.Tensor]) -> Any:
    if all(contents_of(tensor) is not None for tensor in tensors):
        return _run_for_real(operator, args, kwargs, contents_of)
    if operator.name == "_local_scalar_dense":
        return placeholders.read(args[0])
    placeholders.record_branch()
    return len(tensors) == 1 or tensors[0].shape == tensors[1].shape


def without_masks(args: Arguments) -> Arguments:
    """The arguments of `index`, with positions in place of masks."""
    indices = []
    for index in args[1]:
        if index is None or index.dtype not in (torch.bool, torch.uint8):
            indices.append(index)
        elif (mask := contents_of(index)) is None:
            _depends_on_data("indexing with a mask")
        else:
            _note_input_dependence()
            indices.extend(mask.nonzero().unbind(1))
    return args[0], indices


def layouts_from_values(operator: Operator, args: Arguments, kwargs: Keywords, tensors: list[torch.Tensor]) -> Any:
    if operator.name == "bincount" and len(args) > 2 and args[2]:
        LEDGER.note("`bincount` is taken to give `minlength` counts.")
        return Layout((args[2],), (1,), torch.int64 if args[1] is None else torch.float64, 8 * args[2], None)
    deciding = tensors[1:] if operator.name == "masked_select" else tensors
    if any(contents_of(tensor) is None for tensor in deciding):
        _depends_on_data(f"`{operator.name.strip('_2')}`")
    _note_input_dependence()
    result = _run_for_real(operator, args, kwargs, _contents_or_blank)
    return map_tensors(lambda t: Layout(tuple(t.shape), t.contiguous().stride(), t.dtype, t.nbytes, None), result)


def run_with_lengths(operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
    """The operators whose results are sized by the lengths of sequences."""
    if operator.name == "_ctc_loss_backward":
        return torch.empty(args[1].shape, dtype=args[1].dtype, device=META)
    lengths = args[3 if operator.name == "_ctc_loss" else 1]
    if isinstance(lengths, torch.Tensor) and (lengths := contents_of(lengths)) is None:
        _depends_on_data(f"`{operator.name.strip('_')}`")
    if operator.name != "_ctc_loss":
        steps = torch.arange(int(lengths.max()), device=CPU)
        packed = torch.empty((int(lengths.sum()), *args[0].shape[2:]), dtype=args[0].dtype, device=META)
        return packed, (lengths > steps[:, None]).sum(1)
    steps, batch, _ = args[0].shape
    shapes = (batch,), (batch, steps, 2 * int(max(lengths)) + 1)
    return tuple(torch.empty(shape, dtype=args[0].dtype, device=META) for shape in shapes)


def _is_known(tensor: torch.Tensor) -> bool:
    memory = memory_of(tensor)
    return not tensor.requires_grad and (memory.contents is not None if memory else not is_meta(tensor))


def _run_for_real(operator: Operator, args: Arguments, kwargs: Keywords, realize: Any) -> Any:
    args, kwargs = map_tensors(realize, (args, kwargs))
    if "device" in kwargs:
        kwargs["device"] = CPU
    return operator.function(*args, **kwargs)


def _uninitialized(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty((), dtype=tensor.dtype, device=CPU).expand(tensor.shape)


def _contents_or_blank(tensor: torch.Tensor) -> torch.Tensor:
    contents = contents_of(tensor)
    return _uninitialized(tensor) if contents is None else contents


def _note_input_dependence() -> None:
    LEDGER.note("A shape follows the values of the input. It is exact for the batches that ran; others may differ.")


def _depends_on_data(what: str) -> NoReturn:
    cannot_tell("data-dependent", f"a shape depends on data: the size of the result of {what} follows from its values")
