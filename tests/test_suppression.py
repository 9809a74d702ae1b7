import pytest

from support.pretend import pretend, replacing
from support.samples import FAULTY

LONG = "import torch\n\nmodel = torch.nn.DataParallel(\n    torch.nn.Linear(2, 2),\n    device_ids=[0],\n)\n"


@pytest.mark.parametrize(
    ("comment", "silences"),
    [
        ("# noqa", True),
        ("# noqa: TL301", True),
        ("#NOQA:E501,tl301 we mean it", True),
        ("# type: ignore  # noqa: E501 TL301", True),
        ("# noqa: single-gpu-data-parallel", True),
        ("# torchlint: ignore", True),
        ("# torchlint: ignore[TL101, single-gpu-data-parallel] on purpose", True),
        ("# noqa: E501", False),
        ("# noqa: TL3", False),
        ("# noqa: E501 and not TL301", False),
        ("# noqa:", False),
        ("# torchlint: ignore[missing-no-grad]", False),
        ("# torchlint: ignore[TL101", False),
        ("; text = '# noqa'", False),
    ],
)
def test_comment_on_the_line(project, comment, silences):
    project.write({"a.py": f"{FAULTY.rstrip()}  {comment}\n"})
    assert project.places() == ([] if silences else ["a.py:3 TL301"])


@pytest.mark.parametrize("row", range(1, 8))
def test_any_line_of_the_span_counts(project, row):
    project.write({"a.py": LONG})
    [finding] = project.findings()
    lines = LONG.split("\n")
    lines[row - 1] += "  # noqa: TL301"
    project.write({"a.py": "\n".join(lines)})
    assert (project.findings() == []) == (finding["location"]["row"] <= row <= finding["end_location"]["row"])


@pytest.mark.parametrize(
    ("top", "between", "left"),
    [
        ("# torchlint: ignore[TL301]", "", []),
        ('"""Doc."""\n# torchlint: ignore', "", []),
        ("", "# torchlint: file-ignore[single-gpu-data-parallel]", []),
        ("", "# torchlint: noqa: TL301", []),
        ("", "# torchlint: noqa", []),
        ("", "# torchlint: ignore[TL301]", [4]),
        ("# torchlint: noqa: TL101", "", [4, 8]),
        ("# noqa: TL301", "", [4, 8]),
    ],
)
def test_comment_on_its_own_line(project, top, between, left):
    second = FAULTY.splitlines()[-1]
    project.write({"a.py": f"{top}\n{FAULTY}{between}\n# Again.\n\n{second}\n"})
    assert project.places() == [f"a.py:{row} TL301" for row in left]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f(old)  \n", "f(old)  # noqa: TL101\n"),
        ("f(old, old)\r\n", "f(old, old)  # noqa: TL101\r\n"),
        ("old  # noqa: E501 too long", "old  # noqa: E501, TL101 too long"),
        ("old  # type: ignore\n", "old  # type: ignore  # noqa: TL101\n"),
        ("old('''\n''')\n", "old('''\n''')  # noqa: TL101\n"),
        ("x = old + \\\n    1\n", "x = old + \\\n    1  # noqa: TL101\n"),
    ],
)
def test_add_noqa(project, monkeypatch, before, after):
    pretend(monkeypatch, replacing("old", "new"))
    project.write({"a.py": before})
    output = project.run("--add-noqa")
    assert (output.status, project.read("a.py")) == (0, after)
    assert "suppressed, 0 remaining" in output.out
    assert project.findings() == []


def test_add_noqa_leaves_syntax_errors(project):
    project.write({"a.py": "=\n", "b.py": FAULTY})
    assert project.places("--add-noqa") == ["a.py:1 TL000"]


@pytest.mark.parametrize(
    ("comment", "left"),
    [
        ("  # noqa: TL301, TL101", "  # noqa: TL301"),
        ("  # noqa: TL999, E501, TL301 why", "  # noqa: E501, TL301 why"),
        ("  # torchlint: ignore[TL301, misspelt]", "  # torchlint: ignore[TL301]"),
        ("  # noqa\nx = 1  # noqa: TL301", "  # noqa\nx = 1"),
        ("  # noqa\nx = 1  # noqa: TL301  # type: ignore", "  # noqa\nx = 1  # type: ignore"),
        ("  # noqa\nx = 1  # torchlint: ignore on purpose", None),
        ("  # noqa\nx = 1  # torchlint: ignore[TL101] as agreed", "  # noqa\nx = 1  # as agreed"),
        ("  # noqa\n# torchlint: ignore\nx = 1", "  # noqa\nx = 1"),
        ("  # noqa\n# torchlint: file-ignore[TL101]", "  # noqa"),
        ("  # noqa: TL301\nx = 1  # noqa\ny = 2  # noqa: E501, TLX1, line-too-long", None),
        ("  # noqa: TL301, TL101, TL001", None),
    ],
)
def test_unused_suppression(project, comment, left):
    project.write({"a.py": f"{FAULTY.rstrip()}{comment}\n"})
    assert project.findings("--select", "ALL") == []
    assert [each["code"] for each in project.findings("--select", "unused-suppression")] == ["TL001"] * bool(left)
    assert project.run("--extend-select", "TL001", "--fix").status == 0
    assert project.read("a.py") == f"{FAULTY.rstrip()}{left or comment}\n"


def test_no_comment_is_called_unused_after_a_crash(project, monkeypatch):
    pretend(monkeypatch, crashes=[("a.py", KeyError())])
    project.write({"a.py": "x = 1  # noqa: TL101\n"})
    output = project.run("--select", "TL001")
    assert (output.status, output.out) == (2, "")
