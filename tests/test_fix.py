"""Applying fixes. What the rules' own fixes do is in tests/cases/."""

import os
import stat
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.pretend import pretend, replacing
from support.samples import EVALUATION
from torchlint.findings import Edit, Finding, Fix, Site

RENEW = replacing("old", "new")


def test_real_fix_keeps_bom_and_crlf(project):
    def saved_on_windows(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    project.write({"a.py": saved_on_windows(EVALUATION)})
    assert project.spawn("--fix", "--select", "TL101") == (0, b"Found 1 finding (1 fixed, 0 remaining).\n", "")
    assert project.read("a.py") == saved_on_windows(EVALUATION.replace("def ", "@torch.no_grad()\ndef "))


@pytest.mark.parametrize(
    ("arguments", "settings", "expected"),
    [
        ("", "", "old, odd"),
        ("--unsafe-fixes", "", "old, odd"),
        ("--fix", "", "new, odd"),
        ("--fix --unsafe-fixes", "", "new, even"),
        ("", "fix = true\nunsafe-fixes = true", "new, even"),
        ("--no-unsafe-fixes", "fix = true\nunsafe-fixes = true", "new, odd"),
        ("--no-fix", "fix = true", "old, odd"),
        ("--diff", "fix = true", "old, odd"),
    ],
)
def test_what_is_applied(project, monkeypatch, arguments, settings, expected):
    pretend(monkeypatch, RENEW, replacing("odd", "even", risk="it may round"))
    project.write({"a.py": "old, odd", "torchlint.toml": settings})
    assert project.run(*arguments.split()).status == (0 if expected == "new, even" else 1)
    assert project.read("a.py") == expected


def test_remaining_findings_point_into_the_fixed_file(project, monkeypatch):
    pretend(monkeypatch, replacing("old", "new", header="import new\n"), replacing("odd", "even", risk="it may round"))
    project.write({"a.py": "x = old\nodd\n"})
    assert project.places("--fix") == ["a.py:3 TL101"]


def test_suppressed_finding_is_not_fixed(project, monkeypatch):
    pretend(monkeypatch, RENEW)
    project.write({"a.py": "old\nold  # noqa\n"})
    project.run("--fix")
    assert project.read("a.py") == "new\nold  # noqa\n"


def test_shared_edit_is_applied_once(project, monkeypatch):
    pretend(monkeypatch, replacing("old", "new", header="import new\n"))
    project.write({"a.py": "x = old\ny = old\n"})
    assert project.run("--fix").out == "Found 2 findings (2 fixed, 0 remaining).\n"
    assert project.read("a.py") == "import new\nx = new\ny = new\n"


def test_insertions_at_one_offset_take_turns(project, monkeypatch):
    pretend(monkeypatch, replacing("old", "new", header="import a, b\n"), replacing("odd", "even", header="import a"))
    project.write({"a.py": "x = old, odd\n"})
    project.run("--fix")
    assert project.read("a.py") == "import a, b\nx = new, even\n"


def test_overlapping_fixes_settle_over_passes(project, monkeypatch):
    pretend(monkeypatch, RENEW, replacing(r"odd\((.*)\)", r"even(\1)"))
    project.write({"a.py": "odd(odd(old))\n"})
    assert project.run("--fix").status == 0
    assert project.read("a.py") == "even(even(new))\n"


@pytest.mark.parametrize(
    ("replacement", "reason"),
    [("(", "would not parse"), ("odd + 1", "did not settle"), ("模型", "does not fit the file's encoding")],
)
def test_bad_fix_is_rolled_back_and_others_are_kept(project, monkeypatch, replacement, reason):
    pretend(monkeypatch, RENEW, replacing("odd", replacement))
    project.write({"a.py": "old\n", "b.py": "# coding: latin-1\nodd\n"})
    output = project.run("--fix")
    assert output.status == 2
    assert output.err.startswith("error: cannot fix TL101 in b.py: ")
    assert reason in output.err
    assert "Found 2 findings (1 fixed, 1 remaining)." in output.out
    assert (project.read("a.py"), project.read("b.py")) == ("new\n", "# coding: latin-1\nodd\n")


def moving_to(other):
    def find(path, text):
        if text == "moved\n" and path != other:
            site = Site(path, 0, len(text))
            yield Finding(site, "misplaced", fix=Fix("move", [Edit(site, ""), Edit(Site(other, 0, 0), text)]))

    return find


def test_fix_across_files_needs_all_of_them(project, monkeypatch):
    pretend(monkeypatch, moving_to(str(project.root / "b.py")))
    project.write({"a.py": "moved\n", "b.py": ""})
    output = project.run("--fix", "a.py")
    assert output.status == 1
    assert "it changes b.py, which this run does not check" in output.out

    (project.root / "b.py").chmod(0o444)
    assert project.run("--fix").status == 2
    assert (project.read("a.py"), project.read("b.py")) == ("moved\n", "")

    (project.root / "b.py").chmod(0o644)
    assert project.run("--fix").status == 0
    assert (project.read("a.py"), project.read("b.py")) == ("", "moved\n")


@settings(max_examples=40)
@given(
    lines=st.lists(
        st.tuples(st.sampled_from(["x = old", "é = 1 ", "\x0c# é", "'old é'"]), st.sampled_from(["\n", "\r\n", "\r"])),
        min_size=1,
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "latin-1", "gbk"]),
    ends_with_newline=st.booleans(),
)
def test_every_other_byte_stays(project, monkeypatch, lines, encoding, ends_with_newline):
    pretend(monkeypatch, RENEW)
    text = f"# coding: {encoding.removesuffix('-sig')}\n" + "".join(line + end for line, end in lines)
    data = (text if ends_with_newline else text.rstrip("\r\n")).encode(encoding)
    project.write({"a.py": data})
    assert project.run("--fix").status == 0
    assert (project.root / "a.py").read_bytes() == data.replace(b"old", b"new")


