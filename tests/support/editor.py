"""Plays an editor to a real server process."""

import asyncio
import re

import pytest_asyncio
from lsprotocol import types
from pytest_lsp import ClientServerConfig, make_test_lsp_client

from support.command import COMMAND

# Only keeps a broken server from hanging the suite.
PATIENCE_SECONDS = 60
TOP = types.Position(0, 0)
EVERYWHERE = types.Range(TOP, types.Position(10**6, 0))


class Editor:
    """Documents go by their name in the scratch folder, or by a URI."""

    def __init__(self, scratch):
        self.scratch = scratch
        self.texts = {}
        self.versions = {}
        self.published = []
        self.registrations = []

    async def start(self, capabilities=None, folders=(".",), command=(*COMMAND, "lsp")):
        self.client = await ClientServerConfig(list(command), self._make_client).start()
        named = [types.WorkspaceFolder(self.uri(name), name) for name in folders]
        params = types.InitializeParams(capabilities or types.ClientCapabilities(), workspace_folders=named)
        return (await self.client.initialize_session(params)).capabilities

    def _make_client(self):
        client = make_test_lsp_client()
        features = client.protocol.fm.features
        features[types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS] = self.published.append
        features[types.CLIENT_REGISTER_CAPABILITY] = lambda params: self.registrations.extend(params.registrations)
        return client

    def uri(self, name):
        return name if ":" in name else (self.scratch.root / name).resolve().as_uri()

    def item(self, name, text, language="python"):
        uri = self.uri(name)
        self.texts[uri], self.versions[uri] = text, 1
        return types.TextDocumentItem(uri, language, 1, text)

    def open(self, name, text=None):
        item = self.item(name, self.scratch.read(name) if text is None else text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def next_version(self, name):
        self.versions[self.uri(name)] += 1
        return types.VersionedTextDocumentIdentifier(self.versions[self.uri(name)], self.uri(name))

    def send(self, name, *changes):
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(self.next_version(name), changes))

    def change(self, name, text):
        self.texts[self.uri(name)] = text
        self.send(name, types.TextDocumentContentChangeWholeDocument(text))

    def close(self, name):
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.identify(name)))

    def save(self, name):
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(self.identify(name)))

    def tell_of(self, name, kind=types.FileChangeType.Changed):
        params = types.DidChangeWatchedFilesParams([types.FileEvent(self.uri(name), kind)])
        self.client.workspace_did_change_watched_files(params)

    def identify(self, name):
        return types.TextDocumentIdentifier(self.uri(name))

    async def hover(self, name, position=TOP):
        request = self.client.text_document_hover_async(types.HoverParams(self.identify(name), position))
        return await asyncio.wait_for(request, PATIENCE_SECONDS)

    async def diagnostics(self, name):
        await self.hover(name)  # it is answered once the findings are up to date
        return list([x for x in self.published if x.uri == self.uri(name)][-1].diagnostics)

    async def places(self, name):
        """Each finding as "row code", with rows from 1."""
        return [f"{found.range.start.line + 1} {found.code}" for found in await self.diagnostics(name)]

    async def actions(self, name, only=None):
        params = types.CodeActionParams(self.identify(name), EVERYWHERE, types.CodeActionContext([], only))
        return list(await asyncio.wait_for(self.client.text_document_code_action_async(params), PATIENCE_SECONDS))

    def edited(self, action):
        """The texts after an action, by URI. Columns count UTF-16 units."""
        edits = action.edit.changes or {x.text_document.uri: x.edits for x in action.edit.document_changes}
        return {uri: applied(self.texts[uri], each) for uri, each in edits.items()}


def applied(text, edits):
    lines = [line.encode("utf-16-le") for line in re.split(r"(?<=\n)", text)]
    data = b"".join(lines)
    for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
        start, end = (sum(map(len, lines[: at.line])) + 2 * at.character for at in (edit.range.start, edit.range.end))
        data = data[:start] + edit.new_text.encode("utf-16-le") + data[end:]
    return data.decode("utf-16-le")


def span(row, column, end_row, end_column):
    return types.Range(types.Position(row, column), types.Position(end_row, end_column))


@pytest_asyncio.fixture
async def editor(folder):
    editor = Editor(folder)
    yield editor
    try:
        await asyncio.wait_for(editor.client.shutdown_session(), PATIENCE_SECONDS)
    finally:
        editor.client.protocol.writer.close()  # a server that was not shut down ends with its input
        await asyncio.wait_for(editor.client.stop(), PATIENCE_SECONDS)
    assert editor.client.error is None
    assert [x.message for x in editor.client.log_messages] == []
