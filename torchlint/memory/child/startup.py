"""Imports the script's torch, with as little delay as can be."""

from __future__ import annotations

import functools
import gc
import importlib.util
import re
import sys
from typing import Any

from .outcome import cannot_tell
from .patching import Function, around, on_import

OLDEST_TORCH = (2, 3)


def import_torch() -> None:
    if importlib.util.find_spec("torch") is None:
        cannot_tell(
            "no-torch",
            f"{sys.executable} has no torch: name the Python of the script's environment, or install torchlint[memory]",
        )
    # torch imports its compiler just to keep it away from some functions, which takes as long as importing torch.
    on_import("torch._compile")(lambda module: around(module, "_disable_dynamo")(_left_as_it_is))
    on_import("torch.optim.optimizer")(lambda module: around(module, "_use_grad_for_differentiable")(_in_grad_mode))
    gc.disable()
    import torch

    gc.enable()
    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < OLDEST_TORCH:
        cannot_tell("no-torch", f"torch {torch.__version__} is too old: the simulation needs 2.3 or later")


def _left_as_it_is(original: Function, fn: Function | None = None, *args: Any, **options: Any) -> Function:
    return (lambda fn: fn) if fn is None else fn


def _in_grad_mode(original: Function, step: Function) -> Function:
    """All that torch's own decorator of `step` does when nothing is compiled."""
    import torch

    @functools.wraps(step)
    def wrapper(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        with torch.set_grad_enabled(optimizer.defaults["differentiable"]):
            return step(optimizer, *args, **kwargs)

    return wrapper
