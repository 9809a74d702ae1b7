"""The output formats."""

import io
import json
import os
import re
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.command import COMMAND
from support.pretend import pretend, replacing
from support.samples import EVALUATION, FAULTY
from torchlint.report import progress


@pytest.fixture
def two_findings(project, monkeypatch):
    pretend(monkeypatch, replacing("old", "new"), replacing(r"odd\([^)]*\)", "even()", risk="it may round"))
    project.write({"a.py": "if 模型:\r\n\tx = 模型.old\r\nodd(\r\n    1)\r\n"})
    return "--select", "TL101"


def test_full(project, two_findings):
    assert project.run(*two_findings).out.splitlines() == [
        "TL101 missing-no-grad: [*] found old",
        " --> a.py:2:9",
        "  |",
        "2 |     x = 模型.old",
        "  |              ^^^",
        "note: a.py:2: seen here",
        "help: replace it",
        "fix: swap",
        "",
        r"TL101 missing-no-grad: found odd(\n    1)",
        " --> a.py:3:1",
        "  |",
        "3 | odd(",
        "  | ^^^^",
        "4 |     1)",
        "  |     ^^",
        "note: a.py:3: seen here",
        "help: replace it",
        "unsafe fix: swap",
        "risk: it may round",
        "",
        "Found 2 findings.",
        "[*] 1 fixable with the `--fix` option (1 hidden fix can be enabled with the `--unsafe-fixes` option).",
    ]


def test_concise(project, two_findings):
    assert project.run(*two_findings, "--output-format", "concise", "--unsafe-fixes").out.splitlines() == [
        "a.py:2:9: TL101 missing-no-grad: [*] found old; replace it",
        r"a.py:3:1: TL101 missing-no-grad: [*] found odd(\n    1); replace it",
        "Found 2 findings.",
        "[*] 2 fixable with the `--fix` option.",
    ]


def test_json(project, two_findings):
    place = {
        "filename": str(project.root / "a.py"),
        "cell": None,
        "location": {"row": 2, "column": 9},
        "end_location": {"row": 2, "column": 12},
    }
    safe, unsafe = project.findings(*two_findings)
    assert safe.pop("severity") in ("error", "warning", "info")
    assert safe == {
        "code": "TL101",
        "name": "missing-no-grad",
        "message": "found old; replace it",
        **place,
        "fix": {"applicability": "safe", "message": "swap", "risk": None, "edits": [{"content": "new", **place}]},
        "related": [{**place, "message": "seen here"}],
    }
    assert (unsafe["fix"]["applicability"], unsafe["fix"]["risk"]) == ("unsafe", "it may round")


def test_statistics(project, two_findings):
    assert project.run(*two_findings, "--statistics", "-q").out == "2\tTL101\t[-] missing-no-grad\n"
    assert json.loads(project.run(*two_findings, "--statistics", "--output-format", "json").out) == [
        {"code": "TL101", "name": "missing-no-grad", "count": 2, "fixable": False, "fixable_count": 1}
    ]


def test_long_line_is_cut_around_the_finding(project, monkeypatch):
    pretend(monkeypatch, replacing("old", "new"))
    project.write({"a.py": f"x = [{'1, ' * 500}old, {'2, ' * 500}]\n"})
    code, marks = project.run().out.splitlines()[3:5]
    assert len(code) < 200
    assert code.index("old") == marks.index("^^^")


@settings(max_examples=30)
@given(st.text("\x1b\x07\x08\x0c\x7f\x9b\u2028\u202e[2Ja", min_size=1, max_size=8))
def test_users_text_never_acts_on_the_terminal(project, monkeypatch, text):
    pretend(monkeypatch, replacing("'.*'", "1"))
    project.write({f"{text}.py": f"x = '{text}'\n"})
    for output_format in ("full", "concise", "json"):
        output = project.run(f"{text}.py", f"absent{text}", "--output-format", output_format)
        assert "found" in output.out
        assert (output.out + output.err).replace("\n", "").isprintable()


def on_a_terminal(project, *arguments):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen([*COMMAND, *arguments], cwd=project.root, stdout=terminal):
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    return shown.decode()


def test_colour_on_a_terminal_only(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    project.write({"a.py": FAULTY})
    plain = project.run().out
    coloured = on_a_terminal(project)
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[\d;]*m|\r", "", coloured) == plain
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in on_a_terminal(project)


def test_diff_on_a_terminal_is_inert(project):
    project.write({"a.py": EVALUATION.replace("def ", "# \x1b[2J\ndef ")})
    shown = on_a_terminal(project, "--diff", "--unsafe-fixes")
    assert r"# \x1b[2J" in shown


def test_progress_shows_only_on_a_long_run_and_is_wiped(monkeypatch):
    screen = io.StringIO()
    progress.ProgressBar(screen)("Parsing", 1, 2)
    assert screen.getvalue() == ""

    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    bar = progress.ProgressBar(screen)
    bar("Parsing", 1, 2)
    bar.close()
    assert screen.getvalue().endswith(f"] 1/2{progress.CLEAR_LINE}")
