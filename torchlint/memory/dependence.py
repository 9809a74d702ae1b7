"""Whether a run's shapes were made up, because they followed from a placeholder."""

from __future__ import annotations

from torchlint.memory.trace import Failure, Place, Trace, find_peak

SAME_PEAK = 0.01


def dependence_on_placeholders(trace: Trace, shifted: Trace) -> Failure | None:
    """A second run got other placeholders. If its tensors differ, the first run's were made up too."""
    first, second = _first_shapes(trace), _first_shapes(shifted)
    changed = next((key[0] for key, shape in first.items() if second.get(key, shape) != shape), None)
    if changed is None and shifted.ran_to_end and trace.ran_to_end and first.keys() == second.keys():
        peaks = [find_peak(each.blocks).size for each in (trace, shifted)]
        is_same = abs(peaks[0] - peaks[1]) <= SAME_PEAK * peaks[0]
        changed = None if is_same else next(read.place for read in trace.reads if read.could_size)
    if changed is None:
        return None
    reason = "a shape depends on data: it follows from a number that the script reads from a tensor"
    return Failure("data-dependent", reason, changed)


def _first_shapes(trace: Trace) -> dict[tuple[Place, str, str], tuple[int, ...]]:
    """The first shape that each operator gives on each line, in each layer."""
    seen: dict[tuple[Place, str, str], tuple[int, ...]] = {}
    for block in trace.blocks:
        if block.place and block.role != "growth":
            seen.setdefault((block.place, block.operator, block.layer), block.shape)
    return seen
