"""The protocol's messages, and what each sets in motion."""

from __future__ import annotations

import asyncio
import gc
import importlib
import inspect
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from torchlint import __version__
from torchlint.lsp.actions import FIX_ALL, Actions
from torchlint.lsp.documents import Buffer, Document, Notebook
from torchlint.lsp.publisher import Publisher
from torchlint.lsp.scheduler import Scheduler
from torchlint.lsp.view import View
from torchlint.lsp.watching import WATCHERS, may_matter
from torchlint.report.as_lsp import SOURCE, Columns
from torchlint.report.rule_page import rule_page
from torchlint.source.paths import is_shell

SHELL_LANGUAGES = frozenset({"bash", "sh", "shell", "shellscript", "zsh"})
NOTEBOOKS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithNotebook("*", [types.NotebookCellLanguage("python")])], save=True
)
CODE_ACTIONS = types.CodeActionOptions([types.CodeActionKind.QuickFix, FIX_ALL], resolve_provider=True)


def serve() -> None:
    """Talk to an editor on standard input and output until it leaves."""
    server = Server()
    # The libraries live to the end. Searching them for garbage would hold up the edit after each collection.
    importlib.import_module("torchlint.syntax.parse")
    gc.freeze()
    try:
        server.lsp.start_io(*_take_standard_streams())
    finally:
        server.scheduler.stop()


