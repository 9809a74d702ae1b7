"""An analysis that lives through edits does less work than a cold one, and finds the same."""

import gc
import os
import re
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.command import Scratch
from support.markdown import read_cases
from support.samples import EVALUATION, SPREAD
from torchlint import api
from torchlint.analysis import verdicts, walks
from torchlint.engine import store
from torchlint.engine.check import check, start_analysis
from torchlint.engine.diagnostics import Result
from torchlint.engine.plan import make_plan
from torchlint.engine.stack import on_deep_stack
from torchlint.lsp.documents import Buffer, Document, Notebook
from torchlint.lsp.workspace import Workspace
from torchlint.program.project import Project
from torchlint.settings.resolve import Resolver
from torchlint.source.file import SourceFile

HERE = Path(__file__).parent
CASES = [case.files for path in sorted(HERE.glob("cases/*.md")) for case in read_cases(path.read_text("utf-8"))]
FIXTURES = [
    {path.name: path.read_text("utf-8") for path in sorted(folder.glob("*.py"))}
    for folder in sorted(HERE.parent.glob("fixtures/programs/*/*"))
]
PROJECTS = [files for files in (*CASES, *FIXTURES) if sum(name.endswith(".py") for name in files) > 1]
EVENTS = [api.Backward, api.ClockRead, api.CudaUse, api.Draw, api.EnvWrite, api.Forward, api.Seed, api.Wrap]
LINES = [
    "import torch",
    "torch.manual_seed(0)",
    "torch.cuda.init()",
    "torch.set_grad_enabled(False)",
    "return",
    "(",
    "",
]


def document(scratch, name, text):
    uri = (scratch.root / name).as_uri()
    return Document(uri, (Buffer(uri, 1, text, is_python=True),))


@st.composite
def edits_of(draw, text, files):
    lines = text.split("\n")
    row = draw(st.integers(0, len(lines) - 1))
    indentation = lines[row][: len(lines[row]) - len(lines[row].lstrip())]
    modules = [name.removesuffix(".py").replace("/", ".") for name in files]
    borrowed = [line.strip() for other in files.values() for line in other.split("\n") if not line.endswith(":")]
    added = st.sampled_from(LINES) | st.sampled_from(borrowed) | st.sampled_from(modules).map("import {}".format)
    lines[row : row + draw(st.integers(0, 1))] = [indentation + draw(added)]
    return "\n".join(lines)


@settings(max_examples=80)
@given(st.sampled_from(PROJECTS), st.data())
def test_after_any_edits_equal_to_a_cold_run(originals, data):
    files = {name: text for name, text in originals.items() if name.endswith(".py")}

    def version_of(name, present):
        """Emptying a file and bringing it back cuts and makes the ties between files, which are what can go stale."""
        return data.draw(st.sampled_from(["", files[name]]) | edits_of(present, files))

    with tempfile.TemporaryDirectory() as root:
        scratch = Scratch(Path(root).resolve())
        scratch.write({".git/HEAD": "", **originals})
        opened = {name: document(scratch, name, version_of(name, text)) for name, text in files.items()}
        workspace = Workspace()
        needs_rescan = True
        for _ in range(8):
            documents = list(opened.values())
            workspace.update(documents)
            if needs_rescan:
                workspace.rescan([])
            assert_like_cold(workspace, documents)

            name = data.draw(st.sampled_from(sorted(files)))
            action = data.draw(st.sampled_from([*["type"] * 6, "write", "close", "delete"]))
            before = opened.pop(name, None)
            needs_rescan = before is None or action != "type"
            if action == "type":
                opened[name] = document(scratch, name, version_of(name, before.file.text if before else files[name]))
            elif action == "write":
                scratch.write({name: version_of(name, files[name])})
            elif action == "delete":
                (scratch.root / name).unlink(missing_ok=True)


def assert_like_cold(workspace, documents):
    def check_cold():
        paths = [each.path for each in documents]
        result = Result()
        for job in make_plan(paths, Resolver(), unsaved=paths).jobs:
            fresh = store.Store()
            fresh.override_only(each.file for each in documents)
            result.add(check(start_analysis(job, fresh), job, fresh))
        return result

    assert outline(lambda: workspace.check(documents)) == outline(check_cold)


def outline(do_check):
    """The findings, and what rules could have asked: few findings turn on any one stale answer."""
    answers = []
    real_check = verdicts.Analysis.check

    def check_and_ask(self, targets, *more):
        outcome = real_check(self, targets, *more)
        for path in sorted(targets):
            run = self.walks.run(path)
            events = [(x.site, run.stands(x)) for kind in EVENTS for x in run.events(kind)]
            answers.append(
                (events, run.reached, self.project.importers(path), [x.path for x in self.walks.through(path)])
            )
        return outcome

    with mock.patch.object(verdicts.Analysis, "check", check_and_ask):
        result = on_deep_stack(do_check)
    assert not [error for error in result.errors if "internal error" in error]
    return result.errors, [(x.rule.code, x.finding, x.fix_obstacle) for x in result.diagnostics], answers


def warm(project, files):
    project.write(files)
    documents = {name: document(project, name, text) for name, text in files.items()}
    workspace = Workspace()
    workspace.update(list(documents.values()))
    workspace.rescan([])
    workspace.check(list(documents.values()))

    def edit(name, text):
        documents[name] = document(project, name, text)
        workspace.update(list(documents.values()))
        return workspace.check(list(documents.values()))

    return workspace, edit


