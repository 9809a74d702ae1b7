"""torch and torchvision. A tensor's method goes by `torch.Tensor.name`."""

from __future__ import annotations

from torchlint.knowledge.traits import Table
from torchlint.knowledge.traits import Trait as T

ALIASES = {
    "torch.nn.modules": "torch.nn",
    "torch.nn.parameter": "torch.nn",
    "torch.nn.parallel": "torch.nn",
    "torch.nn.distributed": "torch.nn",
    **{
        f"torch.nn.{module}": "torch.nn"
        for module in ("module", "batchnorm", "conv", "linear", "container", "loss", "activation", "normalization")
    },
    "torch.nn.data_parallel": "torch.nn",
    "torch.autograd.grad_mode": "torch",
    "torch.autograd.no_grad": "torch.no_grad",
    "torch.autograd.enable_grad": "torch.enable_grad",
    "torch.autograd.set_grad_enabled": "torch.set_grad_enabled",
    "torch.autograd.variable": "torch.autograd",
    "torch.autograd.function": "torch.autograd",
    "torch.random": "torch",
    "torch.torch": "torch",
    "torch.cuda.random": "torch.cuda",
    "torch.cuda.amp.autocast_mode": "torch.cuda.amp",
    "torch.cuda.amp.grad_scaler": "torch.cuda.amp",
    "torch.optim.optimizer": "torch.optim",
    **{
        f"torch.utils.data.{module}": "torch.utils.data"
        for module in ("dataloader", "dataset", "sampler", "distributed")
    },
    "torchvision.transforms.transforms": "torchvision.transforms",
    "torchvision.transforms.v2": "torchvision.transforms",
}

DRIVER_VARIABLES = {
    "CUDA_VISIBLE_DEVICES": "it neither hides nor renumbers any GPU",
    "CUDA_DEVICE_ORDER": "GPU numbers can mean other cards than in nvidia-smi",
    "CUDA_LAUNCH_BLOCKING": "errors are still reported at the wrong line",
}
"""The variables that the driver reads once, when it starts, and what a late write costs."""

GPU_CHOOSING_VARIABLES = frozenset({"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"})

TENSOR_METADATA = frozenset(
    {"shape", "dtype", "ndim", "is_cuda", "is_sparse", "requires_grad", "is_leaf", "layout", "names", "nbytes"}
)

TENSOR_EVIDENCE = frozenset(
    {
        *("item", "cpu", "detach", "numpy", "backward", "unsqueeze", "permute", "contiguous", "view", "argmax"),
        *("softmax", "sigmoid", "clamp", "topk", "squeeze", "long", "tolist", "clone", "mean", "sum", "reshape"),
    }
)
"""Methods that show an unknown value to be a tensor or an array."""

OUTDATED_TENSOR_EVIDENCE = frozenset(
    {"add_", "sub_", "addcmul_", "addcdiv_", "addmm_", "symeig", "btrifact", "btrisolve", "resize_as"}
)
"""The methods with an outdated form that nothing but a tensor has."""

MODULE_EVIDENCE = frozenset(
    {"eval", "load_state_dict", "parameters", "named_parameters", "register_forward_hook", "named_modules"}
)
"""Methods that show an unknown value to be a module."""

MOVING_METHODS = frozenset({"to", "cuda", "cpu", "type", "type_as"})
CONVERTING_METHODS = frozenset({"float", "half", "double", "bfloat16"})
RESHAPING_METHODS = frozenset(
    {"view", "reshape", "squeeze", "unsqueeze", "expand", "expand_as", "flatten", "any", "all"}
)
TENSOR_ONLY_METHODS = frozenset({"to", "cuda", "cpu", "backward", "detach", "unsqueeze", "eval", "load_state_dict"})
INERT_MODULE_METHODS = CONVERTING_METHODS | {
    *("zero_grad", "share_memory", "flatten_parameters", "reset_parameters", "buffers", "named_buffers"),
    *("save_pretrained", "resize_token_embeddings", "gradient_checkpointing_enable", "merge_and_unload"),
}

