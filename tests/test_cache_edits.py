"""After any change, a run with the cache gives what a run without it gives."""

import gc
import json
import os
import shutil
import subprocess
import sys
import weakref
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.markdown import read_cases
from support.samples import FAULTY, SPREAD
from torchlint.analysis import verdicts, walks
from torchlint.engine import check, workers
from torchlint.flow import budget

EVERY_RULE = ("--select", "ALL", "--preview")
PROJECTS = [
    case.files
    for path in sorted(Path(__file__).with_name("cases").glob("*.md"))
    for case in read_cases(path.read_text(encoding="utf-8"))
    if len(case.checked_files) > 1 and len(case.checked_files) == len(case.files)
]
SETTINGS = ["", 'torch-version = "1.8"', 'ignore = ["TL1"]', '[functions]\n"steps.step" = ["seeds-torch"]']


def change(project, data, originals):
    name = data.draw(st.sampled_from(sorted(originals)))
    path = project.root / name
    lines = (project.read(name) if path.exists() else originals[name]).splitlines(keepends=True)
    at = data.draw(st.integers(0, len(lines)))
    match data.draw(
        st.sampled_from(
            ["line", "line", "tail", "shift", "restore", "restore", "remove", "remove", "move", "copy", "set"]
        )
    ):
        case "line":
            project.write({name: "".join(lines[:at] + lines[at + 1 :])})
        case "tail":
            project.write({name: "".join(lines[:at])})
        case "shift":
            project.write({name: "# Moves every offset.\n" + "".join(lines)})
        case "restore":
            project.write({name: originals[name]})
        case "remove":
            path.unlink(missing_ok=True)
        case "move" if path.exists():
            path.replace(path.with_stem("moved"))
        case "copy":
            folder = data.draw(st.sampled_from(sorted({"src", "more", *map(os.path.dirname, originals)})))
            stem = data.draw(st.sampled_from(sorted({"__init__", *(Path(each).stem for each in originals)})))
            project.write({os.path.join(folder, stem + path.suffix): originals[name]})
        case "set":
            project.write({"torchlint.toml": data.draw(st.sampled_from(SETTINGS))})


def empty(project):
    for path in project.root.iterdir():
        if path.name != ".git":
            shutil.rmtree(path) if path.is_dir() else path.unlink()


@settings(max_examples=40)
@given(st.sampled_from(PROJECTS), st.sampled_from([1, budget.WHOLE_IMPORT_STATEMENTS]), st.data())
def test_edits_renames_deletions_and_settings(project, monkeypatch, files, whole_imports, data):
    monkeypatch.setattr(budget, "WHOLE_IMPORT_STATEMENTS", whole_imports)
    empty(project)
    project.write(files)
    for _ in range(5):
        present = [name for name in sorted(files) if (project.root / name).exists()]
        options = [*EVERY_RULE, data.draw(st.sampled_from([".", ".", *present]))]
        assert project.findings(*options) == project.findings(*options, "--no-cache")
        change(project, data, files)


def walked_by(project, monkeypatch, *arguments):
    walk = mock.Mock(wraps=walks.walk_file)
    monkeypatch.setattr(walks, "walk_file", walk)
    project.run(*arguments)
    return sorted(os.path.basename(call.args[0]) for call in walk.call_args_list)


def test_only_what_an_edit_touches_is_walked_again(project, monkeypatch):
    project.write({"a.py": FAULTY, "b.py": "import torch\nimport c\nc.f()\n", "c.py": "def f(): pass\n"})
    assert walked_by(project, monkeypatch) == ["a.py", "b.py"]
    assert walked_by(project, monkeypatch) == []
    project.write({"c.py": "def f(): return 1\n"})
    assert walked_by(project, monkeypatch) == ["b.py"]


def test_a_finding_has_no_run_walked_that_lacks_its_kind_of_event(project, monkeypatch):
    loss = "import torch\n\ndef loss(x):\n    torch.log(torch.sigmoid(x)).sum().backward()\n"
    project.write({"loss.py": loss, "main.py": "import loss\nprint(loss)\n"})
    assert project.reported(*EVERY_RULE) == ["loss.py"]
    monkeypatch.setattr(verdicts, "RECENT_RUNS_KEPT", 0)
    assert walked_by(project, monkeypatch, *EVERY_RULE, "--no-cache") == ["loss.py", "main.py"]


PASSED = """\
import torch
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    import other

def helper():
    return 1
"""


@pytest.fixture
def passing(project):
    """A script that has imported so much that it runs `passed.py` only for its effects."""
    many = "".join(f"name{number} = 0\n" for number in range(budget.WHOLE_IMPORT_STATEMENTS))
    main = "import os\nimport many\nimport package.passed\nos.environ['CUDA_VISIBLE_DEVICES'] = '1'\n"
    project.write({"main.py": main, "many.py": many, "package/passed.py": PASSED})
    project.write({"package/__init__.py": "from package.passed import helper\n"})
    assert project.places() == []


def test_a_script_that_only_imports_a_module_is_not_walked_for_an_edit_to_its_functions(project, passing, monkeypatch):
    project.write({"package/passed.py": "# Moves every offset.\n" + PASSED.replace("return 1", "return 2 + 2")})
    assert "main.py" not in walked_by(project, monkeypatch)
    project.write({"package/passed.py": PASSED + "def another(): pass\n"})
    assert "main.py" not in walked_by(project, monkeypatch)


