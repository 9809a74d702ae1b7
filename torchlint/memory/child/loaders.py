"""DataLoaders load in this process, and end early once more batches would show nothing new."""

from __future__ import annotations

import contextlib
import heapq
import inspect
import weakref
from collections import deque
from collections.abc import Mapping
from typing import Any

import torch
from torch.utils.data import DataLoader, dataloader
from torch.utils.data._utils import worker

from . import variants
from .ledger import LEDGER
from .patching import Function, around, returning
from .progress import PROGRESS, Effort

SEARCHING = Effort(10_000, 2)
MOST_BATCHES, MOST_BYTES = 500, 256 << 20
MOVED_FORWARD = 4  # two optimizer steps of two batches
_searched: weakref.WeakSet[Any] = weakref.WeakSet()


class _Batches(dataloader._SingleProcessDataLoaderIter):
    def __init__(self, loader: Any) -> None:
        self.loader, self.served, self.first_size = loader, 0, 0
        self.waiting: deque[Any] = deque()
        self.start, self.backward_passes = Effort.so_far(), PROGRESS.backward_passes
        workers, timeout = loader.num_workers, loader.timeout
        vars(loader).update(num_workers=0, timeout=0, pin_memory=False)
        try:
            super().__init__(loader)
        finally:
            vars(loader).update(num_workers=workers, timeout=timeout)
        self.worker = workers and worker.WorkerInfo(id=0, num_workers=1, seed=0, dataset=loader.dataset)
        if workers and loader.worker_init_fn:
            self._as_worker(loader.worker_init_fn, 0)

    def __next__(self) -> Any:
        PROGRESS.check()
        PROGRESS.batches_left = None
        variants.see_loader(0)
        if PROGRESS.may_end_loader(self.served, self.start, self.backward_passes):
            raise StopIteration
        batch = self.waiting.popleft() if self.waiting else self._fetch()
        self.served += 1
        variants.see_loader(self.loader.batch_size or getattr(self.loader.batch_sampler, "batch_size", None) or 0)
        with contextlib.suppress(TypeError, NotImplementedError):
            PROGRESS.batches_left = len(self.loader) - self.served
        return batch

    def _fetch(self) -> Any:
        batch = self._as_worker(super().__next__)
        self.first_size = self.first_size or _size(batch)
        if _size(batch) == self.first_size or self.loader in _searched:
            return batch
        _searched.add(self.loader)
        self.waiting.extend(self._largest_first(batch))
        return self.waiting.popleft()

    def _largest_first(self, batch: Any) -> list[Any]:
        """The run takes only a few batches. If they differ in size, those should be the largest."""
        batches, size, start = [batch], _size(batch), Effort.so_far()
        with contextlib.suppress(StopIteration):
            while len(batches) < MOST_BATCHES and size < MOST_BYTES and not SEARCHING.is_spent_since(start):
                batches.append(self._as_worker(super().__next__))
                size += _size(batches[-1])
        if len(batches) == 1:  # only the last batch, which is often short
            return batches
        PROGRESS.settled_at = PROGRESS.settled_at and PROGRESS.settled_at.plus_work_since(start, 1)
        LEDGER.note("The batches differ in size. The largest of those read ahead ran first; a larger one needs more.")
        largest = heapq.nlargest(MOVED_FORWARD, range(len(batches)), key=lambda at: _size(batches[at]))
        return [batches[at] for at in largest] + [each for at, each in enumerate(batches) if at not in largest]

    def _as_worker(self, function: Function, *args: Any) -> Any:
        worker._worker_info = self.worker or None
        try:
            return function(*args)
        finally:
            worker._worker_info = None


def _size(batch: Any) -> int:
    if isinstance(batch, (Mapping, list, tuple)):
        return sum(map(_size, batch.values() if isinstance(batch, Mapping) else batch))
    return batch.numel() * batch.element_size() if isinstance(batch, torch.Tensor) else 0


def install() -> None:
    DataLoader.__iter__ = lambda self: _Batches(self)  # type: ignore[method-assign]
    DataLoader.check_worker_number_rationality = returning(None)  # type: ignore[method-assign]

    # A worker would collate into shared memory, which no other process needs here, and which Landlock refuses.
    around(torch.UntypedStorage, "_new_shared")(lambda original, cls, size, **options: cls(size, **options))

    @around(DataLoader, "__init__")
    def initialize(original: Function, *args: Any, **kwargs: Any) -> None:
        call = inspect.signature(original).bind(*args, **kwargs)
        if call.arguments.get("batch_size"):
            call.arguments["batch_size"] = variants.batch_size(call.arguments["batch_size"])
        original(*call.args, **call.kwargs)
