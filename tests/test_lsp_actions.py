"""Hover and code actions."""

import pytest
from lsprotocol import types
from pytest_lsp import client_capabilities

from support.editor import applied
from support.editor import editor as editor
from support.samples import EVALUATION, FAULTY, SPREAD

pytestmark = pytest.mark.asyncio

FIX_ALL = "source.fixAll.torchlint"
TWO_FAULTS = EVALUATION + EVALUATION.replace("evaluate", "score").removeprefix("import torch\n")


def modern():
    capabilities = client_capabilities("neovim")
    capabilities.general = None
    capabilities.workspace.workspace_edit.document_changes = True
    return capabilities


async def test_hover_explains_the_rule(project, editor):
    await editor.start()
    editor.open("main.py", FAULTY)
    hover = await editor.hover("main.py", types.Position(2, 20))
    assert hover.contents.value == project.run("rule", "TL301").out
    assert await editor.hover("main.py", types.Position(0, 3)) is None
    assert await editor.hover("not_open.py") is None


@pytest.mark.parametrize("text", [EVALUATION, EVALUATION.replace("\n", "\r\n"), EVALUATION.rstrip() + "  # 😀"])
async def test_quick_fix_is_the_commands_fix(project, editor, text):
    project.write({"main.py": text})
    await editor.start(modern())
    editor.open("main.py")
    fix, _ = await editor.actions("main.py", ["quickfix"])
    assert fix.is_preferred and "unsafe" not in fix.title
    assert list(fix.diagnostics) == await editor.diagnostics("main.py")
    assert [x.text_document.version for x in fix.edit.document_changes] == [1]
    project.run("--fix")
    assert editor.edited(fix) == {editor.uri("main.py"): project.read("main.py")}


async def test_an_unsafe_fix_says_so_and_stays_out_of_fix_all(project, editor):
    project.write(SPREAD)
    await editor.start()
    editor.open("main.py")
    fix, suppress = await editor.actions("main.py")
    [found] = project.findings()
    assert fix.title.endswith(f"(unsafe: {found['fix']['risk']})") and not fix.is_preferred
    assert suppress.title == "TL302: suppress here"

    project.write({"torchlint.toml": "unsafe-fixes = true"})
    editor.save("main.py")
    [fix_all] = await editor.actions("main.py", [FIX_ALL])
    assert "unsafe" in fix_all.title and editor.edited(fix_all) == editor.edited(fix)


async def test_a_fix_may_change_a_file_that_is_not_open(project, editor):
    setter = 'import os\n\n\ndef choose():\n    os.environ["CUDA_VISIBLE_DEVICES"] = "1"\n'
    project.write({"gpus.py": setter, "main.py": "import torch\nimport gpus\n\ntorch.cuda.init()\ngpus.choose()\n"})
    await editor.start(modern())
    editor.open("gpus.py")
    fix, _ = await editor.actions("gpus.py", ["quickfix"])
    assert "changing main.py" in fix.title
    edits = {x.text_document.uri: x for x in fix.edit.document_changes}[editor.uri("main.py")]
    assert edits.text_document.version is None
    edited = applied(project.read("main.py"), edits.edits)
    project.run("--fix", "--unsafe-fixes")
    assert edited == project.read("main.py")


@pytest.mark.parametrize(
    ("before", "after"),
    [("", "  # noqa: TL301"), ("  # noqa: E501", "  # noqa: E501, TL301"), ("  # 😀", "  # 😀  # noqa: TL301")],
)
async def test_suppress_here(project, editor, before, after):
    await editor.start()
    editor.open("main.py", FAULTY.rstrip() + before)
    [text] = editor.edited((await editor.actions("main.py", ["quickfix"]))[-1]).values()
    assert text == FAULTY.rstrip() + after
    editor.change("main.py", text)
    assert await editor.places("main.py") == []


async def test_a_syntax_error_has_no_actions(project, editor):
    await editor.start()
    editor.open("main.py", "def f(:\n")
    assert await editor.actions("main.py") == []


@pytest.mark.parametrize("resolves", [False, True])
async def test_fix_all_is_the_commands_fix(project, editor, resolves):
    project.write({"main.py": TWO_FAULTS})
    await editor.start(modern() if resolves else None)
    editor.open("main.py")
    [action] = [x for x in await editor.actions("main.py") if x.kind == FIX_ALL]
    assert (action.edit is None) == resolves
    action = await editor.client.code_action_resolve_async(action)
    project.run("--fix")
    assert project.findings() == []
    assert editor.edited(action) == {editor.uri("main.py"): project.read("main.py")}

    editor.save("main.py")
    assert await editor.places("main.py") == ["6 TL101", "14 TL101"], "only the editor applies an edit"


async def test_fix_all_keeps_text_that_the_declared_encoding_cannot_hold(project, editor):
    await editor.start()
    editor.open("main.py", f"# coding: latin-1\n# 模型\n{EVALUATION}")
    [action] = await editor.actions("main.py", ["source.fixAll"])
    [text] = editor.edited(action).values()
    assert "# 模型\n" in text and "no_grad" in text
