"""What PyTorch does when it saves and loads weights."""

from __future__ import annotations

WEIGHTS_ONLY_SINCE = (1, 13)
WEIGHTS_ONLY_BY_DEFAULT_SINCE = (2, 6)

PARALLEL_PREFIX = "module."
PREFIXES = {
    "torch.nn.DataParallel": PARALLEL_PREFIX,
    "torch.nn.DistributedDataParallel": PARALLEL_PREFIX,
    "apex.parallel.DistributedDataParallel": PARALLEL_PREFIX,
    "torch.compile": "_orig_mod.",
}
"""What a wrapper puts before each key of its model's state."""

DOWNLOADERS = "huggingface_hub.{hf_hub_download,cached_download} gdown.download wget.download cached_path.cached_path"
"""They return the path of what they fetched."""
DOWNLOADERS_TO_PATH = "torch.hub.download_url_to_file urllib.request.urlretrieve gdown.download wget.download"
"""They take it as their second argument."""

CUDA_ONLY_PACKAGES = ("pointnet2_ops", "diff_gaussian_rasterization", "simple_knn", "tinycudann", "flash_attn")
"""Extensions that have no kernels for the CPU."""

NUMPY_RESULTS = "numpy.{mean,average,nanmean,median,std,array,asarray,zeros,ones,float32,float64,random.get_state}"
REFUSED_CLASSES = ("argparse.Namespace", "torch.optim.")
"""The beginnings of the names of classes that `weights_only` does not unpickle."""
ALLOWING_WORDS = r"safe_globals|TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD|torch\.load\s*=[^=]"
"""Signs that a program widens what `weights_only` accepts."""

WHOLE_MODEL_METHODS = "{eval,train,parameters,named_parameters,state_dict,load_state_dict}"
"""No dictionary of tensors has them."""
KEY_READERS = "builtins.{list,sorted} torch.nn.utils.consume_prefix_in_state_dict_if_present"
"""They go through the keys of a state, as a program does that renames them."""
INNER_MODELS = ("module", "_orig_mod")
"""The attributes in which the wrappers keep their model."""
