"""Code actions: each finding's fix, a comment that suppresses it, and all of a file's fixes at once."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from torchlint.engine.diagnostics import Diagnostic
from torchlint.findings import Fix
from torchlint.fix.change import Change
from torchlint.fix.splice import splice
from torchlint.lsp.documents import Document
from torchlint.lsp.scheduler import Scheduler
from torchlint.lsp.view import View
from torchlint.report.wording import with_risk

QUICK_FIX = types.CodeActionKind.QuickFix
FIX_ALL = f"{types.CodeActionKind.SourceFixAll.value}.torchlint"


class Actions:
    def __init__(
        self,
        scheduler: Scheduler,
        client: types.ClientCapabilities,
        view: Callable[[], View],
        log: Callable[[str], None],
    ) -> None:
        self._scheduler = scheduler
        self._workspace = scheduler.workspace
        self._view = view
        self._log = log
        edits = client.workspace.workspace_edit if client.workspace else None
        actions = client.text_document.code_action if client.text_document else None
        self._with_versions = bool(edits and edits.document_changes)
        self._can_resolve = bool(actions and actions.resolve_support and "edit" in actions.resolve_support.properties)

    async def offer(self, document: Document, params: types.CodeActionParams) -> list[types.CodeAction]:
        diagnostics = await self._scheduler.findings(document) or []
        view, only = self._view(), params.context.only
        actions = []
        here = list(view.touching(diagnostics, params.text_document.uri, params.range))
        if here and _is_wanted(QUICK_FIX.value, only):
            actions += await self._scheduler.run(lambda: [x for found in here for x in self._quick_fixes(found, view)])
        unsafe = self._workspace.wants_unsafe_fixes(document)
        if _is_wanted(FIX_ALL, only) and any(found.is_fixable(unsafe=unsafe) for found in diagnostics):
            title = f"torchlint: apply all {'fixes, unsafe ones too' if unsafe else 'safe fixes'}"
            # Editors ask at each move of the cursor, so the work waits until the action is chosen.
            edit = None if self._can_resolve and not only else await self._fix_all(document)
            actions.append(types.CodeAction(title, FIX_ALL, edit=edit, data=document.uri))
        return actions if self._scheduler.is_current(document) else []

    async def resolve(self, action: types.CodeAction) -> types.CodeAction:
        document = self._scheduler.documents.get(str(action.data))
        if document and action.kind == FIX_ALL and action.edit is None:
            action.edit = await self._fix_all(document)
            if action.edit is None:
                raise JsonRpcException("the document has changed", types.LSPErrorCodes.ContentModified.value)
        return action

    async def _fix_all(self, document: Document) -> types.WorkspaceEdit | None:
        """None if the document changes meanwhile."""
        if await self._scheduler.findings(document) is None:
            return None
        changes, errors = await self._scheduler.run(partial(self._workspace.fix_all, document))
        for error in errors:
            self._log(error)
        if not self._scheduler.is_current(document):
            return None
        return self._view().workspace_edit(changes, with_versions=self._with_versions)

    def _quick_fixes(self, found: Diagnostic, view: View) -> Iterator[types.CodeAction]:
        offers = []
        if (fix := found.finding.fix) and self._workspace.can_apply(found):
            offers.append((_title(found, fix), fix, fix.risk is None))
        if comment := self._workspace.suppression(found):
            offers.append((f"{found.rule.code}: suppress here", comment, False))
        for title, fix, is_preferred in offers:
            try:
                edit = view.workspace_edit(_changes(found, fix), with_versions=self._with_versions)
            except UnicodeError:
                continue  # the file's encoding cannot hold the result
            yield types.CodeAction(title, QUICK_FIX, [view.diagnostic(found)], is_preferred, edit=edit)


def _is_wanted(kind: str, only: Sequence[str] | None) -> bool:
    return not only or any(kind == wanted or kind.startswith(wanted + ".") for wanted in only)


def _title(found: Diagnostic, fix: Fix) -> str:
    others = sorted({os.path.basename(x.site.path) for x in fix.edits if x.site.path != found.finding.site.path})
    title = f"{found.rule.code}: {fix.message}" + (f", changing {', '.join(others)}" if others else "")
    return with_risk(title, fix)


def _changes(found: Diagnostic, fix: Fix) -> Iterator[Change]:
    for path, file in found.files.items():
        if edits := [edit for edit in fix.edits if edit.site.path == path]:
            yield Change(file, splice(file, edits))
