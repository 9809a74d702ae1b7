"""The diagnostics that `torchlint lsp` publishes."""

import asyncio
import json
import os
import shutil
import sys

import pytest
from lsprotocol import converters, types
from pytest_lsp import client_capabilities

from support.editor import PATIENCE_SECONDS, span
from support.editor import editor as editor
from support.samples import EVALUATION, FAULTY, SPREAD
from torchlint.flow.budget import WHOLE_IMPORT_STATEMENTS

pytestmark = pytest.mark.asyncio

HARMLESS_DEVICES = "import torch\n"
WATCHES_FILES = types.ClientCapabilities(
    types.WorkspaceClientCapabilities(
        did_change_watched_files=types.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True)
    )
)
WIDE = FAULTY.replace("model =", 'name = "😀模型"; model =')


@pytest.mark.parametrize("client", ["neovim", "emacs", "visual-studio-code"])
async def test_gives_the_findings_of_the_command(project, editor, client):
    files = {**SPREAD, "my wrapper 模型.py": WIDE, "evaluate.py": EVALUATION, "broken.py": "def f(:\n"}
    project.write(files)
    capabilities = client_capabilities(client)
    capabilities.general = None
    await editor.start(capabilities)
    for name in files:
        editor.open(name)
    served = {editor.uri(name): found for name in files if (found := await editor.diagnostics(name))}

    printed = json.loads(project.run("--output-format", "lsp").out)
    assert {x["uri"]: x["diagnostics"] for x in printed} == converters.get_converter().unstructure(served)
    assert sorted(x.code for found in served.values() for x in found) == sorted(x["code"] for x in project.findings())
    assert len(served) == 4


async def test_evidence_points_into_other_files(project, editor):
    project.write(SPREAD)
    await editor.start()
    editor.open("main.py")
    [found] = await editor.diagnostics("main.py")
    assert (found.code, found.source, found.severity) == ("TL302", "torchlint", types.DiagnosticSeverity.Error)
    assert types.Location(editor.uri("devices.py"), span(2, 10, 2, 35)) in [
        x.location for x in found.related_information
    ]


async def test_evidence_moves_with_a_module_that_is_run_only_for_its_effects(project, editor):
    many = "".join(f"name{number} = 0\n" for number in range(WHOLE_IMPORT_STATEMENTS))
    project.write({**SPREAD, "many.py": many, "main.py": "import many\n" + SPREAD["main.py"]})
    await editor.start()
    editor.open("devices.py")
    editor.open("main.py")
    await editor.diagnostics("main.py")
    editor.change("devices.py", "# Moves every offset.\n" + SPREAD["devices.py"])
    editor.change("main.py", "import many\n" + SPREAD["main.py"])
    [found] = await editor.diagnostics("main.py")
    assert types.Location(editor.uri("devices.py"), span(3, 10, 3, 35)) in [
        x.location for x in found.related_information
    ]


async def test_unsaved_helper_counts_until_it_is_closed(project, editor):
    project.write(SPREAD)
    await editor.start()
    editor.open("main.py")
    editor.open("devices.py")
    assert await editor.places("main.py") == ["5 TL302"]
    editor.change("devices.py", HARMLESS_DEVICES)
    assert await editor.places("main.py") == []
    editor.close("devices.py")
    assert await editor.places("main.py") == ["5 TL302"]
    editor.close("main.py")
    assert await editor.diagnostics("main.py") == []


async def test_follows_the_disk_when_told(project, editor):
    project.write({"main.py": SPREAD["main.py"].replace("devices", "lib.devices")})
    await editor.start(WATCHES_FILES)
    editor.open("main.py")
    assert await editor.places("main.py") == []
    assert [x.method for x in editor.registrations] == [types.WORKSPACE_DID_CHANGE_WATCHED_FILES]

    for text, expected in [
        (SPREAD["devices.py"], ["5 TL302"]),
        (HARMLESS_DEVICES, []),
        (SPREAD["devices.py"], ["5 TL302"]),
    ]:
        project.write({"lib/devices.py": text})
        editor.tell_of("lib/devices.py")
        assert await editor.places("main.py") == expected
    shutil.rmtree(project.root / "lib")
    editor.tell_of("lib", types.FileChangeType.Deleted)
    assert await editor.places("main.py") == []