WRAPPERS = frozenset({"torch.nn.DataParallel", "torch.nn.DistributedDataParallel"})
WRAPPER_STAGES = ("forward", "scatter", "gather")
OPTIMIZER = "torch.optim.Optimizer"
GRAPH_CAPTURE = "torch.cuda.graph"
OTHER_DEVICE_TYPES = ("cpu", "meta", "mps", "xpu")
COMPUTED_ON_DEVICE = ("arange", "linspace", "eye")
"""How the names end of the factories that copy nothing from the host, though their values are not made up."""
LIBRARY_DATA_SETS = ("torchvision.datasets.", "torchaudio.datasets.")
COMPILERS = frozenset({"torch.compile", "torch.jit.script", "torch.jit.script_method"})

FAST_PATH_WITHOUT_GRAD = {"torch.nn.Transformer": 1, "torch.nn.MultiheadAttention": 3}
"""Modules whose names start so give other values under a mask once grad is off; and their inputs before any mask."""

WEIGHT_CACHES = "torch*.autocast torch.nn.utils.parametrize.cached"
"""Context managers under which one pass computes weights for the next, with or without their graph."""

_COMPARISONS = "{eq,ne,lt,le,gt,ge,isnan,isinf,isfinite,logical_and,logical_or,logical_not,logical_xor,isin}"
_SIZED_BY_DATA = "{nonzero,argwhere,unique,unique_consecutive,masked_select,bincount,repeat_interleave}"
_TYPED_TENSORS = "{Float,Double,Half,Long,Int,Byte,Bool}Tensor"

