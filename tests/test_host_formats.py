"""The `sarif`, `github` and `gitlab` formats."""

import json

import pytest

from support.pretend import pretend, replacing
from support.samples import FAULTY, SPREAD, notebook


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    monkeypatch.delenv("CI_PROJECT_DIR", raising=False)


def report(project, name, **options):
    return json.loads(project.run("--output-format", name, **options).out)


def test_sarif_has_the_evidence_as_a_code_flow(project):
    project.write({f"my src/{name}": text for name, text in SPREAD.items()})
    [run] = report(project, "sarif", cwd="my src")["runs"]
    [result] = run["results"]
    assert (result["ruleId"], result["level"]) == ("TL302", "error")
    assert [rule["name"] for rule in run["tool"]["driver"]["rules"]] == ["env-after-cuda-init"]
    steps = [step["location"]["physicalLocation"] for step in result["codeFlows"][0]["threadFlows"][0]["locations"]]
    assert "my%20src/devices.py" in [step["artifactLocation"]["uri"] for step in steps]
    assert steps[-1] == result["locations"][0]["physicalLocation"]


def test_sarif_fix_and_message(project, monkeypatch):
    pretend(monkeypatch, replacing(r"\[a\].*", "new", risk="it may round"))
    project.write({"a.py": "x = '😀', [a]({0})\n"})
    [result] = report(project, "sarif")["runs"][0]["results"]
    assert result["message"]["text"] == r"found \[a\]({{0}}); replace it"
    [fix] = result["fixes"]
    assert fix["description"]["text"] == "swap (unsafe: it may round)"
    assert fix["artifactChanges"][0]["replacements"] == [
        {
            "deletedRegion": {"startLine": 1, "startColumn": 10, "endLine": 1, "endColumn": 18},
            "insertedContent": {"text": "new"},
        }
    ]


def test_github_keeps_users_text_inside_its_annotation(project, monkeypatch):
    pretend(monkeypatch, replacing(r"(?s)'''.*'''", "new"))
    project.write({"a,b%.py": "'''%0A\n::error::x'''\n"})
    assert project.run("--output-format", "github", "--select", "TL101").out == (
        "::warning title=torchlint (TL101 missing-no-grad),file=a%2Cb%25.py,line=1,endLine=2::"
        "a,b%25.py:1:1: TL101 found '''%250A\\n::error::x'''; replace it%0Anote: a,b%25.py:1: seen here\n"
    )


def test_gitlab_fingerprints_are_distinct_and_survive_moves(project):
    project.write({"src/a.py": FAULTY * 2})
    before = report(project, "gitlab")
    project.write({"src/a.py": "\n" + FAULTY * 2})
    after = report(project, "gitlab", cwd="src")
    assert after[0]["location"] == {"path": "src/a.py", "lines": {"begin": 4, "end": 4}}
    assert len({issue["fingerprint"] for issue in before}) == 2
    assert [issue["fingerprint"] for issue in before] == [issue["fingerprint"] for issue in after]


def test_notebook_findings_name_their_cell(project):
    project.write({"a.ipynb": notebook("", FAULTY)})
    assert "cell 2, line 3" in report(project, "gitlab")[0]["description"]
    assert "line=1,endLine=1::a.ipynb:cell 2:3:" in project.run("--output-format", "github").out
    [result] = report(project, "sarif")["runs"][0]["results"]
    assert (result["locations"][0]["properties"]["cell"], "fixes" in result) == (2, False)


def test_clean_runs(project):
    project.write({"a.py": ""})
    assert report(project, "sarif")["runs"][0]["results"] == report(project, "gitlab") == []
    assert project.run("--output-format", "github")[:2] == (0, b"")
