"""Files as people and their systems save them: the promises of docs/limits.md."""

import json
import re
import subprocess
import sys

import pytest

from support.command import COMMAND
from support.samples import FAULTY, notebook

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs its limits or file names")

RULES = "--select", "TL101,TL201,TL301,TL302,TL401"
# A fault for each of those rules, each with a fix.
PROGRAM = """\
# WORD
import os
import time
import torch
pass

has_gpu = torch.cuda.is_available()
os.environ["CUDA_VISIBLE_DEVICES"] = "0"
name = "WORD"; model = torch.nn.DataParallel(torch.nn.Linear(2, 2), device_ids=[0]).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for batch in torch.load("batches.pt"):
    start = time.time()
    model(batch).sum().backward()
    print("WORD", time.time() - start)
    optimizer.step()
model.eval()
for batch in torch.load("test.pt"):
    print("WORD", model(batch).tolist(), '''
WORD''')
"""
NEWER_SYNTAX = """\
type Pair[T = int] = tuple[T, T]
def first[T, *Rest](pair: Pair[T]) -> T: return f"{pair["a"]!r:{'>'}}", t"{pair}"
try: first()
except OSError, KeyError: pass"""
REJECTED_BY_LIBCST = "assert(os if time else torch)\nif os:\n            if time:\n        \t    a = 1\nb = 2"


def in_chinese(text):
    return text.replace("WORD", "词").replace("model", "模型")


def with_mixed_ends(text):
    """By the line's own text, and new lines like their neighbours."""
    first, second, rest = text.split("\n", 2)
    return f"{first}\r{second}\n" + rest.replace("\n", "\r\n")


