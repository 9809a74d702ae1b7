"""Usage, exit statuses and failures."""

import pytest

from support.command import REPOSITORY
from support.pretend import pretend, replacing
from support.samples import FAULTY, SPREAD
from torchlint import __version__
from torchlint.settings.rules import all_rules


def test_clean_project_exits_0(project):
    project.write({"a.py": "x = 1\n", "empty.py": ""})
    assert project.spawn() == (0, b"All checks passed!\n", "")
    assert project.run("--quiet") == (0, b"", "")


@pytest.mark.parametrize("arguments", [(), ("check",), (".",), ("check", "a.py"), ("a.py", "./a.py", ".")])
def test_findings_exit_1(project, arguments):
    project.write({"a.py": FAULTY})
    output = project.run(*arguments)
    assert output.status == 1
    assert "Found 1 finding." in output.out
    assert project.run(*arguments, "--exit-zero").status == 0


def test_version(folder):
    assert folder.run("--version").out == f"torchlint {__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["trian.py"], "trian.py: no such file or folder; did you mean `train.py`?"),
        (["--select", "missing-nograd"], "unknown rule `missing-nograd`; did you mean `missing-no-grad`?"),
        (["--ignore", "E501"], "unknown rule `E501`"),
        (["--selct", "TL1"], "--select"),
        (["--output-format", "jsn"], "did you mean `json`?"),
        (["--config", "absent.toml"], "cannot read absent.toml"),
        (["--config", "a.toml", "--isolated"], "--isolated"),
        (["--diff", "--statistics"], "--diff cannot be used with --statistics"),
        (["-", "train.py"], "standard input"),
        (["rule", "unseeded"], "did you mean `unseeded-randomness`?"),
    ],
)
def test_wrong_usage_gets_one_line(project, arguments, words):
    project.write({"train.py": "x = 1\n"})
    output = project.run(*arguments)
    assert (output.status, output.out) == (2, "")
    [line] = output.err.splitlines()
    assert line.startswith("error: ")
    assert words in line


def test_missing_path_loses_no_findings(project):
    project.write({"a.py": FAULTY})
    output = project.run("a.py", "absent")
    assert output.status == 2
    assert "TL301" in output.out


def test_internal_error_names_the_file_and_loses_no_findings(project, monkeypatch):
    pretend(monkeypatch, replacing("old", "new"), crashes=[(str(project.root / "b.py"), KeyError("oops"))])
    project.write({"a.py": "old\n", "b.py": ""})
    output = project.run()
    assert (output.status, output.err) == (2, "error: internal error while checking b.py: KeyError: 'oops'\n")
    assert "found old" in output.out


def test_syntax_error_is_a_finding_and_the_rest_is_checked(project):
    project.write({"a.py": FAULTY, "b.py": "x = 1\ny = = 2\n"})
    assert project.places("--select", "TL301") == ["a.py:3 TL301", "b.py:2 TL000"]
    assert project.places("--ignore", "syntax-error") == ["a.py:3 TL301"]


def test_rule_lists_and_explains(folder):
    assert [line.split()[:2] for line in folder.run("rule").out.splitlines()] == [
        [rule.code, rule.name] for rule in all_rules()
    ]
    page = folder.run("rule", "missing-no-grad").out
    assert page.startswith("# missing-no-grad (TL101)\n")
    assert folder.run("rule", "tl101").out == page


def test_stdin_takes_the_place_of_its_file(project):
    project.write(SPREAD | {"main.py": "x = 1\n"})
    text = SPREAD["main.py"].encode()
    assert project.places("--stdin-filename", "main.py", stdin=text) == ["main.py:5 TL302"]
    assert project.places("--stdin-filename", "unsaved.py", "-", stdin=text) == ["unsaved.py:5 TL302"]
    assert project.places("-", stdin=FAULTY.encode()) == ["-:3 TL301"]


def test_ascii_locale(project):
    project.write({"训练.py": FAULTY.replace("model", "模型")})
    output = project.spawn(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert (output.status, output.err) == (1, "")
    assert "TL301" in output.out


def test_example_project_shows_each_core_rule(folder):
    found = folder.findings("--no-cache", str(REPOSITORY / "examples/classifier"))
    assert {finding["code"] for finding in found} >= {"TL101", "TL201", "TL301", "TL302", "TL401"}


def test_the_old_name_of_non_blocking_is_explained(project):
    project.write({"a.py": "x = y.cuda(async=True)\n"})
    assert "non_blocking" in project.findings()[0]["message"]
