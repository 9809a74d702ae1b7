"""What the rules about throughput and benchmarks import."""

from torchlint.evidence.debug_modes import lasting_debug_modes
from torchlint.evidence.reportable import reportable
from torchlint.evidence.steps import in_every_step, untuned_training
from torchlint.evidence.transfers import invariant_uploads
from torchlint.evidence.warmup import cold_benchmarks
from torchlint.flow.topics.benchmarks import EventReading
from torchlint.flow.topics.loaders import BatchUpload, RefusedLoader
from torchlint.flow.topics.transfers import FreshUpload, HostRead
from torchlint.flow.topics.tuning import CacheRelease, Convolution, Lever
from torchlint.flow.topics.writers import WriterOpening
from torchlint.repair.layout import remove_statement
from torchlint.repair.synchronize import wait_for_event
from torchlint.repair.throughput import make_on_device, pin_memory

__all__ = [
    "BatchUpload",
    "CacheRelease",
    "Convolution",
    "EventReading",
    "FreshUpload",
    "HostRead",
    "Lever",
    "RefusedLoader",
    "WriterOpening",
    "cold_benchmarks",
    "in_every_step",
    "invariant_uploads",
    "lasting_debug_modes",
    "make_on_device",
    "pin_memory",
    "remove_statement",
    "reportable",
    "untuned_training",
    "wait_for_event",
]
