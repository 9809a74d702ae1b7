"""What the rules about devices and distribution import."""

from torchlint.evidence.collectives import deadlocks
from torchlint.evidence.devices import device_mismatches, index_origin, missing_gpus, shared_gpus
from torchlint.evidence.discards import discarded_results
from torchlint.evidence.handles import unwaited
from torchlint.evidence.samplers import repeated_orders, undivided_data
from torchlint.evidence.variables import late_driver_variables, late_library_variables
from torchlint.evidence.wrappers import idle_wrappers, training_wrappers
from torchlint.flow.topics.gpu_outputs import ArrayFromGpu
from torchlint.knowledge.devices import MOVES, Reader
from torchlint.repair.distributed import set_device, set_epoch
from torchlint.repair.results import assign_result, copy_to_host

__all__ = [
    "MOVES",
    "ArrayFromGpu",
    "Reader",
    "assign_result",
    "copy_to_host",
    "deadlocks",
    "device_mismatches",
    "discarded_results",
    "idle_wrappers",
    "index_origin",
    "late_driver_variables",
    "late_library_variables",
    "missing_gpus",
    "repeated_orders",
    "set_device",
    "set_epoch",
    "shared_gpus",
    "training_wrappers",
    "undivided_data",
    "unwaited",
]
