"""Spreads the walks of one analysis over forks of this process."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence, Set

from torchlint.analysis.verdicts import Analysis, Knowledge
from torchlint.analysis.walks import Summary
from torchlint.engine.store import Store
from torchlint.engine.workers import CAN_FORK, Pool, worker_count

# Neighbours import the same files, so each worker unpacks fewer if its shares are long.
SHARES_PER_WORKER = 24
_WALK, _JUDGE = b"w", b"j"


def settle_in_workers(
    analysis: Analysis,
    store: Store,
    entries: Sequence[str],
    targets: Set[str],
    progress: Callable[[int, int], None] | None,
) -> None:
    """Each worker walks its shares, hears what the others' runs reach, and then asks the rules about its own.

    Whatever a worker fails at is left for the analysis to do, and to report.
    """
    project = analysis.project
    count = worker_count(sum(len(project.text(entry)) for entry in entries))
    if count == 1 or not CAN_FORK:
        return
    project.sources.preload(entries)
    size = -(-len(entries) // (count * SHARES_PER_WORKER))
    walked: list[str] = []

    def work(task: bytes) -> bytes:
        if task.startswith(_WALK):
            start = int(task[1:])
            share = entries[start : start + size]
            walked.extend(analysis.walk(share, targets, count))
            return pickle.dumps(analysis.knowledge(share).summaries)
        analysis.walks.adopt(pickle.loads(task[1:]))
        for entry in walked:
            analysis.settle(entry, targets)
        return pickle.dumps(analysis.knowledge([] if store.crashes() else walked))

    tasks = {str(start): _WALK + b"%d" % start for start in range(0, len(entries), size)}
    summaries: dict[str, Summary] = {}
    with Pool(work, count) as pool:
        for done, (_, answer) in enumerate(pool.map(tasks), 1):
            summaries.update(pickle.loads(answer) if isinstance(answer, bytes) else {})
            if progress:
                progress(done, len(tasks))
        answers = list(pool.ask_each(_JUDGE + pickle.dumps(summaries)))
    for answer in answers:
        knowledge: Knowledge = pickle.loads(answer)
        analysis.adopt(knowledge)
    analysis.has_learnt = True