def test_indented_lines_keep_their_own_ends(project, monkeypatch):
    pretend(monkeypatch, replacing("(?m)^a\nb\nc", "with x:\n  a\n  b\n  c"))
    project.write({"a.py": "pass\na\r\nb\nc\r"})
    project.run("--fix")
    assert project.read("a.py") == "pass\nwith x:\r\n  a\r\n  b\n  c\r"


def test_link_and_permissions_stay_and_nothing_is_left_behind(project, monkeypatch):
    pretend(monkeypatch, RENEW)
    project.write({"src/a.py": "old\n", "src/clean.py": "new\n"})
    real, link, clean = (project.root / name for name in ("src/a.py", "link.py", "src/clean.py"))
    real.chmod(0o751)
    link.symlink_to(real)
    os.utime(clean, (0, 0))
    assert project.run("--fix", "link.py", "src/clean.py").status == 0
    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new\n", 0o751)
    assert clean.stat().st_mtime == 0
    assert sorted(os.listdir(real.parent)) == ["a.py", "clean.py"]


def test_read_only_file_is_an_error_and_others_are_fixed(project, monkeypatch):
    pretend(monkeypatch, RENEW)
    project.write({"a.py": "old\n", "b.py": "old\n"})
    (project.root / "a.py").chmod(0o444)
    assert "--- a.py" in project.run("--diff").out
    output = project.run("--fix")
    assert (output.status, output.err) == (2, "error: cannot fix TL101 in a.py: a.py is read-only\n")
    assert (project.read("a.py"), project.read("b.py")) == ("old\n", "new\n")


def test_file_that_changed_meanwhile_is_not_overwritten(project, monkeypatch):
    def save_from_an_editor(path, text):
        project.write({"a.py": "old = 2\n"})
        return ()

    pretend(monkeypatch, RENEW, save_from_an_editor)
    project.write({"a.py": "old = 1\n"})
    output = project.run("--fix", "--no-cache")
    assert output.status == 2
    assert "a.py changed while it was being checked" in output.err
    assert "Found 1 finding." in output.out
    assert project.read("a.py") == "old = 2\n"
    assert sorted(os.listdir(project.root)) == [".git", "a.py"]


def test_diff_is_a_patch_that_gives_the_fixed_bytes(project, monkeypatch):
    pretend(monkeypatch, RENEW)
    files = {"a b.py": b"\xef\xbb\xbfold\r\nx\r\n", "src/c.py": b"# coding: latin-1\n\xe9 = old"}
    project.write(files)
    output = project.run("--diff")
    assert (output.status, output.err) == (1, "Would fix 2 findings.\n")
    subprocess.run(["git", "apply", "-p0"], input=output.raw, cwd=project.root, check=True)
    assert {name: (project.root / name).read_bytes() for name in files} == {
        name: data.replace(b"old", b"new") for name, data in files.items()
    }
    assert project.run("--diff") == (0, b"", "")


@settings(max_examples=10)
@given(lines=st.lists(st.sampled_from(["old", "new", "gone", "x = 1", ""]), min_size=12, max_size=40))
def test_diff_applies_among_repeated_lines(project, monkeypatch, lines):
    pretend(monkeypatch, replacing("old", "x = 1\nnew"), replacing("gone\n", ""))
    text = "\n".join(["old", *lines, "end"])
    project.write({"a.py": text})
    subprocess.run(["git", "apply", "-p0"], input=project.run("--diff").raw, cwd=project.root, check=True)
    assert project.read("a.py") == text.replace("old", "x = 1\nnew").replace("gone\n", "")


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        (b"old\r\n", [], b"new\r\n"),
        (b"clean", [], b"clean"),
        (b"old = (", [], b"old = ("),
        (b"old", ["--force-exclude", "--exclude", "a.py"], b"old"),
    ],
)
def test_stdin_comes_back_on_stdout(project, monkeypatch, text, arguments, expected):
    pretend(monkeypatch, RENEW)
    project.write({"a.py": "old = 'on disk'\n"})
    assert project.run("--fix", "--stdin-filename", "a.py", *arguments, stdin=text).raw == expected
    assert project.read("a.py") == "old = 'on disk'\n"