def _take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keep them for the protocol alone: what a plugin prints goes to stderr, and a forked parser finds no input."""
    sys.stdout.flush()
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return streams


class Server:
    def __init__(self) -> None:
        self.lsp = LanguageServer(SOURCE, __version__, notebook_document_sync=NOTEBOOKS)
        self._publisher = Publisher(self.lsp, self._view)
        self.scheduler = Scheduler(self._publisher)
        self._columns = Columns()
        self._keeping_up: asyncio.Task[None] | None = None

        self._handle(types.INITIALIZE, self._initialize)
        self._handle(types.INITIALIZED, self._watch_files)
        self._handle(types.SHUTDOWN, self._shut_down)
        self._handle(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, self._take_folders)
        self._handle(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, self._files_changed)
        self._handle(types.TEXT_DOCUMENT_HOVER, self._hover)
        self._handle(types.TEXT_DOCUMENT_CODE_ACTION, self._code_actions, CODE_ACTIONS)
        self._handle(types.CODE_ACTION_RESOLVE, self._resolve)
        for method in (
            types.TEXT_DOCUMENT_DID_SAVE,
            types.NOTEBOOK_DOCUMENT_DID_SAVE,
            types.WORKSPACE_DID_CHANGE_CONFIGURATION,
        ):
            self._handle(method, self._look_at_disk)
        text_handlers: dict[str, Callable[[Any], None]] = {
            types.TEXT_DOCUMENT_DID_OPEN: self._open,
            types.TEXT_DOCUMENT_DID_CHANGE: self._change,
            types.TEXT_DOCUMENT_DID_CLOSE: lambda params: self._close(params.text_document.uri),
            types.NOTEBOOK_DOCUMENT_DID_OPEN: lambda params: self.scheduler.put(Notebook.of(params)),
            types.NOTEBOOK_DOCUMENT_DID_CHANGE: self._change_notebook,
            types.NOTEBOOK_DOCUMENT_DID_CLOSE: lambda params: self._close(params.notebook_document.uri),
        }
        for method, handler in text_handlers.items():
            # pygls would keep the texts too, but it also ends lines at form feeds, and so misplaces edits.
            del self.lsp.protocol.fm.builtin_features[method]
            self._handle(method, handler)

    def _handle(self, method: str, handler: Callable[[Any], Any], options: object = None) -> None:
        # pygls sets attributes on a handler, which a bound method does not allow.
        async def later(params: Any) -> Any:
            return await handler(params)

        is_async = inspect.iscoroutinefunction(handler)
        self.lsp.feature(method, options)(later if is_async else lambda params: handler(params))

    def _initialize(self, params: types.InitializeParams) -> None:
        self._columns = Columns(self.lsp.workspace.position_encoding or types.PositionEncodingKind.Utf16)
        self._take_folders(params)
        self._keeping_up = asyncio.ensure_future(self.scheduler.keep_up())

    async def _watch_files(self, params: object) -> None:
        workspace = self.lsp.client_capabilities.workspace
        if workspace and workspace.did_change_watched_files and workspace.did_change_watched_files.dynamic_registration:
            options = types.DidChangeWatchedFilesRegistrationOptions(WATCHERS)
            registration = types.Registration(SOURCE, types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            with suppress(JsonRpcException):
                await self.lsp.client_register_capability_async(types.RegistrationParams([registration]))
                self.scheduler.polls_disk = False

    def _shut_down(self, params: object) -> None:
        if self._keeping_up:
            self._keeping_up.cancel()

    def _take_folders(self, params: object) -> None:
        workspace = self.lsp.workspace
        uris = [folder.uri for folder in workspace.folders.values()]
        if not uris and isinstance(params, types.InitializeParams) and workspace.root_uri:
            uris = [workspace.root_uri]
        self.scheduler.folders = [os.path.normpath(path) for path in map(to_fs_path, uris) if path]
        self._look_at_disk(params)

    def _files_changed(self, params: types.DidChangeWatchedFilesParams) -> None:
        if any(map(may_matter, params.changes)):
            self._look_at_disk(params)

    def _look_at_disk(self, params: object) -> None:
        self.scheduler.invalidate(rescan=True)

    def _open(self, params: types.DidOpenTextDocumentParams) -> None:
        document = Document(params.text_document.uri, (Buffer.of(params.text_document),))
        # An editor also sends files such as .bashrc, which would be read as Python.
        if params.text_document.language_id not in SHELL_LANGUAGES or is_shell(document.path):
            self.scheduler.put(document)

    def _change(self, params: types.DidChangeTextDocumentParams) -> None:
        if document := self._document_with(params.text_document.uri):
            self.scheduler.put(document.edited(params.text_document, params.content_changes, self._columns))

    def _change_notebook(self, params: types.DidChangeNotebookDocumentParams) -> None:
        notebook = self.scheduler.documents.get(params.notebook_document.uri)
        if isinstance(notebook, Notebook) and params.change.cells:
            changed = notebook.changed(params.change.cells, self._columns)
            if changed.buffers != notebook.buffers:  # running a cell changes only its execution summary
                self._publisher.withdraw({x.uri for x in notebook.buffers} - {x.uri for x in changed.buffers})
                self.scheduler.put(changed)

    def _close(self, uri: str) -> None:
        if document := self.scheduler.documents.get(uri):
            self.scheduler.remove(uri)
            self._publisher.withdraw(buffer.uri for buffer in document.buffers)

    async def _hover(self, params: types.HoverParams) -> types.Hover | None:
        cursor = types.Range(params.position, params.position)
        document = self._document_with(params.text_document.uri)
        diagnostics = await self.scheduler.findings(document) if document else None
        rules = dict.fromkeys(
            x.rule for x in self._view().touching(diagnostics or (), params.text_document.uri, cursor)
        )
        if not rules:
            return None
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, "\n---\n\n".join(map(rule_page, rules))))

    async def _code_actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        document = self._document_with(params.text_document.uri)
        return await self._actions().offer(document, params) if document else []

    async def _resolve(self, action: types.CodeAction) -> types.CodeAction:
        return await self._actions().resolve(action)

    def _document_with(self, uri: str) -> Document | None:
        return next((x for x in self.scheduler.documents.values() if any(b.uri == uri for b in x.buffers)), None)

    def _view(self) -> View:
        return View(self.scheduler.documents.values(), self._columns)

    def _actions(self) -> Actions:
        return Actions(self.scheduler, self.lsp.client_capabilities, self._view, self._publisher.log)
