"""Compilers, profilers and special modes give way to plain eager execution."""

from __future__ import annotations

from typing import Any

import torch

from .ledger import LEDGER
from .outcome import cannot_tell
from .patching import Function, around, on_import, returning


def _left_unscripted(original: Function, target: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(target, torch.nn.Module) and not hasattr(target, "save"):
        vars(target)["save"] = returning(None)
    return target


def _profile_the_host(initialize: Function, *args: Any, **options: Any) -> None:
    initialize(*args, **{name: value for name, value in options.items() if name not in ("use_cuda", "use_device")})


def install() -> None:
    @around(torch, "compile")
    def compile_(original: Function, model: Any = None, **options: Any) -> Any:
        if not options.get("disable"):
            LEDGER.note("torch.compile is simulated as eager execution. Compiled code usually needs less memory.")
        if isinstance(model, torch.nn.Module):
            vars(model)["_orig_mod"] = model
        return model if model is not None else lambda function: function

    around(torch.nn.Module, "compile")(lambda original, *args, **options: torch.compile(*args, **options))
    for name in ("script", "trace"):
        around(torch.jit, name)(_left_unscripted)
    around(torch.autograd.profiler.profile, "__init__")(_profile_the_host)
    torch.jit.save = torch.onnx.export = returning(None)

    torch.backends.mha.set_fastpath_enabled(False)  # its one kernel would hide a whole layer's tensors

    # Inference mode saves no more memory than `no_grad`, and would hide the parts of composite operators.
    def enter(self: Any) -> None:
        self.was_enabled = torch.is_grad_enabled()
        torch.set_grad_enabled(not self.mode)

    torch.inference_mode.__enter__ = enter  # type: ignore[method-assign]
    torch.inference_mode.__exit__ = lambda self, *error: torch._C._set_grad_enabled(self.was_enabled)  # type: ignore[method-assign]

    def refuse_graph(*args: Any, **kwargs: Any) -> None:
        cannot_tell("no-fake-form", "CUDA graphs have no fake form")

    torch.cuda.CUDAGraph.__new__ = refuse_graph  # type: ignore[method-assign,assignment]

    @on_import("triton.runtime.jit")
    def refuse_triton(module: Any) -> None:
        module.JITFunction.run = lambda self, *args, **kwargs: cannot_tell(
            "no-fake-form", f"the Triton kernel `{self.__name__}` has no fake form"
        )