def test_a_script_that_only_imports_a_module_follows_its_effects(project, passing):
    starting = PASSED + "torch.cuda.init()\n"
    for text, is_late in [
        (starting, True),
        ("# Moves the note.\n" + starting, True),
        (starting + "(", False),
        (starting, True),
        (PASSED, False),
    ]:
        project.write({"package/passed.py": text})
        assert project.findings() == project.findings("--no-cache")
        assert ("main.py:4 TL302" in project.places()) == is_late


def test_only_what_looked_for_a_new_or_removed_file_is_walked_again(project, monkeypatch):
    project.write({"a.py": FAULTY, "main.py": "import torch\n" + SPREAD["main.py"]})
    assert project.reported() == ["a.py"]
    project.write({"devices.py": SPREAD["devices.py"]})
    assert walked_by(project, monkeypatch) == ["devices.py", "main.py"]
    assert project.reported() == ["a.py", "main.py"]
    (project.root / "devices.py").unlink()
    assert walked_by(project, monkeypatch) == ["main.py"]
    assert project.reported() == ["a.py"]


def test_an_edit_that_keeps_size_and_time_is_seen(project):
    project.write({"a.py": FAULTY})
    os.utime(project.root / "a.py", (1e9, 1e9))
    assert project.places()
    project.write({"a.py": FAULTY.replace("DataParallel", "DataParalleX")})
    os.utime(project.root / "a.py", (1e9, 1e9))
    assert not project.places()


def test_a_new_caller_changes_the_findings_of_a_file_that_is_not_edited(project):
    evaluate = "import torch\n\ndef score(model, x):\n    model.eval()\n    return model(x).item()\n"
    project.write({"scores.py": evaluate, "main.py": "import torch\nimport scores\n"})
    assert project.places() == ["scores.py:5 TL101"]
    project.write({"main.py": "import torch\nimport scores\nwith torch.no_grad():\n    scores.score(a, b)\n"})
    assert project.places() == []


def test_another_version_of_torchlint_starts_afresh(project, monkeypatch):
    project.write({"a.py": FAULTY})
    project.run()
    monkeypatch.setattr("torchlint.engine.recall.program_version", lambda inputs: "next")
    assert walked_by(project, monkeypatch) == ["a.py"]


@pytest.mark.parametrize("damage", [b"", b"\x93\x01\x02\x03" * 50], ids=["emptied", "overwritten"])
def test_a_damaged_analysis_is_made_again(project, damage):
    project.write(SPREAD)
    cold = project.findings()
    [entry] = project.root.glob(".torchlint_cache/*.analysis")
    entry.write_bytes(damage)
    assert project.findings() == cold


def test_parallel_runs_agree(project):
    project.write({"a.py": FAULTY, **SPREAD})
    command = [sys.executable, "-m", "torchlint", "--output-format", "json"]
    runs = [subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE) for _ in range(3)]
    outputs = [json.loads(run.communicate()[0]) for run in runs]
    assert outputs == [project.findings()] * 3 == [project.findings("--no-cache")] * 3


def test_a_failed_walk_is_tried_again_and_the_others_are_kept(project, monkeypatch):
    project.write({"a.py": FAULTY, "b.py": FAULTY})
    walk = walks.walk_file
    monkeypatch.setattr(walks, "walk_file", lambda path, *more: 1 / 0 if path.endswith("a.py") else walk(path, *more))
    assert project.run().status == 2
    assert walked_by(project, monkeypatch) == ["a.py"]
    monkeypatch.setattr(walks, "walk_file", walk)
    assert project.reported() == ["a.py", "b.py"]


@pytest.fixture
def many_files(project, monkeypatch):
    for number, files in enumerate(PROJECTS[::8]):
        project.write({f"part{number}/{name}": text for name, text in files.items()})
    monkeypatch.setattr(check, "ENTRIES_WORTH_WORKERS", sys.maxsize)


def test_freeing_runs_early_changes_no_finding(project, many_files, monkeypatch):
    monkeypatch.setattr(verdicts, "RECENT_RUNS_KEPT", sys.maxsize)
    kept = project.findings(*EVERY_RULE, "--no-cache")
    monkeypatch.setattr(verdicts, "RECENT_RUNS_KEPT", 0)
    assert project.findings(*EVERY_RULE, "--no-cache") == kept != []


def test_a_freed_run_does_not_wait_for_the_collector(project, monkeypatch):
    project.write({f"file{number}.py": "import torch\nprint(torch.zeros(3))\n" for number in range(4)})
    walk, runs, alive = walks.walk_file, weakref.WeakSet(), []

    def counting(*arguments):
        alive.append(len(runs))
        runs.add(run := walk(*arguments))
        return run

    monkeypatch.setattr(walks, "walk_file", counting)
    monkeypatch.setattr(verdicts, "RECENT_RUNS_KEPT", 0)
    gc.disable()
    try:
        project.run(*EVERY_RULE)
    finally:
        gc.enable()
    assert alive == [0, 0, 0, 0]


@pytest.mark.skipif(not workers.CAN_FORK, reason="walks are shared only among forks")
def test_walks_in_workers_give_the_same_findings_and_cache(project, many_files, monkeypatch):
    alone = project.findings(*EVERY_RULE, "--no-cache")
    monkeypatch.setattr(check, "ENTRIES_WORTH_WORKERS", 1)
    monkeypatch.setattr("torchlint.engine.shares.worker_count", lambda characters: 3)
    assert walked_by(project, monkeypatch, *EVERY_RULE) == []
    assert project.findings(*EVERY_RULE) == alone != []
