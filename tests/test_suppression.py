import pytest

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
