"""Which files are reported on, which serve as context, and how their bytes are read."""

import os
import signal
import subprocess
import sys
from functools import partial

import pytest

from support.command import COMMAND
from support.samples import FAULTY, SPREAD


def faulty(*names):
    return dict.fromkeys(names, FAULTY)


def test_gitignore_is_honoured_unless_a_path_is_named(project):
    project.write(faulty("a.py", "out/b.py", "src/c.py", "src/scratch.py"))
    project.write({".gitignore": "out/\n", "src/.gitignore": "scratch.py\n"})
    assert project.reported() == ["a.py", "src/c.py"]
    assert project.reported("src/scratch.py", "out") == ["out/b.py", "src/scratch.py"]
    assert len(project.reported("--no-respect-gitignore")) == 4


def test_gitignore_works_without_git(folder):
    folder.write(faulty("a.py", "b.py") | {".gitignore": "b.py\n"})
    assert folder.reported() == ["a.py"]


def test_gitignore_above_the_repository_does_not_apply(folder):
    folder.write(faulty("repo/a.py") | {".gitignore": "*.py\n", "repo/.git/HEAD": ""})
    assert folder.reported(cwd="repo") == ["repo/a.py"]


def test_environments_are_known_by_their_content(project):
    project.write(faulty("env/a.py", "build/b.py", "dist/c.py", "py311/bin/d.py", "conda/e.py", "x/site-packages/f.py"))
    project.write({"py311/pyvenv.cfg": "", "conda/conda-meta/history": ""})
    assert project.reported() == ["build/b.py", "dist/c.py", "env/a.py"]
    assert project.reported("x/site-packages") == ["x/site-packages/f.py"]


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("old", ["a.py", "src/b_test.py"]),
        ("src/old/", ["a.py", "old/d.py", "src/b_test.py"]),
        ("./old", ["a.py", "src/b_test.py", "src/old/c.py"]),
        ("*_test.py,a.py", ["old/d.py", "src/old/c.py"]),
        ("**/old/**", ["a.py", "src/b_test.py"]),
        ("src/*", ["a.py", "old/d.py"]),
    ],
)
def test_exclude_patterns(project, pattern, left):
    project.write(faulty("a.py", "src/b_test.py", "src/old/c.py", "old/d.py"))
    assert project.reported("--exclude", pattern) == left


def test_named_file_is_excluded_only_by_force(project):
    project.write(faulty("old/deep/a.py") | {"torchlint.toml": 'exclude = ["old"]'})
    assert project.reported("old/deep/a.py") == ["old/deep/a.py"]
    assert project.reported("--force-exclude", "old/deep/a.py") == []
    assert project.reported("--force-exclude", "a.py", cwd="old/deep") == []


def test_force_exclude_covers_a_nested_project(project):
    project.write(faulty("vendor/a.py") | {"torchlint.toml": 'exclude = ["vendor"]', "vendor/torchlint.toml": ""})
    assert project.reported() == project.reported("--force-exclude", "vendor/a.py") == []


def test_excluded_file_is_still_context(project):
    project.write(SPREAD)
    assert project.places("--exclude", "devices.py") == ["main.py:5 TL302"]


def test_named_file_sees_those_that_import_it(project):
    project.write(
        {
            "main.py": "import torch\n\ntorch.cuda.is_available()\nimport setup_gpu\n",
            "setup_gpu.py": 'import os\n\nos.environ["CUDA_VISIBLE_DEVICES"] = "1"\n',
        }
    )
    assert project.places("setup_gpu.py") == project.places() == ["setup_gpu.py:3 TL302"]


def test_lone_file_follows_imports_without_crawling(folder, monkeypatch):
    monkeypatch.delattr("rignore.walk")
    folder.write(SPREAD)
    assert folder.places("main.py") == ["main.py:5 TL302"]
    assert sorted(path.name for path in folder.root.iterdir()) == sorted(SPREAD)


def test_links_are_reported_once_and_never_loop(project):
    project.write(faulty("src/a.py"))
    (project.root / "alias.py").symlink_to("src/a.py")
    (project.root / "dangling.py").symlink_to("absent.py")
    (project.root / "src/loop").symlink_to("..")
    assert project.places() == ["src/a.py:3 TL301"]


def test_no_files_is_a_warning(project):
    output = project.run()
    assert output.status == 0
    assert "no Python files" in output.err


@pytest.mark.parametrize(
    ("encoding", "line_end", "declaration"),
    [
        ("utf-8", "\n", "#"),
        ("utf-8-sig", "\r\n", "#"),
        ("utf-8", "\r", "#"),
        ("gbk", "\r\n", "# -*- coding: gbk -*-"),
        ("gbk", "\r", "# coding=gbk"),
    ],
)
def test_columns_count_characters(project, encoding, line_end, declaration):
    text = f"{declaration}\n{FAULTY.replace('model', '模型')}"
    project.write({"my 文件.py": text.replace("\n", line_end).encode(encoding)})
    [finding] = project.findings()
    assert finding["location"] == {"row": 4, "column": 6}


@pytest.mark.parametrize(
    ("data", "row", "cause"),
    [
        (b"x = 1\ny = 2\nz = '\xe9'\n", 3, "cannot be decoded"),
        (b"# coding: martian\n", 1, "martian"),
        (b"# coding: utf-7\nx = '+2AA-'\n", 1, "surrogates"),
        ("x = 1\n".encode("utf-16"), 1, "UTF-16"),
        (b"#" * 5_000_001, 1, "5 MB"),
    ],
    ids=["latin-1", "unknown encoding", "surrogate", "utf-16", "too large"],
)
def test_what_is_not_source_text_gets_one_finding(project, data, row, cause):
    project.write({"a.py": data})
    [finding] = project.findings()
    assert (finding["name"], finding["location"]["row"]) == ("syntax-error", row)
    assert cause in finding["message"]
    assert cause in project.run().out


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
@pytest.mark.parametrize("output_format", ["full", "json", "sarif", "github", "gitlab"])
def test_names_that_are_not_utf8(project, output_format):
    names = [os.fsdecode(name) for name in (b"caf\xe9.py", b"d\xe9p\xf4t/inner/a.py")]
    project.write(dict.fromkeys([*names, os.fsdecode(b"d\xe9p\xf4t/.venv/a.py")], FAULTY))
    assert project.reported() == names
    assert project.reported(os.path.dirname(names[1])) == names[1:]
    assert project.run("--output-format", output_format)[::2] == (1, "")


@pytest.mark.parametrize("option", ["--respect-gitignore", "--no-respect-gitignore"])
def test_a_new_process_which_lists_and_parses_ahead_finds_the_same(project, option):
    project.write({**SPREAD, ".gitignore": "devices.py\n", "broken.py": "def (\n"})
    arguments = ["--no-cache", option, "main.py", "broken.py"]
    found = project.spawn(*arguments).out
    assert found == project.run(*arguments).out
    assert ("TL302" in found) == (option == "--no-respect-gitignore")


@pytest.mark.skipif(sys.platform != "linux", reason="only there does a fork list ahead")
def test_started_by_a_program_that_ignores_its_children(project):
    project.write({"a.py": FAULTY})
    ignore = partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN)
    done = subprocess.run(COMMAND, cwd=project.root, capture_output=True, preexec_fn=ignore)
    assert (done.returncode, done.stderr) == (1, b"")
