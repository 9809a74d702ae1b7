"""Variables that libraries read early, and operations whose result is their only effect."""

from __future__ import annotations

from enum import Enum


class Reader(Enum):
    """What reads a variable once, in words that follow "it is read when"."""

    PYTHON = "Python starts"
    TORCH = "torch is imported"
    HUB = "the Hugging Face libraries are imported"
    ALLOCATOR = "GPU memory is first allocated"
    NCCL = "the ranks first communicate"


THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
ALLOCATOR_VARIABLES = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")
EARLY_VARIABLES = {
    "PYTHONHASHSEED": (Reader.PYTHON, "the order of a set of strings still differs between runs"),
    **dict.fromkeys(THREAD_VARIABLES, (Reader.TORCH, "torch keeps its default number of threads")),
    "PYTORCH_ENABLE_MPS_FALLBACK": (Reader.TORCH, "operators that MPS lacks still raise"),
    "TORCH_LOGS": (Reader.TORCH, "torch's logging stays as it was"),
    **dict.fromkeys(ALLOCATOR_VARIABLES, (Reader.ALLOCATOR, "the allocator keeps its default settings")),
    **dict.fromkeys(("HF_HOME", "HF_HUB_CACHE"), (Reader.HUB, "models still go to the default cache")),
    "HF_ENDPOINT": (Reader.HUB, "downloads still come from the default server"),
    "HF_HUB_OFFLINE": (Reader.HUB, "the offline mode stays as it was"),
}
"""Who reads each variable, and what a late write costs."""
LATE_BACK_END = (Reader.TORCH, "the allocator's back end is already chosen, and the first use of CUDA can fail")
LATE_NCCL = (Reader.NCCL, "NCCL keeps the setting that it has read")

IMPORTS_TORCH = "torch torchvision torchaudio lightning pytorch_lightning timm accelerate peft"
IMPORTS_HUB = "transformers peft sentence_transformers"

MOVES = frozenset({"to", "cuda", "cpu"})
CONVERSIONS = frozenset({"float", "half", "double", "bfloat16", "long", "int", "bool", "type_as"})
"""A module has most of these and of the moves too, and there they work in place."""

RESHAPES = frozenset(
    {
        *("view", "view_as", "reshape", "squeeze", "unsqueeze", "permute", "transpose", "t", "flatten", "contiguous"),
        *("expand", "expand_as", "repeat"),
    }
)
COMPUTATIONS = frozenset(
    {
        *("masked_fill", "masked_scatter", "index_fill", "index_add", "index_copy", "index_put", "scatter"),
        *("scatter_add", "clamp", "clamp_min", "clamp_max", "clip", "add", "sub", "mul", "div", "addcmul", "addcdiv"),
        *("lerp", "pow", "sqrt", "abs", "neg", "exp", "sigmoid", "tanh", "relu", "softmax", "log_softmax", "tril"),
        *("triu", "nan_to_num", "flip", "detach", "roll", "cumsum", "floor", "ceil", "log1p", "rsqrt"),
    }
)
PURE_METHODS = MOVES | CONVERSIONS | RESHAPES | COMPUTATIONS
KEEP_DEVICE = RESHAPES | COMPUTATIONS | {"float", "clone", "argmax", "max", "mean", "sum"}
ONLY_ON_TENSORS = frozenset(
    {
        *("masked_fill", "masked_scatter", "index_fill", "index_add", "index_copy", "index_put", "scatter_add"),
        *("unsqueeze", "view_as", "expand_as", "clamp_min", "clamp_max", "log_softmax"),
    }
)
"""Methods that by themselves show an unknown value to be a tensor."""
CONTAINERS_HAVE_TOO = frozenset({"contiguous", "detach", "add", "flatten"})
"""On a graph, a set or the like, these may work in place."""

MODULE_MEMBERS = frozenset({"parameters", "named_parameters", "state_dict", "load_state_dict"})
TENSOR_MEMBERS = frozenset(
    {
        *("shape", "ndim", "ndimension", "dim", "numel", "view", "reshape", "squeeze", "unsqueeze", "permute"),
        *("item", "numpy", "transpose", "view_as", "argmax", "sum", "mean", "long", "masked_fill", "masked_fill_"),
    }
)
"""What neither a module nor a batch object has."""

PURE_FUNCTIONS = """
    torch.{clamp,clip,squeeze,unsqueeze,reshape,transpose,permute,flatten,masked_fill,nan_to_num,sigmoid,tanh,relu}
    torch.nn.functional.{relu,leaky_relu,gelu,dropout,normalize,softmax,log_softmax,pad,interpolate}
"""

SIZED_CONSTRUCTORS = "torch.{zeros,ones,empty,full,rand,randn,randint,eye,arange,linspace,from_numpy}"
"""Their result has dimensions unless the size is empty. A tensor without any mixes with those of every device."""
NEED_ONE_DEVICE = """
    torch.{cat,stack,matmul,mm,bmm} torch.nn.functional.{cross_entropy,nll_loss,mse_loss,l1_loss,binary_cross_entropy}
"""
