"""Library calls that bear on how fast a loop runs. Names are spelled as in the tables."""

FILLING_FACTORIES = "torch.{zeros,ones,empty,full,eye}"
"""These give the same values on any device."""
OTHER_FACTORIES = "torch.{rand,randn,randint,randperm,arange,linspace}"

LOADER_PARAMETERS = (
    *("dataset", "batch_size", "shuffle", "sampler", "batch_sampler", "num_workers", "collate_fn", "pin_memory"),
    *("drop_last", "timeout"),
)
OLD_PREFETCH_FACTOR = 2
PREFETCH_IS_NONE_SINCE = (2, 0)
"""Before that, a loader without workers accepts the old default."""
IN_MEMORY_DATA_SETS = frozenset({"torch.utils.data.TensorDataset"})

MIXED_PRECISION = "torch.{autocast,amp.*,cuda.amp.*,GradScaler,set_default_dtype} apex.amp.* apex.fp16_utils.*"
COMPILATION = "torch.{compile,jit.script,jit.trace,_dynamo.optimize,cuda.make_graphed_callables}"
TUNING_FRAMEWORKS = "accelerate.Accelerator lightning.{Trainer,Fabric} transformers.Trainer deepspeed.initialize"
"""Their own settings choose the precision and the compiler."""
DETERMINISM_REQUESTS = "torch.use_deterministic_algorithms transformers.enable_full_determinism"
CONVOLUTIONS = "torch.nn.Conv* torchvision.models.*"
BENCHMARKED_KERNELS = "torch.{Tensor.,}{matmul,mm,bmm,addmm} torch.einsum torch.nn.functional.* torch.fft.*"
ANOMALY_SWITCHES = "torch.{autograd.,autograd.anomaly_mode.,}{set_detect_anomaly,detect_anomaly,set_anomaly_enabled}"

SUMMARY_WRITER = "torch.utils.tensorboard.{writer.,}SummaryWriter"
"""tensorboardX's own class closes itself at exit."""
