"""Plugins, and functions whose traits the settings declare."""

import subprocess
import sys

import pytest

from support.command import REPOSITORY, Scratch
from support.markdown import read_cases
from support.samples import EVALUATION, FAULTY

WALK_THROUGH = {case.heading: case.files for case in read_cases((REPOSITORY / "docs/plugins.md").read_text())}
RULE = "from torchlint.api import rule\n\n@rule({code!r})\ndef {name}(run):\n    {body}\n"


@pytest.mark.network
def test_walk_through_in_the_docs(project, tmp_path_factory):
    plugin = Scratch(tmp_path_factory.mktemp("plugin"))
    plugin.write(WALK_THROUGH["A plugin in two files"])
    site = str(tmp_path_factory.mktemp("site"))
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", site, plugin.root], check=True)
    project.write(WALK_THROUGH["Using it"])

    assert project.spawn("--output-format", "concise", "--quiet", PYTHONPATH=site).out == project.read("output")
    assert "averaged over seeds" in project.spawn("rule", "TEAM101", PYTHONPATH=site).out
    assert project.spawn("--ignore", "TEAM", PYTHONPATH=site).status == 0


@pytest.fixture
def install(project, tmp_path_factory, monkeypatch):
    def install(source):
        site = Scratch(tmp_path_factory.mktemp("site"))
        site.write({"acme-1.dist-info/METADATA": "Name: acme\nVersion: 1\n", "acme_rules.py": source})
        site.write({"acme-1.dist-info/entry_points.txt": "[torchlint.plugins]\nacme = acme_rules\n"})
        monkeypatch.syspath_prepend(site.root)

    project.write({"a.py": FAULTY})
    yield install
    sys.modules.pop("acme_rules", None)


def test_plugin_is_not_imported_unless_it_is_named(project, install):
    install("raise SystemExit")
    assert project.places() == ["a.py:3 TL301"]
    assert "did you mean `acme`" in project.run("--config", "plugins = ['acne']").err


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_installed", "cannot be loaded: ModuleNotFoundError"),
        ("", "not a module with rules"),
        (RULE.format(code="TL901", name="mine", body="return ()"), "other than TL"),
        (RULE.format(code="AC1", name="missing_no_grad", body="return ()"), "clashes with TL101"),
    ],
)
def test_broken_plugin_is_an_error(project, install, source, cause):
    install(source)
    output = project.run("--config", "plugins = ['acme']")
    assert output.status == 2
    assert cause in output.err


def test_cache_follows_a_change_to_a_plugin(project, install):
    reporting = "from torchlint.api import Finding, Seed; return [Finding(x.site, {!r}) for x in run.events(Seed)]"
    project.write({"a.py": "import torch\ntorch.manual_seed(0)\n"})
    assert project.findings() == []
    for message in ("before", "after"):
        sys.modules.pop("acme_rules", None)
        install(RULE.format(code="AC1", name="mine", body=reporting.format(message)))
        assert [finding["message"] for finding in project.findings("--config", "plugins = ['acme']")] == [message]
    assert project.findings() == []


def test_rule_that_raises_loses_no_findings(project, install):
    install(RULE.format(code="AC1", name="mine", body="raise KeyError"))
    output = project.run("--config", "plugins = ['acme']")
    assert (output.status, "acme_rules.py" in output.err, "TL301" in output.out) == (2, True, True)


STAGED = """\
from torchlint.api import Finding, Site, rule

def make(code, **status):
    def check(run):
        yield Finding(Site(run.path, 0, 1), str(run.target))
    check.__name__ = f"rule_{code.lower()}"
    return rule(code, **status)(check)

default, advice, trial = make("AC1"), make("AC2", opt_in=True), make("AC30", preview=True)
advice_on_trial = make("AC40", opt_in=True, preview=True)
"""


@pytest.mark.parametrize(
    ("settings", "arguments", "expected"),
    [
        ("", "", "1"),
        ("", "--preview", "1 30"),
        ("preview = true", "--no-preview", "1"),
        ("", "--select ALL", "1 2"),
        ("preview = true", "--select AC", "1 2 30 40"),
        ("select = ['AC']", "--preview", "1 2 30 40"),
        ("select = ['AC']\npreview = true", "--no-preview", "1 2"),
        ("ignore = ['AC3']", "--preview", "1"),
        ("extend-select = ['AC30', 'rule-ac40']", "", "1 30 40"),
        ("", "--extend-select unused-suppression", "1"),
    ],
)
def test_opt_in_and_preview(project, install, settings, arguments, expected):
    install(STAGED)
    project.write({"torchlint.toml": f"plugins = ['acme']\n{settings}"})
    codes = [finding["code"] for finding in project.findings(*arguments.split())]
    assert [code[2:] for code in codes if code.startswith("AC")] == expected.split()