TABLE: Table = {
    # The device and the clock
    (T.STARTS_CUDA, T.RETURNS_PLAIN): """
        torch.cuda.{init,set_device,current_device,get_device_name,get_device_properties,get_device_capability,
        mem_get_info,is_bf16_supported,set_per_process_memory_fraction,get_rng_state} torch.backends.cudnn.version
    """,
    (T.STARTS_CUDA, T.RETURNS_OBJECT): """
        torch.cuda.{Stream,current_stream,default_stream} torch.{cuda.amp,amp}.GradScaler torch.GradScaler
    """,
    (T.STARTS_CUDA, T.IS_HARMLESS): "torch.cuda.amp.autocast",
    (T.STARTS_CUDA, T.WAITS, T.RETURNS_PLAIN): "torch.{cuda,accelerator}.synchronize",
    (T.STARTS_CUDA, T.RETURNS_TENSOR): "torch.Tensor.pin_memory",
    (T.STARTS_CUDA, T.RETURNS_NEW_TENSOR): f"torch.cuda.{_TYPED_TENSORS}",
    (T.WAITS, T.RETURNS_PLAIN): """
        torch.{mps,xpu,npu}.synchronize torch.cuda.empty_cache torch.distributed.{barrier,all_gather_object}
        torch.cuda.{Event,Stream,current_stream,default_stream}.{synchronize,query}
        torch.{cuda.amp.,amp.,}GradScaler.get_scale
    """,
    (T.WAITS, T.TRAINS, T.RETURNS_PLAIN): "torch.{cuda.amp.,amp.,}GradScaler.step",
    (T.WAITS, T.IS_HARMLESS): "torch.profiler.profile torch.autograd.profiler.profile",
    (T.WAITS, T.RETURNS_TENSOR): f"""
        torch.{{Tensor.,}}{_SIZED_BY_DATA} torch.nn.functional.{{one_hot,ctc_loss}} torchvision.ops.{{nms,batched_nms}}
        torch.{{svd,inverse,cholesky}} torch.linalg.{{svd,inv,cholesky,eig,eigh,solve,lstsq,pinv}}
        torch.nn.utils.rnn.{{pack_padded_sequence,pad_packed_sequence}}
    """,
    (T.WAITS, T.RETURNS_OBJECT): "torch.distributions.*",  # it validates its arguments
    (T.RETURNS_OBJECT,): """
        torch.cuda.Event torch.optim.lr_scheduler.* torch.Generator torch.utils.data.*
        torchvision.{transforms,datasets}.[A-Z]* torchaudio.datasets.*
    """,
    (T.LAUNCHES_PROCESS,): "torch.multiprocessing.{Process,Pool,get_context}",
    (T.JOINS_RANKS, T.RETURNS_PLAIN): "torch.distributed.{init_process_group,get_rank}",
    (T.JOINS_RANKS,): "torch.nn.DistributedDataParallel",
    # Autograd
    (T.DISABLES_GRAD,): "torch.{no_grad,inference_mode}",
    (T.DIFFERENTIATES, T.RETURNS_TENSOR): "torch.autograd.{grad,backward} torch.Tensor.backward",
    (): """
        torch.autograd.{functional.*,gradcheck,gradgradcheck} torch.func.* torch.vmap torch.Tensor.{register_hook,
        retain_grad} torch.distributed.{autograd,rpc,pipelining}.* torch.utils.benchmark.*
        torch.cuda.make_graphed_callables
    """,
    # Randomness
    (T.SEEDS_TORCH, T.SEEDS_CUDA, T.RETURNS_PLAIN): """
        torch.{manual_seed,set_rng_state,default_generator.manual_seed}
    """,
    (T.SEEDS_CUDA, T.RETURNS_PLAIN): "torch.cuda.{manual_seed,manual_seed_all,set_rng_state}",
    (T.DRAWS_TORCH, T.RETURNS_NEW_TENSOR, T.MAKES_UP_DATA): "torch.{rand,randn,randint,randperm}",
    (T.DRAWS_TORCH, T.DRAWS_ONE_VALUE): "torch.randint",
    (T.DRAWS_TORCH, T.RETURNS_DETACHED): """
        torch.{rand_like,randn_like,randint_like,bernoulli,multinomial,poisson} torch.Tensor.{bernoulli,multinomial}
        torch.distributions.*.sample
    """,
    (T.DRAWS_TORCH, T.RETURNS_TENSOR): """
        torch.normal torch.nn.functional.gumbel_softmax torch.distributions.*.rsample
        torch.Tensor.{normal_,uniform_,random_,bernoulli_,exponential_}
    """,
    (T.DRAWS_TORCH, T.RETURNS_ARGUMENT): "torch.utils.data.random_split",
    (T.DRAWS_WHEN_USED, T.RETURNS_OBJECT): """
        torch.utils.data.{RandomSampler,SubsetRandomSampler,WeightedRandomSampler}
        torchvision.transforms.{Random*,ColorJitter,AutoAugment,RandAugment,TrivialAugmentWide}
    """,
    # Tensors
    (T.RETURNS_TENSOR,): """
        torch.* torch.Tensor.* torch.distributions.*.* torch.distributions.kl* torchvision.{ops,transforms}.*
        torchvision.utils.make_grid torch.{cuda.amp.,amp.,}GradScaler.scale torch.nn.{functional,utils,init}.*
        torchaudio.{functional,compliance}.*
    """,
    (T.RETURNS_TENSOR, T.IS_HEAVY): """
        torch.{Tensor.,}{matmul,mm,bmm,addmm,baddbmm,mv,sort} torch.{einsum,cdist,tensordot,spmm,stft} torch.fft.*
        torch.sparse.mm torch.nn.functional.{linear,conv1d,conv2d,conv3d,conv_transpose1d,conv_transpose2d,
        conv_transpose3d,scaled_dot_product_attention}
    """,
    (T.RETURNS_NEW_TENSOR,): f"""
        torch.{{tensor,Tensor,from_numpy,arange,linspace,eye}} torch.{_TYPED_TENSORS}
        torchvision.transforms.functional.{{to_tensor,pil_to_tensor}}
    """,
    (T.RETURNS_NEW_TENSOR, T.MAKES_UP_DATA): "torch.{zeros,ones,empty,full}",
    (T.RETURNS_DETACHED,): """
        torch.Tensor.{detach,long,int,short,new,new_tensor} torch.{Tensor.,}{argmax,argmin,argsort}
    """,
    (T.RETURNS_DETACHED, T.IGNORES_VALUES): """
        torch.{zeros,ones,empty,full}_like torch.Tensor.new_{zeros,ones,empty,full}
    """,
    (T.RETURNS_MASK,): f"torch.{{Tensor.,}}{_COMPARISONS} torch.Tensor.{{bool,byte}}",
    (T.RETURNS_PLAIN,): """
        torch.Tensor.{item,tolist,numpy} torch.{Tensor.,}{equal,allclose} torch.save torch.testing.*
        torch.utils.tensorboard.* torchvision.utils.save_image torchvision.io.* torchaudio.{save,load}
        torchvision.transforms.functional.to_pil_image torch.{cuda,backends,distributed,onnx,version,mps}.*
        torch.{set,get,use,is}_* torch.{seed,initial_seed,finfo,iinfo,Size} torch.autograd.set_detect_anomaly
        torch.multiprocessing.set_* torch.hub.{set_dir,get_dir,download_url_to_file}
    """,
    (T.RETURNS_PLAIN, T.IGNORES_VALUES): """
        torch.Tensor.{size,dim,ndimension,numel,nelement,element_size,stride,get_device,is_contiguous,data_ptr,
        is_floating_point} torch.{numel,is_tensor,is_floating_point}
    """,
    (T.RETURNS_ARGUMENT,): """
        torch.compile torch.jit.{script,trace} torch.nn.{DistributedDataParallel,SyncBatchNorm.convert_sync_batchnorm}
        torch.nn.utils.{weight_norm,spectral_norm,parametrizations.*} torch.distributed.fsdp.FullyShardedDataParallel
    """,
    (T.IS_HARMLESS,): """
        torch.{load,autocast,amp.*,cuda.amp.*,jit.*,hub.*,profiler.*,autograd.profiler.*,utils.*,_dynamo.*,fx.*,
        compiler.*,quantization.*,ao.*,cuda.device,cuda.stream,ops.*,_C.*} torch.optim.swa_utils.*
        torch.distributed.elastic.* torch.nn.utils.parametrize.cached
    """,
    # Modules, data and optimizers
    (T.MAKES_MODULE,): """
        torch.nn.[A-Z]* torch.jit.ScriptModule torchaudio.transforms.* torch.nn.{LayerNorm,GroupNorm}
    """,
    (T.MAKES_MODULE, T.HAS_WEIGHTS): """
        torch.nn.{BatchNorm1d,BatchNorm2d,BatchNorm3d,SyncBatchNorm,LayerNorm,GroupNorm,RMSNorm,PReLU}
    """,
    (T.MAKES_MODULE, T.HAS_WEIGHTS, T.DRAWS_TORCH): """
        torch.nn.{Linear,Bilinear,Conv*,Lazy*,Embedding,EmbeddingBag,RNN,LSTM,GRU,RNNCell,LSTMCell,GRUCell,
        MultiheadAttention,Transformer*} torchvision.ops.{DeformConv2d,MLP,FeaturePyramidNetwork}
    """,
    (T.MAKES_MODULE, T.HAS_WEIGHTS, T.DRAWS_TORCH, T.IS_PRETRAINED_ON_REQUEST): "torchvision.models.*",
    (T.MAKES_MODULE, T.HAS_WEIGHTS, T.WAITS_IN_FORWARD): "torchvision.models.detection.*",
    (T.IS_HARMLESS, T.IS_PLAIN_BASE): """
        torch.utils.data.{Dataset,IterableDataset,Sampler} torchvision.models.*_Weights*
        torchvision.models.detection.*_Weights* torchvision.models._utils.*
    """,
    (T.MAKES_MODULE, T.MAKES_CONTAINER): "torch.nn.{Sequential,ModuleList,ModuleDict,ParameterList,ParameterDict}",
    (T.MAKES_CONTAINER,): """
        torchvision.transforms.{Compose,Lambda} torch.utils.data.{Subset,ConcatDataset,BatchSampler}
    """,
    (T.MAKES_LOADER,): "torch.utils.data.DataLoader",
    (T.MAKES_OPTIMIZER,): "torch.optim.*",
}
