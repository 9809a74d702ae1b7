"""What would make a run fit. A simulated remedy is another run of the script; a calculated one is a replay."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from torchlint.memory.scaling import LORA_RANK, Factor, Scaling, is_foreach_scratch
from torchlint.memory.trace import Place, Trace, find_peak, total

WORTHWHILE_SAVING = 0.02
GPU_COUNTS = (2, 4, 8, 16, 32, 64)
Rerun = Callable[..., Trace | None]  # runs the script again with changes; None if that gave no answer


class Remedy(NamedTuple):
    name: str
    description: str
    peak: int
    method: str = "calculated"
    place: Place | None = None
    batch: int | None = None


class Remedies:
    def __init__(self, trace: Trace, scaling: Scaling, room: int, rerun: Rerun) -> None:
        self.trace, self.scaling, self.room, self.rerun = trace, scaling, room, rerun
        self.trains = any(block.phase == "backward" for block in trace.blocks)

    def searches(self) -> list[Callable[[], list[Remedy]]]:
        """They are independent, and the slow ones may run side by side."""
        return [self._smaller_batch, self._no_grad, self._checkpointing, self._calculated]

    def is_worthwhile(self, peak: int) -> bool:
        return peak <= self.room or peak < self.scaling.peak.size * (1 - WORTHWHILE_SAVING)

    def _simulated(self, **changes: Any) -> int | None:
        trace = self.rerun(**changes)
        return find_peak(trace.blocks).size if trace else None

    def _smaller_batch(self) -> list[Remedy]:
        scaling = self.scaling
        size = scaling.largest_batch(self.room)
        if not size:
            return []
        peak, method = scaling.peak_at_batch(size), "calculated"
        while self.trace.can_change_batch and (trace := self.rerun(batch=size)):
            again = Scaling(trace)
            if max(block.batch for block in trace.blocks) != size:
                break  # the script went its own way
            peak, method = again.peak.size, "simulated"
            if peak <= self.room:
                break
            size = min(again.largest_batch(self.room) or 0, size - 1)
            if not size:
                return []
            peak, method = again.peak_at_batch(size), "calculated"
        return [Remedy("batch_size", f"batch size {size}, the largest that fits", peak, method, batch=size)]

    def _no_grad(self) -> list[Remedy]:
        sites = self.trace.unused_graphs
        peak = self._simulated(no_grad=sites) if sites else None
        if peak is None:
            return []
        lines = {block.place for block in self.scaling.alive}
        place = next((site[:2] for site in sites if site[:2] in lines), sites[-1][:2])
        return [Remedy("no_grad", "`torch.no_grad()` where no backward pass follows", peak, "simulated", place)]

    def _checkpointing(self) -> list[Remedy]:
        activations = total(block for block in self.scaling.alive if block.category == "activations")
        if not self.trains or activations < 2 * WORTHWHILE_SAVING * self.scaling.peak.size:
            return []
        peak = self._simulated(checkpointing=True)
        description = "gradient checkpointing of the model's blocks"
        return [] if peak is None else [Remedy("checkpointing", description, peak, "simulated")]

    def _calculated(self) -> list[Remedy]:
        changes = list(self._changes())
        found = [Remedy(name, text, self.scaling.peak_with([factor])) for name, text, factor in changes]
        if len(changes) > 1 and all(remedy.peak > self.room for remedy in found):
            peak = self.scaling.peak_with([factor for _, _, factor in changes])
            if peak <= self.room:
                found.append(Remedy("combined", " + ".join(text.split(",")[0] for _, text, _ in changes), peak))
        return [*found, *self._sharding()]

    def _changes(self) -> Iterator[tuple[str, str, Factor]]:
        scaling = self.scaling
        if any(block.role == "checkpoint" for block in scaling.alive):
            text = 'load the checkpoint with `map_location="cpu"`'
            yield "free_checkpoint", text, lambda block: block.role != "checkpoint"
        if any(block.dtype == "float32" and len(block.shape) > 1 for block in scaling.weights):
            yield "bf16_weights", "bf16 weights, `model.to(torch.bfloat16)`", scaling.bfloat16()
        if any(map(is_foreach_scratch, scaling.alive)):
            yield "foreach_false", "`foreach=False` in the optimizer", scaling.without_foreach()
        matrices = total(block for block in scaling.weights if len(block.shape) == 2)
        is_adapted = any("lora_" in block.layer for block in scaling.weights)
        if self.trains and not is_adapted and 2 * matrices > total(scaling.weights):
            yield "lora", f"LoRA of rank {LORA_RANK}, on the linear layers", scaling.lora()

    def _sharding(self) -> list[Remedy]:
        for gpus in GPU_COUNTS:
            factor, gathered = self.scaling.sharded(gpus)
            peak = self.scaling.peak_with([factor], gathered)
            if peak <= self.room:
                return [Remedy("sharding", f"sharding over {gpus} such GPUs (FSDP or ZeRO-3), on each", peak)]
        return []
