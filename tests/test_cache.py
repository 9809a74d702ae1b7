"""The cache and the workers change how soon the findings come, and nothing else."""

import os
import signal
import subprocess
import sys

import pytest

from support.samples import FAULTY, SPREAD
from torchlint.engine import workers
from torchlint.syntax import parse as syntax_parse

PADDING = "# Enough text to be worth a worker.\n" * 2000


def entries(project):
    return sorted(project.root.glob(".torchlint_cache/*.ir"))


def test_cached_run_loads_neither_libcst_nor_torch(project):
    project.write({"broken.py": "def f(:\n", "a.py": FAULTY, **SPREAD})
    cold = project.run()
    cached = project.spawn(PYTHONPROFILEIMPORTTIME="1")
    assert cached.out == cold.out
    imported = {line.rpartition("|")[2].strip() for line in cached.err.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"libcst", "torch", "multiprocessing"}


def test_cache_ignores_itself(folder):
    folder.write({"a.py": FAULTY})
    subprocess.run(["git", "init", "-q"], cwd=folder.root, check=True)
    folder.run()
    assert entries(folder)
    assert subprocess.check_output(["git", "status", "--short"], cwd=folder.root) == b"?? a.py\n"


def test_no_cache_and_cache_dir(project):
    project.write({"a.py": FAULTY, "mine/notes.txt": ""})
    project.run("--no-cache")
    project.run("--cache-dir", "mine")
    assert not (project.root / ".torchlint_cache").exists()
    assert {path.suffix for path in (project.root / "mine").iterdir()} == {".analysis", ".ir", ".swept", ".txt"}


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-5], lambda data: data.replace(b"DataParallel", b"DataParalleX")],
    ids=["emptied", "cut short", "altered"],
)
def test_damaged_entry_is_made_again(project, damage):
    project.write({"a.py": FAULTY})
    cold = project.findings()
    [entry] = entries(project)
    sound = entry.read_bytes()
    entry.write_bytes(damage(sound))
    assert project.findings() == cold
    assert entry.read_bytes() == sound


def test_cache_that_cannot_be_written_does_no_harm(project):
    project.write({"a.py": FAULTY, ".torchlint_cache": "a file is in the way"})
    assert project.places() == ["a.py:3 TL301"]


def test_cache_of_another_project_is_not_believed(folder):
    folder.write({"faulty/a.py": FAULTY, "clean/a.py": FAULTY.replace("DataParallel", "DataParalleX")})
    assert folder.reported("faulty") == ["faulty/a.py"]
    assert folder.reported("clean") == []
    for suffix in ("ir", "analysis"):
        [theirs], [ours] = (folder.root.glob(f"{name}/.torchlint_cache/*.{suffix}") for name in ("faulty", "clean"))
        ours.write_bytes(theirs.read_bytes())
    assert folder.reported("clean") == []


def test_another_version_makes_its_own_entries(project, monkeypatch):
    project.write({"a.py": FAULTY})
    project.run()
    monkeypatch.setattr("torchlint.engine.cache._lowering_version", lambda: b"next")
    project.run()
    assert len(entries(project)) == 2


def test_old_entries_are_removed(project):
    project.write({"a.py": FAULTY})
    project.run()
    [old] = entries(project)
    for path in old.parent.iterdir():
        os.utime(path, (0, 0))
    project.write({"a.py": "x = 1\n"})
    project.run()
    assert len(entries(project)) == 1
    assert not old.exists()


def test_workers_give_the_same_findings(project):
    project.write({"a.py": FAULTY, "broken.py": "x = = 1\n", **SPREAD})
    in_process = project.findings("--no-cache")
    project.write({name: project.read(name) + PADDING for name in ("a.py", "broken.py", *SPREAD)})
    assert project.findings("--no-cache") == in_process


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked worker inherits the patch")
def test_death_of_a_worker_costs_one_file(project, monkeypatch):
    lower = workers.lower
    monkeypatch.setattr(workers, "lower", lambda text: signal.raise_signal(9) if "fatal" in text else lower(text))
    project.write({f"fatal{index}.py": f"fatal\n{PADDING * 2}" for index in range(3)} | {"a.py": FAULTY})
    output = project.run()
    assert output.status == 2
    assert output.err.splitlines() == [
        f"error: internal error while checking fatal{index}.py: the parser's process ended with status -9"
        for index in range(3)
    ]
    assert "TL301" in output.out


def test_deep_nesting_works_cold_and_cached(project):
    project.write({"a.py": FAULTY + "if x == 0: pass\n" + "elif x == 1: pass\n" * 900})
    assert project.places() == project.places() == ["a.py:3 TL301"]


def test_parser_crash_in_a_file_that_is_only_context(project, monkeypatch):
    parse = syntax_parse.parse
    monkeypatch.setattr(syntax_parse, "parse", lambda text: 1 / 0 if "HAS_GPU" in text else parse(text))
    project.write(SPREAD)
    output = project.run("main.py")
    assert output.status == 2
    assert "internal error while checking devices.py: ZeroDivisionError" in output.err