async def test_follows_the_disk_untold(project, editor):
    project.write(SPREAD)
    os.utime(project.root / "devices.py", (0, 0))
    await editor.start()
    editor.open("main.py")
    assert await editor.places("main.py") == ["5 TL302"]
    published = asyncio.ensure_future(editor.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS))
    project.write({"devices.py": HARMLESS_DEVICES})
    assert not (await asyncio.wait_for(published, PATIENCE_SECONDS)).diagnostics


async def test_follows_the_settings(project, editor):
    project.write({"main.py": FAULTY})
    await editor.start(WATCHES_FILES)
    editor.open("main.py")
    for settings, expected in [('ignore = ["TL301"]', []), ("", ["3 TL301"]), ('exclude = ["main.py"]', [])]:
        project.write({"torchlint.toml": settings})
        editor.tell_of("torchlint.toml")
        assert await editor.places("main.py") == expected


async def test_bad_settings_are_shown_once_and_cost_only_their_folder(folder, editor):
    folder.write({"a/main.py": FAULTY, "a/torchlint.toml": "selct = []", "b/main.py": FAULTY})
    await editor.start(folders=["a", "b"])
    editor.open("a/main.py")
    editor.open("b/main.py")
    for _ in range(2):
        editor.save("a/main.py")
        assert (await editor.places("a/main.py"), await editor.places("b/main.py")) == ([], ["3 TL301"])
    [message] = editor.client.messages
    assert "did you mean `select`" in message.message

    folder.write({"a/torchlint.toml": ""})
    editor.save("a/main.py")
    assert await editor.places("a/main.py") == ["3 TL301"]


async def test_a_workspace_folder_is_a_project(folder, editor):
    definition, _, call = EVALUATION.rpartition("\n\n\n")
    helper = definition.replace("    model.eval()\n", "") + "\n"
    folder.write({"a/helper.py": helper, "a/main.py": f"import torch\nfrom helper import evaluate\n{call}"})
    await editor.start(folders=[])
    editor.open("a/helper.py")
    assert await editor.places("a/helper.py") == []
    event = types.WorkspaceFoldersChangeEvent([types.WorkspaceFolder(editor.uri("a"), "a")], [])
    editor.client.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(event))
    assert await editor.places("a/helper.py") == ["5 TL101"]


async def test_a_file_outside_the_workspace_follows_its_imports(folder, editor):
    folder.write({"work/a.py": "", "elsewhere/main.py": SPREAD["main.py"]})
    await editor.start(folders=["work"])
    editor.open("elsewhere/main.py")
    assert await editor.places("elsewhere/main.py") == []
    folder.write({"elsewhere/devices.py": SPREAD["devices.py"]})
    editor.save("elsewhere/main.py")
    assert await editor.places("elsewhere/main.py") == ["5 TL302"]
    assert sorted(os.listdir(folder.root / "elsewhere")) == ["devices.py", "main.py"]


@pytest.mark.parametrize("name", ["untitled:Untitled-1", "file://", "new/not_saved_yet.py"])
async def test_a_buffer_without_a_file_sees_the_workspace(project, editor, name):
    project.write({"devices.py": SPREAD["devices.py"]})
    await editor.start()
    editor.open(name, SPREAD["main.py"])
    assert await editor.places(name) == ["5 TL302"]


async def test_half_typed_code(project, editor):
    await editor.start()
    editor.open("main.py", "")
    for length in range(0, len(EVALUATION), 7):
        editor.change("main.py", EVALUATION[:length])
        assert {x.code for x in await editor.diagnostics("main.py")} <= {"TL000", "TL101"}
    for text in ["x = (", "\0", "x = '\ud83d'", "(" * 10_000, "# coding: nonsense\n"]:
        editor.change("main.py", text)
        assert await editor.places("main.py") == ["1 TL000"]
    editor.change("main.py", EVALUATION)
    assert await editor.places("main.py") == ["6 TL101"]


