"""What the rules on checkpoints import."""

from torchlint.evidence.checkpoints import prefix_mismatches, refusal, unsafe_loads
from torchlint.evidence.load_devices import kept_on_gpu, misplacement
from torchlint.evidence.prefixes import blind_strips
from torchlint.evidence.reportable import reportable
from torchlint.evidence.states import live_states
from torchlint.flow.topics.checkpoint_events import Load
from torchlint.repair.checkpoints import copy_state, load_on_cpu, remove_prefix, set_weights_only

__all__ = [
    "Load",
    "blind_strips",
    "copy_state",
    "kept_on_gpu",
    "live_states",
    "load_on_cpu",
    "misplacement",
    "prefix_mismatches",
    "refusal",
    "remove_prefix",
    "reportable",
    "set_weights_only",
    "unsafe_loads",
]
