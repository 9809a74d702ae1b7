"""`from_pretrained` builds a model from its configuration. No weights are fetched."""

from __future__ import annotations

import contextlib
import copy
import os
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from .checkpoints import SAFETENSORS_TYPES, safetensors_header
from .ledger import LEDGER
from .outcome import cannot_tell
from .patching import Function, around, on_import, returning
from .writes import writable_folder

HUB_OPTIONS = ("cache_dir", "revision", "subfolder", "token", "local_files_only")
LOADING_OPTIONS = (
    *("force_download", "resume_download", "proxies", "use_auth_token", "trust_remote_code", "low_cpu_mem_usage"),
    *("use_safetensors", "weights_only", "ignore_mismatched_sizes", "from_tf", "from_flax", "variant", "max_memory"),
    *("offload_folder", "offload_state_dict", "offload_buffers", "adapter_kwargs", "adapter_name", "key_mapping"),
    *("_from_auto", "_from_pipeline", "_commit_hash", "_fast_init", "state_dict", "name_or_path", "code_revision"),
    *("use_kernels", "disable_mmap", "tp_plan", "generation_config", "load_in_4bit", "load_in_8bit"),
)


def install() -> None:
    @on_import("transformers.modeling_utils")
    def adapt_models(module: Any) -> None:
        around(module.PreTrainedModel, "from_pretrained")(_from_configuration)
        module.PreTrainedModel.push_to_hub = returning(None)

    @on_import("transformers.tokenization_utils_base")
    def adapt_tokenizers(module: Any) -> None:
        @around(module.PreTrainedTokenizerBase, "save_pretrained")
        def save(original: Function, tokenizer: Any, save_directory: Any, *args: Any, **options: Any) -> Any:
            return original(tokenizer, writable_folder(save_directory), *args, **options)

    @on_import("diffusers.models.modeling_utils")
    def adapt_diffusers(module: Any) -> None:
        around(module.ModelMixin, "from_pretrained")(_diffusion_model)

    @on_import("timm.models._builder")
    def adapt_timm(module: Any) -> None:
        module.load_pretrained = module.load_custom_pretrained = returning(None)


def _diffusion_model(original: Function, cls: Any, pretrained_model_name_or_path: Any, **options: Any) -> Any:
    hub = {name: options[name] for name in HUB_OPTIONS if name in options}
    model = cls.from_config(cls.load_config(pretrained_model_name_or_path, **hub)).eval()
    dtype = options.get("dtype") or options.get("torch_dtype")
    _place(model.to(dtype) if isinstance(dtype, torch.dtype) else model, options.get("device_map"))
    return model


def _from_configuration(original: Function, cls: Any, pretrained_model_name_or_path: Any, *args: Any, **kw: Any) -> Any:
    source = pretrained_model_name_or_path
    is_quantized = kw.pop("quantization_config", None) or kw.get("load_in_4bit") or kw.get("load_in_8bit")
    hub = {name: value for name in HUB_OPTIONS if (value := kw.pop(name, None)) is not None}
    config, device_map = kw.pop("config", None), kw.pop("device_map", None)
    dtypes, wants_details = (kw.pop("dtype", None), kw.pop("torch_dtype", None)), kw.pop("output_loading_info", False)
    attention = {name: value for name in ("attn_implementation",) if (value := kw.pop(name, None))}
    kw = {name: value for name, value in kw.items() if name not in LOADING_OPTIONS}
    if config is None or isinstance(config, (str, os.PathLike)):
        config, kw = cls.config_class.from_pretrained(config or source, return_unused_kwargs=True, **hub, **kw)
    config = copy.deepcopy(config)
    if is_quantized or getattr(config, "quantization_config", None):
        cannot_tell("no-fake-form", "the kernels of quantized models have no fake form")
    if "flash_attention" in str(attention.get("attn_implementation")):
        LEDGER.note("FlashAttention is simulated by torch's own fused attention, which keeps the same tensors.")
        attention = {"attn_implementation": "sdpa"}
    config.name_or_path = str(source)
    dtype = _weights_dtype(dtypes[0] or dtypes[1], config, str(source))
    dtype_option = "dtype" if "dtype" in vars(config) else "torch_dtype"
    setattr(config, dtype_option, dtype)
    with mock.patch.object(cls, "init_weights", lambda model: model.tie_weights()):
        model = _construct(cls, config, args, {**kw, **attention, dtype_option: dtype})
    if model.can_generate():
        with contextlib.suppress(OSError):
            model.generation_config = type(model.generation_config).from_pretrained(source, **hub)
    _place(model.eval(), device_map)
    details: dict[str, Any] = {
        name: [] for name in ("missing_keys", "unexpected_keys", "mismatched_keys", "error_msgs")
    }
    return (model, details) if wants_details else model


def _construct(cls: Any, config: Any, args: Any, options: dict[str, Any]) -> Any:
    with mock.patch.object(cls, "__init__", _with_arguments(cls.__init__, args)) if args else contextlib.nullcontext():
        return cls._from_config(config, **options)


def _with_arguments(initialize: Function, args: Any) -> Function:
    return lambda model, config, **options: initialize(model, config, *args, **options)


def _weights_dtype(wanted: Any, config: Any, source: str) -> torch.dtype:
    """Before version 5, transformers loads float32 unless told otherwise. Since then it keeps the checkpoint's type."""
    if wanted is None:
        wanted = (
            "auto" if int(sys.modules["transformers"].__version__.split(".")[0]) >= 5 else torch.get_default_dtype()
        )
    if wanted == "auto":
        wanted = vars(config).get("dtype") or vars(config).get("torch_dtype") or _stored_dtype(source)
    dtype: torch.dtype = getattr(torch, wanted) if isinstance(wanted, str) else wanted
    return dtype


def _stored_dtype(source: str) -> torch.dtype:
    for path in sorted(Path(source).glob("*.safetensors"))[:1]:
        with contextlib.suppress(Exception):  # a stand-in for the weights, such as a Git LFS pointer
            stored = (SAFETENSORS_TYPES[entry["dtype"]] for entry in safetensors_header(path).values())
            return next(dtype for dtype in stored if dtype.is_floating_point)
    LEDGER.note("The model's configuration names no dtype, so its weights are taken to be float32.")
    return torch.float32


def _place(model: Any, device_map: Any) -> None:
    if device_map is None:
        return
    if device_map in ("auto", "balanced", "balanced_low_0", "sequential"):
        LEDGER.note("The whole model is put on the GPU. If it does not fit, `device_map` moves layers to the host.")
        device_map = 0
    devices = device_map if isinstance(device_map, dict) else {"": device_map}
    if len(set(map(str, devices.values()))) > 1:
        cannot_tell("multi-process", "`device_map` spreads the model over several devices; one is simulated")
    model.to(next(iter(devices.values())))
