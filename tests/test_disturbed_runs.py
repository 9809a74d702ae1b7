"""Runs that are disturbed end cleanly, with the status that docs/limits.md gives."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from support.command import COMMAND
from support.editor import editor as editor
from support.pretend import pretend, replacing
from support.samples import FAULTY

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs its signals, devices or permissions")

RULES = "--select", "TL301"
# With no guard and little stack, libcst overflows it as it would on a form that the guard does not know.
UNGUARDED = [
    sys.executable,
    "-c",
    "import torchlint.engine.stack as stack, torchlint.syntax.tree as tree, torchlint.cli.main as cli\n"
    "stack.STACK_MIB, tree.check_nesting = 2, len\n"
    "cli.main()",
]
FATAL_TO_LIBCST = "x = " + "[" * 60_000 + "]" * 60_000


@pytest.fixture(autouse=True)
def heeding_ctrl_c():
    """A shell starts a background job with Ctrl-C ignored, and its children inherit that."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture(autouse=True)
def buffered_output(monkeypatch):
    """As users have it: some failures to write show only when the buffer is flushed."""
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@only_on_linux
def test_crash_of_the_parser_costs_the_command_one_file(project):
    project.write({"a.py": FAULTY, "deep.py": FATAL_TO_LIBCST})
    done = subprocess.run(UNGUARDED, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr == "error: internal error while checking deep.py: the parser's process ended with status -11\n"
    assert "TL301" in done.stdout


@only_on_linux
@pytest.mark.asyncio
async def test_crash_of_the_parser_costs_the_server_one_file(project, editor):
    project.write({"a.py": FAULTY, "deep.py": FATAL_TO_LIBCST, "old.py": "import torch\nprint 'a'\n"})
    await editor.start(command=[*UNGUARDED, "lsp"])
    for name in ("deep.py", "a.py", "old.py"):
        editor.open(name)
    assert (await editor.places("a.py"), await editor.places("old.py")) == (["3 TL301"], ["2 TL000"])
    complaints = [each.message for each in (*editor.client.messages, *editor.client.log_messages)]
    assert any("deep.py: the parser's process ended with status -11" in message for message in complaints)
    editor.client.log_messages.clear()


@only_on_linux
def test_unreadable_paths_and_a_read_only_cache_lose_no_findings(project):
    # Root obeys permissions only once it has given up the right to override them.
    obeying = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    if obeying and (not shutil.which("setpriv") or subprocess.run([*obeying, "true"]).returncode):
        pytest.skip("root can read everything")
    project.write({"a.py": "import torch\n"})
    project.run()
    project.write({"a.py": FAULTY + "import secret, vault.b\n", "secret.py": "", "vault/b.py": ""})
    for name, mode in {"secret.py": 0, "vault": 0, ".torchlint_cache": 0o500}.items():
        (project.root / name).chmod(mode)
    done = subprocess.run([*obeying, *COMMAND], cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 2
    unread = [line.partition(": Permission denied")[0] for line in done.stderr.splitlines()]
    assert sorted(unread) == ["error: cannot read secret.py", "error: cannot read vault"]
    assert "TL301" in done.stdout


def test_link_to_itself(project):
    project.write({"a.py": FAULTY + "import knot\n"})
    (project.root / "knot.py").symlink_to("knot.py")
    assert project.places(*RULES) == ["a.py:3 TL301"]
    output = project.run("knot.py")
    assert (output.status, output.err.count("\n"), "knot.py" in output.err) == (2, 1, True)


@pytest.mark.parametrize("arguments", [["--fix"], ["--write-baseline", "known.json"]])
@pytest.mark.parametrize(("mishap", "status"), [(OSError(errno.ENOSPC, "No space"), 2), (KeyboardInterrupt(), 130)])
def test_write_that_is_cut_short_changes_nothing(project, monkeypatch, arguments, mishap, status):
    def fail(handle):
        raise mishap

    files = {"a.py": "old\n", "known.json": "{}"}
    pretend(monkeypatch, replacing("old", "new"))
    monkeypatch.setattr(os, "fsync", fail)
    project.write(files)
    assert project.run("--no-cache", *arguments).status == status
    assert {path.name: path.read_text() for path in project.root.iterdir() if path.is_file()} == files


def test_ctrl_c_does_not_part_the_files_of_a_fix(project, monkeypatch):
    replace = os.replace
    pretend(monkeypatch, replacing("old", "new"))
    monkeypatch.setattr(os, "replace", lambda *paths: (replace(*paths), signal.raise_signal(signal.SIGINT)))
    project.write({"a.py": "old\n", "b.py": "old\n"})
    assert project.run("--no-cache", "--fix").status == 130
    assert project.read("a.py") == project.read("b.py") == "new\n"


@pytest.mark.parametrize("output_format", ["full", "json"])
def test_closed_pipe_ends_quietly(project, output_format):
    project.write({"a.py": FAULTY})
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "--output-format", output_format]
    done = subprocess.run(command, cwd=project.root, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@only_on_linux
def test_ctrl_c_ends_quietly_and_leaves_no_worker(project):
    project.write({f"m{index}.py": f"x = f(a, {index})\n" * 3000 for index in range(100)})
    with subprocess.Popen(COMMAND, cwd=project.root, stderr=subprocess.PIPE, start_new_session=True) as process:
        while process.poll() is None and not (project.root / ".torchlint_cache").exists():
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        # The pipe reaches its end only when every worker has gone too.
        _, errors = process.communicate(timeout=20)
    assert (process.returncode, errors.strip()) == (130, b"")


@pytest.mark.parametrize("module", ["torchlint.engine.stack", "click", "torchlint.engine.check"])
def test_ctrl_c_during_start_up_ends_quietly(project, module):
    interrupt = f"event == 'import' and details[0] == {module!r} and signal.raise_signal(signal.SIGINT)"
    program = (
        f"import signal, sys; sys.addaudithook(lambda event, details: {interrupt}); import torchlint.__main__ as m"
    )
    done = subprocess.run([sys.executable, "-c", f"{program}; m.main()"], cwd=project.root, capture_output=True)
    assert (done.returncode, done.stderr.strip()) == (130, b"")


@only_on_linux
@pytest.mark.parametrize(
    ("ending", "status", "complaint"),
    [
        (">&-", 0, ""),
        ("2>&-", 0, ""),
        ("- <&-", 2, "error: standard input is closed\n"),
        (">/dev/full", 2, "error: [Errno 28] No space left on device\n"),
        ("--selct 2>/dev/full", 2, ""),
    ],
)
def test_closed_or_full_stream(project, ending, status, complaint):
    project.write({"a.py": "x = 1\n"})
    command = ["sh", "-c", f'"$@" {ending}', "sh", *COMMAND]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, complaint)
