"""What the rules about gradients and the training step may import."""

from torchlint.evidence.accumulation import unscaled_accumulations
from torchlint.evidence.clearing import uncleared_steps
from torchlint.evidence.clipping import scaled_clips, stray_clips
from torchlint.evidence.losses import places_that_keep, retentions
from torchlint.evidence.scalers import skipped_updates, stale_scalers
from torchlint.evidence.schedules import early_schedules
from torchlint.evidence.severed_losses import severed_backwards, stranded_passes
from torchlint.evidence.timeline import notes
from torchlint.evidence.updates import missing_steps, wiped_gradients
from torchlint.flow.topics.gradient_events import Action, Kind
from torchlint.repair.detach import detach_kept
from torchlint.repair.training import (
    clear_after_step,
    clear_gradients,
    clip_before_step,
    divide_loss,
    schedule_after_step,
    take_step,
    unscale_before_clip,
    update_scaler,
)

__all__ = [
    "Action",
    "Kind",
    "clear_after_step",
    "clear_gradients",
    "clip_before_step",
    "detach_kept",
    "divide_loss",
    "early_schedules",
    "missing_steps",
    "notes",
    "places_that_keep",
    "retentions",
    "scaled_clips",
    "schedule_after_step",
    "severed_backwards",
    "skipped_updates",
    "stale_scalers",
    "stranded_passes",
    "stray_clips",
    "take_step",
    "uncleared_steps",
    "unscale_before_clip",
    "unscaled_accumulations",
    "update_scaler",
    "wiped_gradients",
]
