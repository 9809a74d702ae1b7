"""Notebook documents."""

import json

import pytest
from lsprotocol import types

from support.editor import editor as editor
from support.editor import span
from support.samples import EVALUATION, SPREAD

pytestmark = pytest.mark.asyncio

CELLS = {
    "cell:title": ("markdown", "# Not (Python"),
    "cell:imports": ("python", "%matplotlib inline\nimport os\nimport devices"),
    "cell:query": ("sql", "select * from runs"),
    "cell:choice": ("python", '!nvidia-smi\nos.environ["CUDA_VISIBLE_DEVICES"] = "1"'),
}


def cell(uri, language="python"):
    return types.NotebookCell(
        types.NotebookCellKind.Markup if language == "markdown" else types.NotebookCellKind.Code, uri
    )


def open_notebook(editor, name, cells):
    listed = [cell(uri, language) for uri, (language, _) in cells.items()]
    notebook = types.NotebookDocument(editor.uri(name), "jupyter-notebook", 1, listed)
    items = [editor.item(uri, text, language) for uri, (language, text) in cells.items()]
    editor.client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(notebook, items))


def change_notebook(editor, **changes):
    event = types.NotebookDocumentChangeEvent(cells=types.NotebookDocumentCellChanges(**changes))
    notebook = types.VersionedNotebookDocumentIdentifier(2, editor.uri("a.ipynb"))
    editor.client.notebook_document_did_change(types.DidChangeNotebookDocumentParams(notebook, event))


def restructure(editor, start, delete_count, uris, **documents):
    array = types.NotebookCellArrayChange(start, delete_count, [cell(uri) for uri in uris])
    change_notebook(editor, structure=types.NotebookDocumentCellChangeStructure(array, **documents))


@pytest.mark.parametrize("name", ["a.ipynb", "untitled:Untitled-1.ipynb"])
async def test_findings_and_evidence_lie_in_cells(project, editor, name):
    project.write({"devices.py": SPREAD["devices.py"]})
    notebooks = types.NotebookDocumentClientCapabilities(types.NotebookDocumentSyncClientCapabilities())
    assert (await editor.start(types.ClientCapabilities(notebook_document=notebooks))).notebook_document_sync
    open_notebook(editor, name, CELLS)
    assert [await editor.places(uri) for uri in CELLS] == [[], [], [], ["2 TL302"]]
    [found] = await editor.diagnostics("cell:choice")
    assert {x.location.uri for x in found.related_information} == {"cell:imports", editor.uri("devices.py")}
    assert "TL302" in (await editor.hover("cell:choice", types.Position(1, 3))).contents.value


async def test_cells_are_edited_moved_added_and_removed(project, editor):
    project.write({"devices.py": SPREAD["devices.py"]})
    await editor.start()
    open_notebook(editor, "a.ipynb", CELLS)
    changes = [types.TextDocumentContentChangePartial(span(0, 0, 0, 0), "import os\n")]
    content = types.NotebookDocumentCellContentChanges(editor.next_version("cell:choice"), changes)
    change_notebook(editor, text_content=[content])
    assert await editor.places("cell:choice") == ["3 TL302"]

    restructure(editor, 1, 3, ["cell:choice", "cell:query", "cell:imports"])
    assert await editor.places("cell:choice") == []

    restructure(editor, 0, 0, ["cell:new"], did_open=[editor.item("cell:new", "import devices")])
    assert await editor.places("cell:choice") == ["3 TL302"]

    restructure(editor, 2, 1, [], did_close=[editor.identify("cell:choice")])
    assert await editor.places("cell:choice") == []


async def test_closing_withdraws_the_findings(project, editor):
    await editor.start()
    open_notebook(editor, "a.ipynb", {"cell:a": ("python", "x = 1"), "cell:b": ("python", "\ndef f(:")})
    assert await editor.places("cell:b") == ["2 TL000"]
    notebook = types.NotebookDocumentIdentifier(editor.uri("a.ipynb"))
    editor.client.notebook_document_did_close(types.DidCloseNotebookDocumentParams(notebook, []))
    assert await editor.places("cell:b") == []


async def test_fixes_and_the_lsp_format_agree_with_the_file(project, editor):
    sources = EVALUATION.rstrip().split("\n\n\n")
    project.write({"a.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": text} for text in sources]})})
    await editor.start()
    open_notebook(editor, "a.ipynb", {f"cell:{index}": ("python", text) for index, text in enumerate(sources)})
    [printed] = json.loads(project.run("--output-format", "lsp").out)
    assert printed["uri"] == editor.uri("a.ipynb") + "#cell=2"
    assert await editor.places("cell:1") == [f"{printed['diagnostics'][0]['range']['start']['line'] + 1} TL101"]

    fix, _, fix_all = await editor.actions("cell:1")
    project.run("--fix")
    fixed = "".join(json.loads(project.read("a.ipynb"))["cells"][1]["source"])
    assert editor.edited(fix) == editor.edited(fix_all) == {"cell:1": fixed}