async def test_a_burst_of_edits_publishes_nothing_stale(project, editor):
    await editor.start()
    editor.open("main.py", FAULTY)
    for blank_lines in range(1, 200):
        editor.change("main.py", "\n" * blank_lines + FAULTY)
        if blank_lines % 20 == 0:
            await editor.hover("main.py")
    assert await editor.places("main.py") == ["202 TL301"]
    versions = [x.version for x in editor.published]
    assert versions == sorted(set(versions))
    assert [x.diagnostics[0].range.start.line for x in editor.published] == [version + 1 for version in versions]


@pytest.mark.parametrize(("encoding", "width"), [("utf-8", 10), ("utf-16", 4), ("utf-32", 3)])
async def test_columns_count_in_the_negotiated_encoding(project, editor, encoding, width):
    general = types.GeneralClientCapabilities(position_encodings=[encoding])
    assert (await editor.start(types.ClientCapabilities(general=general))).position_encoding == encoding
    editor.open("main.py", WIDE)
    column = len('name = ""; model = ') + width
    assert [x.range.start for x in await editor.diagnostics("main.py")] == [types.Position(2, column)]

    editor.send("main.py", types.TextDocumentContentChangePartial(span(2, column - 8, 2, column - 3), "m"))
    assert [x.range.start for x in await editor.diagnostics("main.py")] == [types.Position(2, column - 4)]


@pytest.mark.parametrize("declared", ["gbk", "latin-1", "utf-8"])
async def test_a_declared_encoding_does_not_move_columns(project, editor, declared):
    await editor.start()
    editor.open("main.py", f"# coding: {declared}\n" + WIDE.replace("😀", ""))
    assert [x.range.start for x in await editor.diagnostics("main.py")] == [types.Position(3, 21)]


async def test_only_the_protocols_line_ends_end_a_line(project, editor):
    await editor.start()
    editor.open("main.py", "# \f \u2028\r\nimport torch\r\n")
    appended = types.TextDocumentContentChangePartial(span(2, 0, 2, 0), FAULTY.splitlines()[-1])
    editor.send("main.py", appended, types.TextDocumentContentChangePartial(span(1, 99, 1, 99), "\r\n"))
    assert await editor.places("main.py") == ["4 TL301"]


async def test_a_project_large_enough_for_parser_processes(project, editor):
    project.write({**SPREAD, "devices.py": SPREAD["devices.py"] + "# padding\n" * 20_000})
    await editor.start()
    editor.open("main.py")
    assert await editor.places("main.py") == ["5 TL302"]


def server_that_first(expression):
    """The command for a server that evaluates this before each walk."""
    patch = f"walk = a.walk_file; a.walk_file = lambda *x: ({expression}, walk(*x))[-1]"
    imports = "import os, time, torchlint.analysis.walks as a, torchlint.cli.main as m"
    return [sys.executable, "-c", f"{imports}; {patch}; m.main()", "lsp"]


async def test_what_a_rule_prints_stays_out_of_the_protocol(project, editor):
    await editor.start(command=server_that_first(r"print('Content-Length: 5\r\n\r', flush=True), os.write(1, b'x')"))
    editor.open("main.py", FAULTY)
    assert await editor.places("main.py") == ["3 TL301"]


async def test_a_mended_syntax_error_does_not_wait_for_a_slow_analysis(project, editor):
    go_on = project.root / "go_on"
    wait = f"next(None for _ in iter(lambda: time.sleep(0.01), 1) if os.path.exists({str(go_on)!r}))"
    await editor.start(command=server_that_first(wait))
    editor.open("main.py", FAULTY + "(")
    assert await editor.places("main.py") == ["4 TL000"]
    published = asyncio.ensure_future(editor.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS))
    editor.change("main.py", FAULTY)
    try:
        assert not (await asyncio.wait_for(published, PATIENCE_SECONDS)).diagnostics
    finally:
        go_on.touch()
    assert await editor.places("main.py") == ["3 TL301"]
