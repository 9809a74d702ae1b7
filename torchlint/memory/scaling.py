"""Calculated peaks: the recorded allocations are replayed, each with the size that a change would give it."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence

from torchlint.memory.trace import Block, Trace, find_peak, levels

Factor = Callable[[Block], float]
LORA_RANK = 8
LARGEST_BATCH = 1 << 20
TRAINED_STATE = ("gradients", "optimizer_state")
STATE = ("weights", *TRAINED_STATE)


def is_foreach_scratch(block: Block) -> bool:
    return block.phase == "optimizer" and block.category == "temporaries" and block.operator.startswith("_foreach")


class Scaling:
    def __init__(self, trace: Trace) -> None:
        self.blocks = trace.blocks
        self.peak = find_peak(self.blocks)
        self.alive = [block for block in self.blocks if block.is_alive_at(self.peak.time)]
        self.weights = [block for block in self.alive if block.role == "weight"]
        self.weight_shapes = {shape for block in self.weights for shape in (block.shape, block.shape[::-1])}
        batches = [block.batch for block in self.blocks if block.batch]
        at_peak = [block.batch for block in self.alive if block.batch and block.category == "activations"]
        self.batch = at_peak[-1] if at_peak else batches[0] if batches else None

    def peak_with(self, factors: Sequence[Factor], extra: int = 0) -> int:
        return (
            find_peak(self.blocks, lambda block: math.prod((f(block) for f in factors), start=block.size)).size + extra
        )

    def _follows_weights(self, block: Block) -> bool:
        """A gradient on its way, or the optimizer's scratch: it has the size of a weight, whatever the batch."""
        is_temporary = block.category == "temporaries" and block.role != "weight copy"
        is_scratch = block.phase == "optimizer" or block.operator.startswith("_foreach")
        return is_scratch or (is_temporary and block.shape in self.weight_shapes)

    def _is_trained_state(self, block: Block) -> bool:
        return block.category in TRAINED_STATE or (block.role != "weight" and self._follows_weights(block))

    def _batch_behind(self, block: Block) -> int:
        """The batch size that the block is proportional to, or 0."""
        batch, category = block.batch or self.batch or 1, block.category
        if category in STATE or block.role in ("weight copy", "checkpoint") or self._follows_weights(block):
            return 0
        if category == "other" and block.role != "growth":
            return batch if batch in block.shape[:2] else 0
        is_derived_weight = block.shape in self.weight_shapes and block.shape[:1] != (batch,)
        return 0 if is_derived_weight or not block.shape else batch

    @functools.cached_property
    def _levels_by_batch(self) -> dict[int, list[float]]:
        groups: dict[int, list[Block]] = {}
        for block in self.blocks:
            groups.setdefault(self._batch_behind(block), []).append(block)
        end = max(block.born for block in self.blocks)
        return {batch: levels(blocks, end=end) for batch, blocks in groups.items()}

    def peak_at_batch(self, size: int) -> int:
        """A smaller batch caps the script's others, such as its validation's. A larger one raises them in step."""
        main, scaled = self.batch or 1, []
        for batch, in_use in self._levels_by_batch.items():
            factor = 1 if not batch else size / main if size > main else min(size, batch) / batch
            scaled.append([factor * level for level in in_use])
        return round(max(map(sum, zip(*scaled, strict=True))))

    def largest_batch(self, room: int) -> int | None:
        """None if the batch has no bearing on the peak; 0 if even one sample is too much."""

        def fits(size: int) -> bool:
            return self.peak_at_batch(size) <= room

        if self.batch is None:
            return None
        low, high = (self.batch, 2 * self.batch) if self.peak.size <= room else (0, self.batch)
        while low and fits(high):
            if high > LARGEST_BATCH:
                return None
            low, high = high, 4 * high
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if fits(middle) else (low, middle)
        return low

    def bfloat16(self) -> Factor:
        """Under autocast the activations stay as they are, and the weights' copies go."""
        has_autocast = any(block.role == "weight copy" for block in self.blocks)

        def factor(block: Block) -> float:
            if block.role == "weight copy":
                return 0
            is_halved = block.category in STATE or self._follows_weights(block) or not has_autocast
            return 0.5 if is_halved and block.dtype == "float32" and block.role != "checkpoint" else 1

        return factor

    def without_foreach(self) -> Factor:
        """One weight at a time: the largest needs two temporaries."""
        scratch = [block for block in self.blocks if is_foreach_scratch(block)]
        share = min(1, 2 * max(block.size for block in scratch) / (find_peak(scratch).size or 1)) if scratch else 1
        return lambda block: share if is_foreach_scratch(block) else 1

    def lora(self) -> Factor:
        """Every matrix but the embeddings is adapted. The rest is frozen, and the activations stay."""
        tables = {block.layer for block in self.blocks if block.operator == "embedding"}

        def factor(block: Block) -> float:
            if not self._is_trained_state(block):
                return 1
            if len(block.shape) != 2 or block.layer.rpartition(".")[0] in tables or not math.prod(block.shape):
                return 0
            return min(1, LORA_RANK * sum(block.shape) / math.prod(block.shape))

        return factor

    def sharded(self, gpus: int) -> tuple[Factor, int]:
        """Each GPU holds its share of the state, and gathers a whole layer with its gradients while it works on it."""
        layers: Counter[str] = Counter()
        for block in self.weights:
            parts = block.layer.split(".")
            depth = next((at + 1 for at, part in enumerate(parts) if part.isdigit()), len(parts) - 1)
            layers[".".join(parts[:depth])] += block.size

        def factor(block: Block) -> float:
            return 1 / gpus if block.category in STATE or block.phase == "optimizer" else 1

        return factor, 2 * max(layers.values(), default=0)
