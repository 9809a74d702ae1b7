"""One process on one GPU is simulated. Anything wider ends the run."""

from __future__ import annotations

import multiprocessing.process
import os
import sys
import types
from typing import Any

import torch
import torch.distributed as distributed

from .ledger import LEDGER
from .outcome import FACTS, cannot_tell
from .patching import Function, around, returning
from .places import user_place
from .storage import block_of, map_tensors

WITHOUT_EFFECT = ("all_reduce", "broadcast", "reduce", "barrier", "monitored_barrier", "broadcast_object_list")
DONE = types.SimpleNamespace(wait=returning(True), is_completed=returning(True))


def install() -> None:
    for module in (torch.multiprocessing, sys.modules["torch.multiprocessing.spawn"]):
        for name in ("spawn", "start_processes"):
            around(module, name)(_spawn)
    around(torch.nn.DataParallel, "__init__")(_make_data_parallel)
    torch.nn.DataParallel.forward = _forward  # type: ignore[method-assign]
    torch.nn.parallel.data_parallel = lambda module, inputs, *args, **kwargs: module(inputs)

    @around(multiprocessing.process.BaseProcess, "start")
    def start(original: Function, process: Any) -> None:
        FACTS.setdefault("started_process_at", user_place())
        original(process)

    if distributed.is_available():
        _install_process_group()


def _refuse(processes: int) -> None:
    if processes > 1:
        cannot_tell("multi-process", f"a multi-process launch: the script runs as {processes} processes")


def _spawn(original: Function, fn: Function, args: Any = (), nprocs: int = 1, *rest: Any, **options: Any) -> None:
    _refuse(nprocs)
    fn(0, *args)


def _make_data_parallel(
    initialize: Function, wrapper: Any, module: Any, device_ids: Any = None, *args: Any, **options: Any
) -> None:
    if device_ids is not None and len(device_ids) > 1:
        cannot_tell("multi-process", f"DataParallel spreads the model over {len(device_ids)} GPUs; one is simulated")
    LEDGER.note("DataParallel is simulated on one GPU.")
    initialize(wrapper, module, device_ids, *args, **options)


def _forward(self: Any, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = map_tensors(torch.Tensor.cuda, (args, kwargs))
    return self.module(*args, **kwargs)


def _install_process_group() -> None:
    @around(distributed, "init_process_group")
    def initialize(original: Function, *args: Any, **kwargs: Any) -> None:
        from torch.testing._internal.distributed.fake_pg import FakeStore

        size = kwargs.get("world_size", args[3] if len(args) > 3 else -1)
        _refuse(size if size and size > 0 else int(os.environ.get("WORLD_SIZE", "1")))
        original("fake", store=FakeStore(), rank=0, world_size=1)

    def gather(results: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        (results[0] if isinstance(results, list) else results).copy_(tensor)
        return DONE

    functions = {
        **dict.fromkeys(WITHOUT_EFFECT, lambda *args, **kwargs: DONE),
        **dict.fromkeys(("all_gather", "all_gather_into_tensor"), gather),
        "all_gather_object": lambda results, value, *args, **kwargs: results.__setitem__(0, value),
    }
    for name, function in functions.items():
        around(distributed, name)(lambda original, *args, function=function, **kwargs: function(*args, **kwargs))
    distributed.is_nccl_available = returning(True)

    def wrap(self: Any, module: torch.nn.Module, device_ids: Any = None, *args: Any, **options: Any) -> None:
        torch.nn.Module.__init__(self)
        self.module, self.device_ids, self.require_backward_grad_sync = module, device_ids, True
        if not options.get("gradient_as_bucket_view"):
            size = sum(each.nbytes for each in module.parameters() if each.requires_grad)
            self.buckets = torch.empty(size, dtype=torch.uint8, device="cuda")
            if block := block_of(self.buckets):
                block.role, block.layer = "gradient", "DistributedDataParallel's buckets"

    wrapper: Any = torch.nn.parallel.DistributedDataParallel
    wrapper.__init__, wrapper.forward, wrapper.train = wrap, _forward, torch.nn.Module.train
    wrapper.register_comm_hook = wrapper._set_static_graph = returning(None)
