"""What the server tells the editor without being asked: diagnostics, and what went wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from torchlint.engine.diagnostics import Diagnostic
from torchlint.lsp.documents import Document
from torchlint.lsp.view import View
from torchlint.report.as_lsp import SOURCE
from torchlint.settings.rules import SYNTAX_ERROR


class Publisher:
    def __init__(self, lsp: LanguageServer, view: Callable[[], View]) -> None:
        self._lsp = lsp
        self._view = view
        self._published: dict[str, types.PublishDiagnosticsParams] = {}
        self._complaints: Sequence[str] = ()

    def publish(self, document: Document, diagnostics: Sequence[Diagnostic]) -> None:
        by_uri = self._view().by_uri(diagnostics)
        for buffer in document.buffers:
            params = types.PublishDiagnosticsParams(buffer.uri, by_uri.get(buffer.uri, []), buffer.version)
            if self._published.get(buffer.uri) != params:
                self._published[buffer.uri] = params
                self._lsp.text_document_publish_diagnostics(params)

    def clear_mended_error(self, document: Document) -> None:
        """For a document whose findings are slow to come.

        A text that does not parse is answered at once, so a syntax error from before the edit has been mended.
        """
        shown = [params for buffer in document.buffers if (params := self._published.get(buffer.uri))]
        is_edited = {(x.uri, x.version) for x in shown} != {(x.uri, x.version) for x in document.buffers}
        had_error = any(found.code == SYNTAX_ERROR.code for params in shown for found in params.diagnostics)
        if is_edited and had_error:
            self.publish(document, [])

    def withdraw(self, uris: Iterable[str]) -> None:
        for uri in uris:
            self._published.pop(uri, None)
            self._lsp.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    def complain(self, complaints: Sequence[str]) -> None:
        """Takes all that is wrong with the settings, whenever they are read, and shows what is new."""
        for complaint in dict.fromkeys(complaints):
            if complaint not in self._complaints:
                self._lsp.window_show_message(
                    types.ShowMessageParams(types.MessageType.Error, f"{SOURCE}: {complaint}")
                )
        self._complaints = complaints

    def log(self, error: str) -> None:
        self._lsp.window_log_message(types.LogMessageParams(types.MessageType.Error, error))
