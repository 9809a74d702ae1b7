"""Programs that run as several processes: where a rank comes from, and what all ranks must do together."""

from __future__ import annotations

RANK_FUNCTIONS = """
    {torch.distributed,deepspeed.comm}.get_{rank,local_rank,node_local_rank} horovod.torch.{rank,local_rank}
"""
RANK_VARIABLES = frozenset(
    {"RANK", "LOCAL_RANK", "SLURM_PROCID", "SLURM_LOCALID", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"}
)
RANK_OPTIONS = frozenset({"--local_rank", "--local-rank"})
"""What `torch.distributed.launch` and DeepSpeed pass to each process."""

RANK_ATTRIBUTES = {
    "accelerate.Accelerator": ("process_index", "local_process_index"),
    "accelerate.PartialState": ("process_index", "local_process_index"),
    "lightning.Fabric": ("global_rank", "local_rank"),
    "lightning.Trainer": ("global_rank", "local_rank"),
}
FIRST_RANK_ATTRIBUTES = {
    "is_main_process": "accelerate.Accelerator",
    "is_local_main_process": "accelerate.Accelerator",
    "is_global_zero": "lightning.Trainer",
}
"""What is true on the first rank alone, and what it shows an object of unknown origin to be."""
LIGHTNING_MODULE = "lightning.LightningModule"
MAKES_ENGINE = "deepspeed.initialize"
ENGINE = "deepspeed.DeepSpeedEngine"

JOIN = "torch.distributed.init_process_group"
DDP = "torch.nn.DistributedDataParallel"
FSDP = "torch.distributed.fsdp.FullyShardedDataParallel"
SAMPLER = "torch.utils.data.DistributedSampler"
LOADER = "torch.utils.data.DataLoader"
WHOLE_SAMPLERS = (".RandomSampler", ".SequentialSampler")
"""How the names end of those that give every rank all the data."""
STARTS_NCCL = f"{DDP} torch.distributed.{{barrier,broadcast,all_reduce,all_gather}}"
SCATTERING_WRAPPERS = f"{DDP} {FSDP} torch.nn.DataParallel"
"""They move their model's inputs to its device."""

COLLECTIVES = {
    "barrier": 0,
    "monitored_barrier": 0,
    "broadcast": 2,
    "broadcast_object_list": 2,
    "all_reduce": 2,
    "reduce": 3,
    "all_gather": 2,
    "all_gather_object": 2,
    "all_gather_single": 2,
    "all_gather_into_tensor": 2,
    "gather": 3,
    "gather_object": 3,
    "scatter": 3,
    "scatter_object_list": 3,
    "reduce_scatter": 3,
    "reduce_scatter_single": 3,
    "reduce_scatter_tensor": 3,
    "all_to_all": 2,
    "all_to_all_single": 4,
}
"""The functions of `torch.distributed` that every rank must call, with the position of `group`. `async_op` follows."""

TRANSFERS = frozenset({"isend", "irecv"})

COLLECTIVE_FUNCTIONS = {
    "accelerate.utils.wait_for_everyone": "barrier",
    "accelerate.utils.{gather,gather_object,pad_across_processes}": "all_gather",
    "accelerate.utils.{broadcast,broadcast_object_list}": "broadcast",
    "accelerate.utils.reduce": "all_reduce",
    "horovod.torch.barrier": "barrier",
    "horovod.torch.{allreduce,allreduce_}": "all_reduce",
    "horovod.torch.{allgather,allgather_object}": "all_gather",
    "horovod.torch.broadcast{,_,_object,_parameters,_optimizer_state}": "broadcast",
}
COLLECTIVE_METHODS = {
    "accelerate.Accelerator": {
        "wait_for_everyone": "barrier",
        "gather": "all_gather",
        "gather_for_metrics": "all_gather",
        "pad_across_processes": "all_gather",
        "reduce": "all_reduce",
    },
    ENGINE: {"save_checkpoint": "barrier"},
    LIGHTNING_MODULE: {"all_gather": "all_gather"},
    "lightning.Trainer": {"save_checkpoint": "barrier"},
    "lightning.Fabric": {name: name for name in ("barrier", "broadcast", "all_gather", "all_reduce")},
}
"""A framework's functions and methods, and the collective that each runs."""

CHOOSES_DEVICE = """
    torch.cuda.{set_device,device} torch.accelerator.{set_device_index,set_device_idx,device_index}
    torch.set_default_device
"""
PREPARES_FOR_RANKS = "accelerate.Accelerator.prepare lightning.Fabric.{setup,setup_module}"
FRAMEWORKS = """
    accelerate.{Accelerator,PartialState} lightning.{Trainer,Fabric} transformers.{Trainer,TrainingArguments}
    deepspeed.{initialize,init_inference} ignite.distributed.* ray.train.* colossalai.*
"""
"""These choose each rank's device, move batches, and give loaders their samplers."""

USES_CURRENT_DEVICE = "torch.cuda.{synchronize,current_device,Stream,current_stream,mem_get_info}"
RANK_SETTINGS = ("rank", "local_rank", "global_rank")
"""What launchers call a process's rank. Settings that we cannot see into have it under the same names."""