def test_status_is_shown(project, install):
    install(STAGED)
    project.write({"torchlint.toml": "plugins = ['acme']", "a.py": "import torch  # noqa: AC30\n"})
    assert [line.split()[2] for line in project.run("rule").out.splitlines()[:3]] == ["default", "opt-in", "preview"]
    assert "run it with `--preview`" in project.run("rule", "AC30").out
    assert "`AC3` selects nothing without --preview" in project.run("--select", "AC3").err
    assert project.places("--select", "unused-suppression") == []


TIMING = """\
import time, torch, {module}
x = torch.ones(9, 9, device="cuda")
start = time.time()
y = x @ x
{module}.call()
print(time.time() - start)
"""
TRAINING = """\
import torch, {module}
{module}.call(1)
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
model(torch.randn(2)).sum().backward()
optimizer.step()
"""
CHOOSING = "import os, {module}\n{module}.call()\nos.environ['CUDA_VISIBLE_DEVICES'] = '1'\n"
INFERENCE = """\
import torch, {module}
model = torch.nn.Linear(2, 2).eval()
with {module}.call():
    print(model(torch.ones(2)).sum().item())
"""


@pytest.mark.parametrize("module", ["own", "vendor"])
@pytest.mark.parametrize(
    ("program", "trait", "plain", "declared"),
    [
        (TIMING, "waits", ["TL201"], []),
        (TRAINING, "seeds-torch", ["TL401"], []),
        (INFERENCE, "disables-grad", ["TL101"], []),
        (CHOOSING, "starts-cuda", [], ["TL302"]),
    ],
    ids=["waits", "seeds", "disables-grad", "starts-cuda"],
)
def test_declared_function(project, module, program, trait, plain, declared):
    project.write({"main.py": program.format(module=module), "own.py": "def call(x=None):\n    return x\n"})
    for traits, codes in (("is-harmless", plain), (trait, declared)):
        project.write({"torchlint.toml": f'[functions]\n"{module}.call" = ["{traits}"]'})
        assert [finding["code"] for finding in project.findings("--ignore", "TL203")] == codes


def test_declared_method_as_a_decorator(project):
    project.write({"pkg/modes.py": "class Modes:\n    @staticmethod\n    def infer(f):\n        return f\n"})
    project.write({"main.py": "from pkg.modes import Modes\n" + EVALUATION.replace("def ", "@Modes.infer\ndef ")})
    assert project.places() == ["main.py:8 TL101"]
    assert project.places("--config", "functions = {'pkg.modes.Modes.infer' = ['disables-grad']}") == []


@pytest.mark.parametrize("key", ['"vendor.*"', '"vendor.{call,other}"', "vendor.call"])
def test_spellings_of_a_declared_name(project, key):
    project.write(
        {"main.py": CHOOSING.format(module="vendor"), "torchlint.toml": f'[functions]\n{key} = ["Starts_CUDA"]'}
    )
    assert project.places() == ["main.py:3 TL302"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('"a.b" = ["wait"]', "unknown trait `wait` for `a.b`; did you mean `waits`?"),
        ('"a.b" = "waits"', "needs a list"),
        ('sync = ["waits"]', "not a full dotted name"),
        ('"a.b()" = ["waits"]', "not a full dotted name"),
    ],
)
def test_wrong_declaration(project, entry, cause):
    project.write({"torchlint.toml": f"[functions]\n{entry}"})
    output = project.run()
    assert (output.status, output.err.startswith("error: torchlint.toml: functions: ")) == (2, True)
    assert cause in output.err


def test_declared_method_of_a_third_partys_object(project):
    program = "import os\nfrom acme import Timer\ntimer = Timer()\ntimer.stop()\nos.environ['CUDA_DEVICE_ORDER'] = ''\n"
    project.write({"main.py": program})
    assert project.places() == []
    project.write({"torchlint.toml": '[functions]\n"acme.Timer.stop" = ["starts-cuda"]'})
    assert project.places() == ["main.py:5 TL302"]


def test_own_decorator_declared_harmless_leaves_its_function_in_sight(project):
    program = (
        "import own, torch\n@own.serving\ndef run(model):\n    for x in torch.load('x'):\n        print(model(x))\n"
    )
    project.write(
        {"main.py": f"{program}run(torch.nn.Linear(2, 2))\n", "own.py": "def serving(f):\n    return wrap(f)\n"}
    )
    project.write({"torchlint.toml": '[functions]\n"own.serving" = ["is-harmless"]'})
    assert project.places() == ["main.py:5 TL101"]
