"""What the rules on repeatable runs import."""

from torchlint.evidence.determinism import conflicting_flags, overridden_seeds
from torchlint.evidence.worker_draws import worker_draws
from torchlint.knowledge.reproducibility import TRAINER_SEED
from torchlint.repair.determinism import pass_seed, turn_benchmark_off

__all__ = ["TRAINER_SEED", "conflicting_flags", "overridden_seeds", "pass_seed", "turn_benchmark_off", "worker_draws"]
