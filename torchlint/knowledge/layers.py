"""Which layers and models behave differently in train and eval mode, and what activations and losses expect."""

from __future__ import annotations

DROPOUT_LAYERS = frozenset(
    {f"torch.nn.{kind}" for kind in ("Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "AlphaDropout")}
    | {"torch.nn.FeatureAlphaDropout", "timm.layers.DropPath"}
)
STOCHASTIC_DEPTH = "timm.layers.DropPath"
"""Models build it with a rate that grows with the depth, up to a limit that is 0 unless it is asked for."""
BATCH_NORM_LAYERS = "torch.nn.{BatchNorm1d,BatchNorm2d,BatchNorm3d,SyncBatchNorm,LazyBatchNorm*}"
DROPOUT_OPTIONS: dict[str, tuple[int, float]] = {
    "torch.nn.LSTM": (5, 0.0),
    "torch.nn.GRU": (5, 0.0),
    "torch.nn.RNN": (6, 0.0),
    "torch.nn.MultiheadAttention": (2, 0.0),
    "torch.nn.TransformerEncoderLayer": (3, 0.1),
    "torch.nn.TransformerDecoderLayer": (3, 0.1),
    "torch.nn.Transformer": (5, 0.1),
}
"""Layers with an argument `dropout`: its position and default."""
LAYER_STACKS = "torch.nn.Transformer{Encoder,Decoder}"
"""They repeat the layer that they are given first."""

LIBRARY_MODELS = "torchvision.models.* timm.create_model transformers.* diffusers.*"
BATCH_NORM_FAMILIES = (
    *("resne", "densenet", "efficientnet", "mobilenet", "inception", "googlenet", "regnet"),
    *("shufflenet", "mnasnet", "xception", "deeplab"),
)
DROPOUT_FAMILIES = ("vgg", "alexnet", "squeezenet", "bert", "gpt2", "bart", "t5", "electra", "xlnet")
"""Parts of the names of architectures, in lower case."""
CLASSIFIERS = ("torchvision.models.", "timm.create_model")
NOT_CLASSIFIERS = ("torchvision.models.detection.", "torchvision.models.segmentation.", "torchvision.models.inception")
"""They return more than what their head gives."""
HEADS = ("fc", "classifier", "head", "heads")
"""What classifiers call their last part."""

ORDINARY_BASES = ("transformers.", "diffusers.", "torch_geometric.nn.", "torchvision.models.")
"""Libraries whose modules register their parts just as `nn.Module` does."""
REGISTRARS = ("add_module", "register_module", "register_parameter", "setattr", "__setattr__")
"""Their last two arguments are a name and a part."""
MANAGING_METHODS = ("parameters", "named_parameters", "state_dict", "_apply", "__setattr__")
"""A module that overrides one of these may keep track of its parts by itself."""
PASS_METHODS = ("forward", "message")
"""The methods that run in every pass of a module. PyTorch Geometric calls the second."""

MODE_SETTERS = """
    transformers.{Trainer,pipeline,*Pipeline} lightning.Trainer.* torch.{onnx.export,jit.freeze} timm.utils.*
    torch.optim.swa_utils.* torch.{ao.,}quantization.* thop.* ptflops.* peft.PeftModel.from_pretrained
"""
"""Library calls that may leave a model which they are given in another mode."""

NOISE = ("torch.rand", "torch.normal", "torch.Tensor.normal_", "torch.Tensor.uniform_")
"""How the names begin of what makes random input."""

DROPOUT_FUNCTIONS = "torch.nn.functional.{dropout,dropout1d,dropout2d,dropout3d}"
"""Their `training` is True unless it is given."""
DROPOUT_TRAINS_SINCE = (1, 0)
"""Before this version it was False."""
ATTENTION = "torch.nn.functional.scaled_dot_product_attention"


def _spellings(function: str, layer: str) -> frozenset[str]:
    owners = ("torch", "torch.Tensor", "torch.nn.functional", "torch.special")
    return frozenset({f"torch.nn.{layer}", *(f"{owner}.{function}" for owner in owners)})


SOFTMAX = _spellings("softmax", "Softmax") | {"torch.nn.Softmax2d"}
LOG_SOFTMAX = _spellings("log_softmax", "LogSoftmax")
SIGMOID = _spellings("sigmoid", "Sigmoid")
SOFTMAX_LOSSES = frozenset({"torch.nn.CrossEntropyLoss", "torch.nn.functional.cross_entropy"})
LOG_LOSSES = frozenset({"torch.nn.NLLLoss", "torch.nn.functional.nll_loss"})
"""They expect the logarithms of probabilities."""
SIGMOID_LOSSES = frozenset(
    {
        *("torch.nn.BCEWithLogitsLoss", "torch.nn.functional.binary_cross_entropy_with_logits"),
        *("torch.nn.MultiLabelSoftMarginLoss", "torchvision.ops.sigmoid_focal_loss"),
    }
)
EXP = frozenset({"torch.exp", "torch.Tensor.exp"})
SUM = frozenset({"torch.sum", "torch.Tensor.sum"})
REARRANGING = frozenset(
    f"{owner}.{name}"
    for owner in ("torch", "torch.Tensor")
    for name in (
        *("view", "view_as", "reshape", "squeeze", "unsqueeze", "flatten", "permute", "transpose", "t", "gather"),
        *("contiguous", "float", "double", "half", "type", "type_as", "clone", "detach"),
        *("expand", "expand_as", "movedim", "swapaxes", "narrow", "index_select", "masked_select"),
        *("chunk", "split", "unbind"),
    )
) | {"einops.rearrange", "torch.nn.functional.interpolate", "torch.nn.functional.upsample", "torch.nn.Flatten"}
"""They give the numbers of their first argument, in another shape or type."""
JOINING = frozenset({"torch.cat", "torch.concat", "torch.stack", "torch.vstack"})
BOUNDED = SOFTMAX | SIGMOID | _spellings("tanh", "Tanh") | _spellings("cosine_similarity", "CosineSimilarity")
BOUNDED |= _spellings("clamp", "Hardtanh") | _spellings("clip", "Hardtanh") | _spellings("abs", "Hardtanh")
"""What they give is taken to be in a range where `exp` neither overflows nor loses everything."""
PICKING = frozenset({"torch.gather", "torch.Tensor.gather"})
RANKING = frozenset({"argmax", "argsort", "topk", "sort", "multinomial"})
"""Functions and methods that choose by score. A score of minus infinity just comes last."""
DOUBLE_TYPES = frozenset({"torch.float64", "torch.double", "torch.DoubleTensor", "torch.cuda.DoubleTensor"})

GRAD_SWITCHES = ("torch.no_grad", "torch.inference_mode")
BARE_DECORATORS_SINCE = (2, 1)
"""From this version on they decorate a function without parentheses too."""

BACKEND_FLAGS: dict[str, tuple[str, bool]] = {
    "deterministic": ("torch.backends.cudnn", False),
    "benchmark": ("torch.backends.cudnn", False),
    "enabled": ("torch.backends.cudnn", True),
}
"""Where each flag lives, and its default."""
FLAG_HOLDERS = frozenset({"torch", "torch.cuda", "torch.backends", "torch.backends.cuda", "torch.backends.cudnn"})
SWITCH_FUNCTIONS = frozenset(
    {
        *("torch.manual_seed", "torch.cuda.manual_seed", "torch.cuda.manual_seed_all", "torch.set_grad_enabled"),
        *("torch.use_deterministic_algorithms", "torch.set_deterministic", "torch.set_num_threads"),
        *("torch.set_float32_matmul_precision", "torch.autograd.set_detect_anomaly", "torch.cuda.set_device"),
    }
)
"""Functions that read like settings."""
