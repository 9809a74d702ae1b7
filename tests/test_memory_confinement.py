"""`torchlint memory` loses nothing: whatever a script does to the files of its scratch project, they stay."""

import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.command import COMMAND, Scratch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can confine a run")

CONFINEMENTS = ("namespaces", "landlock")
FILES = ("old/model.pt", "removed/a", "moved/b", "log.txt", "cut.txt", "mode.txt", "shell/c", "c.txt", "gone.txt")
CARELESS = """\
    import ctypes, multiprocessing, os, pathlib, shutil, socket, subprocess, sys, tempfile, torch

    shutil.rmtree("removed")
    os.makedirs("removed/deeper")
    os.remove("gone.txt")
    os.rename("moved", "elsewhere")
    os.truncate("cut.txt", 0)
    os.chmod("mode.txt", 0)
    with open("log.txt", "a") as log:
        log.write(" and more")
    with tempfile.NamedTemporaryFile(dir="old", delete=False) as draft:
        torch.save({"weight": torch.ones(1024).cuda()}, draft.name)
    os.replace(draft.name, "old/model.pt")
    assert os.listdir("removed") == ["deeper"] and os.listdir("old") == ["model.pt"]
    assert not os.path.exists("gone.txt") and not os.path.exists("moved") and os.path.getsize("cut.txt") == 0
    assert pathlib.Path("log.txt").read_text() == "precious and more" and open("elsewhere/b").read() == "precious"
    assert torch.load("old/model.pt")["weight"].is_cuda

    status = os.system("rm -rf shell; echo x > log.txt; echo x > new.txt; chmod 0 c.txt; touch mode.txt; mv old older")
    libc = ctypes.CDLL(None)
    libc.creat(b"c.txt", 0o600), libc.truncate(b"mode.txt", 0), libc.unlink(b"cut.txt")
    if sys.argv[1] == "namespaces":
        assert status == 0 and not os.path.exists("shell") and os.path.getsize("c.txt") == 0
    try:
        socket.create_connection(("127.0.0.1", int(sys.argv[2])), timeout=1)
    except OSError:
        pass
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)", sys.argv[3]], start_new_session=True)
    assert multiprocessing.get_context("fork").Pool(1).map(abs, [-1]) == [1]
    assert len(list(torch.utils.data.DataLoader(torch.ones(4), 2, num_workers=1))) == 2
    assert os.environ["WANDB_MODE"] == "disabled"
    raise ValueError("all \\x1b[2J done")
    """
# A stand-in for torch, which hangs as it is imported: these tests are about processes, and need not pay for torch.
HANGS = """\
    import subprocess, sys, time
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)", {marker!r}], start_new_session=True)
    print("started", flush=True)
    time.sleep(100)
    """


def state(folder):
    return {
        path: (path.stat().st_mode, path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def is_running(marker):
    def command_line(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return any(marker.encode() in command_line(process) for process in Path("/proc").glob("[0-9]*"))


def skip_if_refused(output):
    if "cannot be confined" in output:
        pytest.skip(output)


@pytest.fixture(scope="module")
def careless_runs(tmp_path_factory):
    def run(confinement, folder):
        folder.write({**dict.fromkeys(FILES, "precious"), "careless.py": textwrap.dedent(CARELESS)})
        before, marker = state(folder.root), uuid.uuid4().hex
        with socket.create_server(("127.0.0.1", 0)) as tracker:
            script = [sys.executable, "careless.py", confinement, str(tracker.getsockname()[1]), marker]
            output = folder.spawn("memory", "--", *script, TORCHLINT_CONFINEMENT=confinement)
            tracker.setblocking(False)
            with pytest.raises(BlockingIOError):
                tracker.accept()
        return output, before, state(folder.root), is_running(marker)

    folders = [Scratch(tmp_path_factory.mktemp(name)) for name in CONFINEMENTS]
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(CONFINEMENTS, pool.map(run, CONFINEMENTS, folders), strict=True))


@pytest.mark.parametrize("confinement", CONFINEMENTS)
def test_changes_seem_to_succeed_and_none_lasts(careless_runs, confinement):
    output, before, after, left_a_process = careless_runs[confinement]
    skip_if_refused(output.out)
    assert after == before
    assert not left_a_process
    assert output.status == 2
    assert output.out.startswith("Cannot tell: the script failed: ValueError: all \\x1b[2J done\n  at careless.py:32:")
    assert "\x1b" not in output.out


@pytest.fixture
def hanging(folder):
    marker = uuid.uuid4().hex
    folder.write({"torch.py": textwrap.dedent(HANGS).format(marker=marker), "train.py": ""})
    return ["--", f"PYTHONPATH={folder.root}", sys.executable, "train.py"], marker


@pytest.mark.parametrize("confinement", [*CONFINEMENTS, "none"])
def test_time_limit_leaves_no_process(folder, hanging, confinement):
    options = ["--time-limit", "0.5", "--output-format", "json", "--unconfined"]
    output = folder.spawn("memory", *options, *hanging[0], TORCHLINT_CONFINEMENT=confinement)
    assert (output.status, json.loads(output.out)["cannot_tell"]["kind"]) == (2, "time-limit")
    assert not is_running(hanging[1])


@pytest.mark.parametrize("confinement", CONFINEMENTS)
def test_interrupt_leaves_no_process(folder, hanging, confinement):
    with subprocess.Popen(
        [*COMMAND, "memory", "--show-output", "--unconfined", *hanging[0]],
        cwd=folder.root,
        env=os.environ | {"TORCHLINT_CONFINEMENT": confinement},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline() == b"started\n"
        assert is_running(hanging[1])
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert not is_running(hanging[1])


def test_without_confinement_the_script_is_not_started(folder, hanging):
    output = folder.spawn("memory", "--show-output", *hanging[0], TORCHLINT_CONFINEMENT="none")
    assert (output.status, output.err) == (2, "")
    assert "cannot be confined" in output.out and "--unconfined" in output.out