# Each gives the text as its author sees it, and the encoding.
SAVED = {
    "BOM and CRLF": (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
    "CR": (lambda text: text.replace("\n", "\r"), "utf-8"),
    "mixed line ends": (with_mixed_ends, "utf-8"),
    "tabs": (lambda text: text.replace("    ", "\t"), "utf-8"),
    "form feeds": (lambda text: text.replace("\nfor", "\n\f\n\ffor").replace("WORD", "\f"), "utf-8"),
    "no final newline": (str.rstrip, "utf-8"),
    "GBK": (lambda text: in_chinese(text.replace("# WORD", "# WORD coding: gbk")), "gbk"),
    "Latin-1": (lambda text: "# coding: latin-1\n" + text.replace("WORD", "é\x85"), "latin-1"),
    "emoji and Chinese": (lambda text: in_chinese(text.replace("WORD", "😀\u2028")), "utf-8"),
    "newer syntax": (lambda text: text.replace("pass", NEWER_SYNTAX), "utf-8"),
    "rejected by libcst": (lambda text: text.replace("pass", REJECTED_BY_LIBCST), "utf-8"),
}


def marked(text, findings):
    """Each finding's code, with the code that its columns point at."""
    lines = re.split(r"\r\n|\r|\n", text)
    return [
        (each["code"], lines[start["row"] - 1][start["column"] - 1 : end["column"] - 1].replace("模型", "model"))
        for each in findings
        for start, end in [(each["location"], each["end_location"])]
    ]


@pytest.fixture
def plain(project):
    """The findings in the program as it stands, and its text once they are fixed."""
    project.write({"a.py": PROGRAM})
    found = marked(PROGRAM, project.findings(*RULES))
    assert len(found) == 5
    assert project.run(*RULES, "--fix", "--unsafe-fixes").status == 0
    fixed = project.read("a.py")
    (project.root / "a.py").unlink()
    return found, fixed


@pytest.mark.parametrize("form", SAVED)
def test_same_findings_and_exact_fixes(project, plain, form):
    (found, fixed), (saved, encoding), name = plain, SAVED[form], "mé modèles/训练 1.py"
    project.write({name: saved(PROGRAM).encode(encoding)})
    assert marked(saved(PROGRAM), project.findings(*RULES)) == found
    assert project.run(*RULES, "--fix", "--unsafe-fixes").status == 0
    assert (project.root / name).read_bytes() == saved(fixed).encode(encoding)


def test_ascii_locale(project, plain):
    project.write({"é 训练.py": in_chinese(PROGRAM), "训练.ipynb": notebook(in_chinese(PROGRAM))})
    project.write({"torchlint.toml": "# 设置\nunsafe-fixes = true\n"})
    output = project.spawn(*RULES, "--fix", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert output == (0, b"Found 10 findings (10 fixed, 0 remaining).\n", "")
    assert project.read("é 训练.py") == in_chinese(plain[1])
    assert project.read("训练.ipynb") == notebook(in_chinese(plain[1]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_baseline_saved_on_windows(project, encoding):
    project.write({"src/训练.py": in_chinese(PROGRAM)})
    project.run("--write-baseline", "known.json")
    project.write({name: project.read(name).replace("\n", "\r\n").encode(encoding) for name in ["known.json"]})
    project.write({"src/训练.py": in_chinese(PROGRAM).replace("\n", "\r\n").encode("utf-8-sig")})
    assert project.findings("--baseline", "known.json") == []


def test_project_under_a_folder_called_build(folder):
    folder.write({"build/app/.git/HEAD": "", "build/app/env/__init__.py": "", "build/app/env/a.py": FAULTY})
    assert folder.reported(cwd="build/app") == folder.reported("build/app") == ["build/app/env/a.py"]


def test_windows_paths_in_settings(project):
    project.write(
        {"src/old/a.py": FAULTY, "src/new/a.py": FAULTY, "torchlint.toml": "\ufeffexclude = ['src\\old']\r\n"}
    )
    assert project.reported() == ["src/new/a.py"]


def test_file_of_exactly_5_mb_is_checked(project):
    project.write({"a.py": FAULTY.ljust(5_000_000, "#")})
    assert project.places(*RULES) == ["a.py:3 TL301"]


def test_fault_after_900_elifs_is_fixed(project):
    start = "import torch\nmodel = torch.nn.Linear(2, 2).eval()\nchoice = input()\nif not choice: pass\n"
    start += "".join(f"elif choice == '{index}': pass\n" for index in range(900))
    start += "else:\n    for x in torch.load('batches.pt'):\n"
    project.write({"a.py": f"{start}        print(model(x).item())\n"})
    assert project.run(*RULES, "--fix").status == 0
    assert project.read("a.py") == f"{start}        with torch.no_grad():\n            print(model(x).item())\n"


NOT_PYTHON = {
    "old.py": (b"import torch\nprint 'a'\nprint 'b'\n", "Python 2"),
    "merged.py": (b"<<<<<<< HEAD\r\na = 1\r\n=======\r\na = 2\r\n>>>>>>> other\r\n", "merge conflict"),
    "latin.py": (b"a = '\xe9'\nb = '\xe9'\n", "cannot be decoded"),
    "image.py": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
    "large.py": (b"#" * 5_000_001, "limit of 5 MB"),
    "large.ipynb": (notebook("#" * 5_000_001).encode(), "limit of 5 MB"),
    "deep.py": (b"x = " + b"1 + " * 20_000 + b"1", "limit of 1,000"),
    "branches.py": (b"if a: pass\n" + b"elif a: pass\n" * 9_000, "limit of 1,000"),
}


@only_on_linux
def test_each_refusal_names_its_cause_under_a_cap_on_memory_and_time(project):
    project.write({name: data for name, (data, _) in NOT_PYTHON.items()})
    project.write({"main.py": FAULTY + "".join(f"import {name.partition('.')[0]}\n" for name in NOT_PYTHON)})
    with open(project.root / "huge.py", "wb") as sparse:
        sparse.truncate(2**32)
    capped = ["sh", "-c", 'ulimit -v 500000 && ulimit -t 20 && exec "$@"', "sh", *COMMAND]
    done = subprocess.run([*capped, *RULES, "--output-format", "json"], cwd=project.root, capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")
    causes = {name: cause for name, (_, cause) in NOT_PYTHON.items()} | {"huge.py": "5 MB", "main.py": "DataParallel"}
    found = [(project.name_of(each), each["message"]) for each in json.loads(done.stdout)]
    assert [(name, causes[name] in message) for name, message in found] == [(name, True) for name in sorted(causes)]


@only_on_linux
@pytest.mark.parametrize("output_format", ["full", "concise", "json", "sarif", "github", "gitlab", "lsp"])
def test_no_command_for_a_ci_log_can_be_forged(project, output_format):
    forgeries = ["::error::x", " ::error::x", "\n::error::x", "\r::error::x", "##[error]x", "##vso[task.logissue]x"]
    project.write({f"{name}.py": FAULTY.replace("model", "'''##[error]\x1b[2J'''; model") for name in forgeries})
    output = project.run(*RULES, "--output-format", output_format)
    lines = output.out.split("\n")
    assert output.status == 1
    assert all(line.isprintable() for line in lines)
    commands = [line.split()[0] for line in lines if line.lstrip().startswith("::")]
    assert commands == ["::warning"] * len(forgeries) * (output_format == "github")
    assert not re.search(r"##(vso)?\[", output.out)
