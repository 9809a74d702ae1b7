"""Keeps the findings of the open documents up to date, away from the thread that reads the protocol."""

from __future__ import annotations

import asyncio
import gc
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from torchlint.engine.diagnostics import Diagnostic, Result
from torchlint.engine.stack import on_deep_stack
from torchlint.errors import describe
from torchlint.lsp.documents import Document
from torchlint.lsp.publisher import Publisher
from torchlint.lsp.workspace import Workspace

T = TypeVar("T")

LEAST_POLL_SECONDS, MOST_POLL_SECONDS = 2.0, 30.0
IDLE_SECONDS_PER_SECOND_OF_POLLING = 50
SLOW_CHECK_SECONDS = 0.3
GROWTH_WORTH_COLLECTING = 1.1


class _Superseded(BaseException):
    """Not an Exception, which the engine would report as a crash."""


class Scheduler:
    """All but the work given to `run` happens on the event loop."""

    def __init__(self, publisher: Publisher) -> None:
        self.documents: dict[str, Document] = {}
        """By URI, the one last touched last."""
        self.folders: list[str] = []
        self.polls_disk = True
        self.workspace = Workspace(self._stop_if_superseded)
        self._publisher = publisher
        self._thread = ThreadPoolExecutor(1)
        self._found: dict[Document, list[Diagnostic]] = {}
        self._news = asyncio.Event()
        """Set, and replaced, when findings come or go."""
        self._wake = asyncio.Event()
        """Set when there is work to do, which also outdates the work in hand."""
        self._is_checking = False
        self._needs_rescan = False
        self._live_blocks = 0

    def put(self, document: Document) -> None:
        is_new = self.documents.pop(document.uri, None) is None
        self.documents[document.uri] = document
        self.invalidate(rescan=is_new)

    def remove(self, uri: str) -> None:
        self.documents.pop(uri, None)
        self.invalidate(rescan=True)

    def invalidate(self, *, rescan: bool) -> None:
        self._needs_rescan |= rescan
        self._found.clear()
        self._wake.set()
        self._announce()

    async def findings(self, document: Document) -> list[Diagnostic] | None:
        """None if the document changes before they are known."""
        while self.is_current(document):
            if document in self._found:
                return self._found[document]
            await self._news.wait()
        return None

    def is_current(self, document: Document) -> bool:
        return self.documents.get(document.uri) is document

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(on_deep_stack, work))

    async def keep_up(self) -> None:
        pause = LEAST_POLL_SECONDS
        while True:
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._wake.wait(), pause if self.polls_disk and self.documents else None)
            is_poll, started = not self._wake.is_set(), time.monotonic()
            self._wake.clear()
            try:
                await self._catch_up(is_poll)
            except Exception as error:
                self._needs_rescan = True
                failure = Result(errors=[f"internal error: {describe(error)}"])
                self._deliver([x for x in self.documents.values() if x not in self._found], failure)
            if is_poll:
                earned = (time.monotonic() - started) * IDLE_SECONDS_PER_SECOND_OF_POLLING
                pause = min(max(earned, LEAST_POLL_SECONDS), MOST_POLL_SECONDS)
            await self.run(self._collect_garbage)

    def stop(self) -> None:
        self._wake.set()
        self._thread.shutdown(cancel_futures=True)

    async def _catch_up(self, is_poll: bool) -> None:
        documents = list(self.documents.values())
        rescan, self._needs_rescan = self._needs_rescan or is_poll, False
        has_changed = await self.run(partial(self._update, documents, list(self.folders) if rescan else None))
        self._publisher.complain(self.workspace.complaints)
        if is_poll and not has_changed:
            return
        self._found.clear()
        loop = asyncio.get_running_loop()
        # The document that is being edited does not wait for the others.
        for group in filter(None, (documents[-1:], documents[:-1])):
            if self._wake.is_set():
                return
            timers = [loop.call_later(SLOW_CHECK_SECONDS, self._on_slow_check, document) for document in group]
            try:
                self._deliver(group, await self.run(partial(self._check, group)))
            finally:
                for timer in timers:
                    timer.cancel()

    def _on_slow_check(self, document: Document) -> None:
        if self.is_current(document):
            self._publisher.clear_mended_error(document)

    def _update(self, documents: list[Document], folders: list[str] | None) -> bool:
        self.workspace.update(documents)
        return folders is not None and self.workspace.rescan(folders)

    def _check(self, documents: list[Document]) -> Result:
        self._is_checking = True
        try:
            return self.workspace.check(documents)
        except _Superseded:
            return Result()
        finally:
            self._is_checking = False

    def _stop_if_superseded(self, stage: str, done: int, total: int) -> None:
        if self._is_checking and self._wake.is_set():
            raise _Superseded

    def _deliver(self, documents: list[Document], result: Result) -> None:
        if self._wake.is_set():
            return
        for error in result.errors:
            self._publisher.log(error)
        for document in documents:
            self._found[document] = [x for x in result.diagnostics if x.finding.site.path == document.path]
            self._publisher.publish(document, self._found[document])
        self._announce()

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    def _collect_garbage(self) -> None:
        """Outdated runs are full of cycles, and the engine all but turns the collector off."""
        if sys.getallocatedblocks() > self._live_blocks * GROWTH_WORTH_COLLECTING:
            gc.collect()
            self._live_blocks = sys.getallocatedblocks()
