"""What an operator does to memory, and the shapes of its results."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from .storage import META, PLAIN_TYPES, map_tensors, tensors_in

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
UNDECLARED_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "set_", "is_same_size", "is_set_to"}
MIXES_DEVICES = {"copy_", "_foreach_copy_", "index", "index_put", "index_put_", "_index_put_impl_", "_ctc_loss"}
IGNORES_VALUES = {"zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full"}
# CUDA's kernels for these work on a dense copy of a strided input.
COPIES_STRIDED_INPUT = {
    *("convolution", "convolution_backward", "native_layer_norm", "native_layer_norm_backward"),
    *("_softmax", "_log_softmax", "_softmax_backward_data", "_log_softmax_backward_data"),
}


class Operator:
    def __init__(self, function: Any) -> None:
        schema, tags = function._schema, function.tags
        self.function = function
        self.name: str = schema.name.partition("::")[2]
        self.written = [
            (position, argument.name)
            for position, argument in enumerate(schema.arguments)
            if argument.alias_info and argument.alias_info.is_write
        ]
        self.returns_nothing = not schema.returns
        self.resizes = self.name in ("resize_", "resize_as_")
        is_alias = function.is_view or torch.Tag.inplace_view in tags or self.name in UNDECLARED_VIEWS
        self.is_view = is_alias and not self.resizes
        self.is_random = torch.Tag.nondeterministic_seeded in tags
        self.is_uninitialized = "empty" in self.name
        self.shape_may_follow_values = torch.Tag.dynamic_output_shape in tags
        self.reads_values = self.name in ("_local_scalar_dense", "equal", "allclose", "is_nonzero")

    def targets(self, args: Arguments, kwargs: Keywords) -> list[torch.Tensor]:
        """The tensors that a call changes."""
        return tensors_in([args[at] if at < len(args) else kwargs.get(name) for at, name in self.written])


describe = functools.cache(Operator)


class Layout(NamedTuple):
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    dtype: torch.dtype
    size: int
    argument: int | None  # which of the call's tensors this result is, if it is not new


_RESULTS: dict[Any, Any] = {}


def result_layouts(operator: Operator, args: Arguments, kwargs: Keywords) -> Any:
    """The call's result with a `Layout` for each tensor. Meta kernels are slow and calls repeat, so it is cached."""
    key = (operator, _signature(args), tuple(kwargs), _signature(kwargs.values()), torch.get_default_dtype())
    try:
        return _RESULTS[key]
    except KeyError:
        args, kwargs = map_tensors(_blank, (args, kwargs))
        if "device" in kwargs:
            kwargs["device"] = META
        kwargs.update({name: None for name in ("generator", "pin_memory") if name in kwargs})
        positions = {id(tensor): position for position, tensor in enumerate(tensors_in(args, kwargs))}
        result = operator.function(*args, **kwargs)
        _RESULTS[key] = map_tensors(lambda tensor: _layout(tensor, positions.get(id(tensor))), result)
        return _RESULTS[key]


def layouts_in(result: Any) -> list[Layout]:
    if isinstance(result, Layout):
        return [result]
    return [layout for each in result for layout in layouts_in(each)] if isinstance(result, (list, tuple)) else []


def _blank(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.size(), tensor.stride(), dtype=tensor.dtype, device=META)


def _layout(tensor: torch.Tensor, argument: int | None) -> Layout:
    size = _blank(tensor).untyped_storage().nbytes()
    return Layout(tuple(tensor.shape), tensor.stride(), tensor.dtype, size, argument)


def _signature(values: Iterable[Any]) -> tuple[Any, ...]:
    parts: list[Any] = []
    for value in values:
        kind = type(value)
        if kind is int:
            parts.append(value)
        elif kind in PLAIN_TYPES or kind is complex:
            parts.append((kind, value))
        elif isinstance(value, torch.Tensor):
            parts.append((value.size(), value.stride(), value.dtype))
        else:
            parts.append(_signature(value) if isinstance(value, (list, tuple)) else kind)
    return tuple(parts)
