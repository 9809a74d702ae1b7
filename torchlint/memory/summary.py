"""The answer as plain data. It is the JSON output, and the text report is made from it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from torchlint.memory.estimate import Estimate
from torchlint.memory.trace import CATEGORIES, Block, Place, total

LARGEST_TENSORS = 8
NEGLIGIBLE_SHARE = 0.001
DURING = {"forward": "the forward pass", "backward": "the backward pass", "optimizer": "optimizer.step()"}
KINDS = {"checkpoint": "checkpoint", "weight copy": "autocast copy", "growth": "projected growth"}


def summarize(answer: Estimate) -> dict[str, Any]:
    failure, trace, room = answer.failure, answer.trace, answer.room
    alive = [] if failure else answer.alive
    last = _peak_maker(alive)
    is_projected = any(block.role == "growth" for block in trace.blocks)
    return {
        "fits": answer.fits,
        "ran_to_end": trace.ran_to_end,
        "peak_bytes": None if failure else answer.peak,
        "peak_method": None if failure else "calculated" if is_projected else "simulated",
        "peak_location": last and {**_place(last.place), "during": DURING.get(last.phase), "layer": last.layer or None},
        "gpu": answer.card.name,
        "gpu_memory_bytes": answer.card.memory,
        "context_bytes": answer.context,
        "available_bytes": room,
        "breakdown": None if failure else {name: total(b for b in alive if b.category == name) for name in CATEGORIES},
        "largest_tensors": _largest(alive),
        "largest_activations": _largest(block for block in alive if block.category == "activations"),
        "live_checkpoints": _checkpoints(alive),
        "batch_size": answer.batch,
        "largest_batch_size": answer.largest_batch,
        "batch_size_can_help": None if answer.fits or answer.largest_batch is None else answer.largest_batch > 0,
        "peak_bytes_at_batch_size_1": answer.peak_with_one_sample,
        "remedies": [
            {
                "name": each.name,
                "description": each.description,
                "peak_bytes": each.peak,
                "fits": room is not None and each.peak <= room,
                "method": each.method,
                **_place(each.place),
            }
            for each in answer.remedies
        ],
        "placeholder_branches": [
            {**_place(each.place), "inside": each.inside and _place(each.inside)} for each in answer.branches
        ],
        "notes": [{"text": note.text, **_place(note.place)} for note in trace.notes],
        "cannot_tell": failure and {"kind": failure.kind, "reason": failure.reason, **_place(failure.place)},
        "confinement": trace.confinement,
        "torch_version": trace.torch_version,
    }


def _peak_maker(alive: list[Block]) -> Block | None:
    """The allocation that makes the peak. A few scalars after it do not count."""
    negligible = total(alive) * NEGLIGIBLE_SHARE
    for block in reversed(alive):
        negligible -= block.size
        if negligible < 0:
            return block
    return None


def _place(place: Place | None) -> dict[str, Any]:
    if place is None:
        return {"file": None, "line": None}
    return {"file": place[0].removeprefix(os.path.join(os.getcwd(), "")), "line": place[1]}


def _largest(blocks: Iterable[Block]) -> list[dict[str, Any]]:
    """Tensors that differ only in their layer are counted together."""
    groups: dict[Any, list[Block]] = {}
    for block in blocks:
        kind = KINDS.get(block.role, block.category)
        groups.setdefault((block.size, block.shape, block.dtype, kind, block.place, block.operator), []).append(block)
    largest = sorted(groups.items(), key=lambda group: (-group[0][0], -len(group[1])))[:LARGEST_TENSORS]
    return [
        {
            "bytes": size,
            "count": len(members),
            "shape": shape,
            "dtype": dtype,
            "kind": kind,
            "operator": operator,
            "layers": list(dict.fromkeys(each.layer for each in members if each.layer)),
            **_place(place),
        }
        for (size, shape, dtype, kind, place, operator), members in largest
        if size
    ]


def _checkpoints(alive: list[Block]) -> list[dict[str, Any]]:
    loaded = [block for block in alive if block.role == "checkpoint"]
    places = dict.fromkeys(block.place for block in loaded)
    return [{"bytes": total(block for block in loaded if block.place == place), **_place(place)} for place in places]
