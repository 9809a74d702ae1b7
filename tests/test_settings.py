"""Settings files and rule selection."""

import pytest

from support.samples import FAULTY, SPREAD

BOTH = ["TL301", "TL302"]


@pytest.fixture(autouse=True)
def two_faults(project):
    project.write({"a.py": FAULTY, **SPREAD})


def codes(project, *arguments, **options):
    return sorted(finding["code"] for finding in project.findings(*arguments, **options))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", BOTH),
        ("--select ALL", BOTH),
        ("--select TL3", BOTH),
        ("--select TL1", []),
        ("--select tl301,env-after-cuda-init", BOTH),
        ("--select TL301 --select TL302", BOTH),
        ("--select TL1 --extend-select TL302", ["TL302"]),
        ("--ignore single_gpu_data_parallel", ["TL302"]),
        ("--select TL301 --ignore TL3", ["TL301"]),
        ("--select TL301 --ignore TL301", []),
    ],
)
def test_selection(project, arguments, expected):
    assert codes(project, *arguments.split()) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pyproject.toml", '[tool.torchlint]\nignore = ["TL301"]\n'),
        ("torchlint.toml", 'ignore = ["TL301"]\n'),
        (".torchlint.toml", 'ignore = ["TL301"]\n'),
        ("torchlint.toml", '[tool.torchlint]\nignore = ["TL301"]\n'),
        ("pyproject.toml", '\ufeff[Tool.TorchLint]\r\nIgnore = ["tl301"]\r\nOutput-Format = "JSON"\r\n'),
    ],
)
def test_settings_are_read(project, name, content):
    project.write({name: content, "deep/er/b.py": ""})
    assert codes(project) == codes(project, "../..", cwd="deep/er") == ["TL302"]
    assert codes(project, "--isolated") == BOTH


def test_command_line_comes_last(project):
    project.write({"torchlint.toml": 'ignore = ["TL301"]\nexclude = ["main.py"]', "other.toml": 'select = ["TL302"]'})
    assert codes(project) == []
    assert codes(project, "--select", "TL3") == ["TL301"]
    assert codes(project, "--exclude", "a.py") == ["TL302"]
    assert codes(project, "--extend-select", "TL301", "--extend-exclude", "a.py") == []
    assert codes(project, "--config", "other.toml") == ["TL302"]
    assert codes(project, "--config", "exclude = []") == ["TL302"]


def test_nearest_settings_win(project):
    project.write({"torchlint.toml": 'ignore = ["TL3"]', "sub/torchlint.toml": "", "sub/b.py": FAULTY})
    assert project.reported() == ["sub/b.py"]


def test_other_tools_settings_are_left_alone(project):
    project.write({"torchlint.toml": 'ignore = ["TL3"]', "sub/pyproject.toml": "{{ template }}", "sub/b.py": FAULTY})
    assert project.reported() == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"selct = []", "unknown setting `selct`; did you mean `select`?"),
        (b"unsafe_fixes = true", "did you mean `unsafe-fixes`?"),
        (b'select = "TL1"', "Expected `array`, got `str` - at `select`"),
        (b'select = ["missing-grad"]', "did you mean `missing-no-grad`?"),
        (b'output-format = "short"', "choose from full, concise, json"),
        (b"fix = yes", "line 2"),
        (b"# \xe9", "UTF-8"),
    ],
)
def test_broken_settings_get_one_line(project, content, words):
    project.write({"pyproject.toml": b"[tool.torchlint]\n" + content + b"\n"})
    output = project.run()
    assert (output.status, output.out) == (2, "")
    [line] = output.err.splitlines()
    assert line.startswith("error: pyproject.toml: ")
    assert words in line
    assert codes(project, "--isolated") == BOTH
