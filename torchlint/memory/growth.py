"""A loop that keeps more in each iteration has its peak at its end."""

from __future__ import annotations

import itertools

from msgspec.structs import replace

from torchlint.memory.cards import format_size
from torchlint.memory.trace import Block, Failure, Growth, Note, Trace, find_peak, levels

COUNTS_FOR_A_PACE = 5  # a countdown that hardly moves in so many is another loop's


def project_growth(trace: Trace, room: int | None) -> Failure | None:
    """Add to the trace what the rest of the loop would keep, or say why that cannot be told."""
    if trace.growth is None:
        return None
    block = _growth_per_iteration(trace.blocks, trace.growth)
    left, goes_on = _iterations_left(trace.growth.countdown)
    said = f"grows by {format_size(block.size)} in each iteration"
    peak = find_peak(trace.blocks).size
    is_full = room is not None and peak + block.size * (left or 0) > room
    if left is not None and (is_full or not goes_on):
        trace.blocks.append(replace(block, size=block.size * left))
        text = f"The peak is calculated for the end of the loop, {left} iterations beyond those that ran."
        trace.notes.append(Note(f"Memory {said}. {text}", block.place))
    elif is_full:
        trace.notes.append(Note(f"Memory still {said}, so the real peak is higher.", block.place))
    else:
        reason = f"the peak does not settle: memory {said} of a loop of unknown length, from {format_size(peak)}"
        if room is not None and block.size:
            reason += f". The card would be full after {(room - peak) // block.size} more"
        return Failure("unsettled", reason, block.place)
    return None


def _iterations_left(countdown: list[int | None]) -> tuple[int | None, bool]:
    """How often memory will grow before the script's loop ends, and whether it has outgrown such an end before."""
    if countdown[-1] is None:
        return None, False
    known = [left for left in countdown if left is not None]
    restarts = [at for at in range(1, len(known)) if known[at] > known[at - 1]]
    latest = known[restarts[-1] :] if restarts else known
    # One round of the script's loop may call the model twice, and a step may take several batches.
    ticks = [at for at in range(1, len(latest)) if latest[at] < latest[at - 1]]
    if len(ticks) > 1:
        return latest[-1] * (ticks[-1] - ticks[0]) // (latest[ticks[0]] - latest[ticks[-1]]), bool(restarts)
    return latest[-1] if len(latest) < COUNTS_FOR_A_PACE else None, bool(restarts)


def _growth_per_iteration(blocks: list[Block], growth: Growth) -> Block:
    """What each iteration adds to its peak, as a block that is alive in the last one."""
    in_use = levels(blocks)
    peaks = [max(in_use[start + 1 : end + 1], default=0) for start, end in itertools.pairwise(growth.clocks)]
    start, end = growth.clocks[-3:-1]
    kept = [block for block in blocks if start < block.born <= end and block.died is None]
    latest = [block for block in blocks if block.born > end and block.died is None]
    example = max(kept or latest or blocks[-1:], key=lambda block: block.size)
    slope = (peaks[-1] - peaks[0]) / (len(peaks) - 1)
    size = max(slope, sum(block.size for block in kept) if slope <= 0 else 0)
    return replace(example, size=round(size), born=end + 1, died=None, role="growth")