def test_only_what_an_edit_touches_is_redone(project, monkeypatch):
    workspace, edit = warm(project, {**SPREAD, "apart.py": EVALUATION})
    walk, lower = mock.Mock(wraps=walks.walk_file), mock.Mock(wraps=store.lower)
    monkeypatch.setattr(walks, "walk_file", walk)
    monkeypatch.setattr(store, "lower", lower)
    edit("main.py", SPREAD["main.py"] + "pass\n")
    edit("devices.py", "import torch\n")
    assert not workspace.rescan([])
    edit("apart.py", EVALUATION)
    assert [os.path.basename(call.args[0]) for call in walk.call_args_list] == ["main.py", "devices.py", "main.py"]
    assert [call.args[0] for call in lower.call_args_list] == [SPREAD["main.py"] + "pass\n", "import torch\n"]


def test_a_new_caller_changes_the_verdict_on_a_function(project):
    helper = EVALUATION.rpartition("\n\n\n")[0] + "\n"
    caller = "import torch\nimport helper\nwith torch.no_grad():\n    helper.evaluate(torch.nn.Linear(2, 2), data)\n"
    _, edit = warm(project, {"helper.py": helper, "main.py": caller})
    assert [len(edit("main.py", text).diagnostics) for text in ("pass", caller, "pass")] == [1, 0, 1]


def test_splitting_a_cell_is_an_edit(project):
    def notebook(*cells):
        return Notebook((project.root / "a.ipynb").as_uri(), tuple(Buffer("", 1, x, is_python=True) for x in cells))

    cells = "%%bash\nls", EVALUATION
    workspace = Workspace()
    for current, count in [(notebook("\n\n".join(cells)), 0), (notebook(*cells), 1)]:
        workspace.update([current])
        workspace.rescan([])
        assert len(workspace.check([current]).diagnostics) == count


def test_edits_leave_nothing_behind(project, monkeypatch):
    monkeypatch.setattr("torchlint.program.project.MOST_IDLE_SEARCHES", 5)
    _, edit = warm(project, {**SPREAD, "evaluate.py": EVALUATION})

    def objects_after(edits):
        for number in edits:
            edit("devices.py", f"from . import module{number}\n{SPREAD['devices.py']}")
            edit("evaluate.py", EVALUATION.replace("evaluate", f"evaluate{number}"))
        re.purge()
        gc.collect()
        return len(gc.get_objects())

    settled = objects_after(range(40))  # enough to fill the caches of recent files
    assert objects_after(range(40, 140)) - settled < 20


def analysis_of(scratch, files):
    scratch.write(files)
    [job] = make_plan([str(scratch.root)], Resolver()).jobs
    return start_analysis(job, store.Store())


def test_an_edit_outdates_the_answers_that_it_changes(folder):
    folder.write({"a.py": "", "b.py": ""})
    a, b = (str(folder.root / name) for name in ("a.py", "b.py"))
    sources = store.Store()
    project = Project(str(folder.root), [a, b], sources)
    with project.watching() as asked:
        assert (project.importers(a), project.mentioning("seed"), project.mentioning("other")) == ({a}, [], [])
    sources.override(SourceFile.of_text(b, "import a\nseed()\n"))
    assert project.refresh() & asked == asked - {question for question in asked if "other" in question}
    assert (project.importers(a), project.mentioning("seed")) == ({a, b}, [b])


def test_whatever_a_walk_loads_counts_it_as_an_importer(folder):
    for number, files in enumerate(PROJECTS):
        whole = analysis_of(Scratch(folder.root / str(number)), files)
        for path in whole.project.files:
            assert all(path in whole.project.importers(loaded) for loaded in whole.walks.run(path).files), files


@pytest.mark.parametrize(
    ("text", "imports"),
    [
        ("import lib.utils as u, os", True),
        ("import os, \\\n  utils", True),
        ("from lib import (  # a) b\n    other as x,\n    utils,\n)", True),
        ("from lib \\\n  import utils", True),
        ("if x: import os; from lib.utils import f", True),
        ("from .utils import*", True),
        ("from..lib import(utils)", True),
        ("from lib import *", True),
        ("# import (what is needed\nimport utils\nf()", True),
        ("importlib.import_module('lib.' + name)", True),
        ("import torch.utils.data", False),
        ("from torch import utils", False),
        ("from .. import utils", False),
        ("from other import helpers as utils", False),
        ("import os  # for utils", False),
    ],
)
def test_importers(folder, text, imports):
    project = analysis_of(folder, {"lib/utils.py": "", "lib/main.py": text}).project
    assert (str(folder.root / "lib/main.py") in project.importers(str(folder.root / "lib/utils.py"))) == imports


def test_files_are_walked_from_when_they_first_reach_pytorch(project, monkeypatch):
    walk = mock.Mock(wraps=walks.walk_file)
    monkeypatch.setattr(walks, "walk_file", walk)
    _, edit = warm(project, {"devices.py": "", "main.py": "import devices\ndevices.choose()\n"})
    assert not walk.called
    late = "def choose():\n    import os\n    os.environ['CUDA_VISIBLE_DEVICES'] = '1'\n"
    edit("devices.py", SPREAD["devices.py"] + late)
    assert sorted(os.path.basename(call.args[0]) for call in walk.call_args_list) == ["devices.py", "main.py"]
