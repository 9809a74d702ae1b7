"""The real fixer cures every faulty fixture and spares every trap, and the harness that says so can fail."""

import json
import re
import shutil
import warnings
from dataclasses import asdict, replace

import pytest

from fixtures.claims import data_parallel, waiting
from fixtures.claims.claim import Claim
from fixtures.claims.probe import CLAIMS, probe_claims
from fixtures.harness import results, table
from fixtures.harness.catalog import hash_scripts, load_fixtures
from fixtures.harness.fixer import applying, torchlint_fix
from fixtures.harness.proofs import PROOFS
from fixtures.harness.prove import Record, prove, prove_all
from fixtures.harness.runner import Runner, why_no_gpu

FIXTURES = load_fixtures()
FAULTY = [fixture for fixture in FIXTURES if not fixture.is_trap]
WRONG_FIXES = {
    f"{fixture.name}-{number}": (fixture, wrong_fix)
    for fixture in FIXTURES
    for number, wrong_fix in enumerate(fixture.wrong_fixes, 1)
}
ONE_OF_EACH = list({(fixture.rule, fixture.kind): fixture for fixture in FIXTURES if fixture.rule in PROOFS}.values())
# Their fixes need apex or torchvision, which the tests do not install.
UNPROVEN = {"TL803", "TL805", "TL806"}


def for_each(fixtures):
    return pytest.mark.parametrize("fixture", fixtures, ids=lambda fixture: fixture.name)


def named(name):
    return next(fixture for fixture in FIXTURES if fixture.name == name)


def do_nothing(fixture, copy):
    pass


def records_by_name(runner, fixtures, fixer):
    return {record.name: record for record in prove_all(runner, [(fixture, fixer) for fixture in fixtures])}


@pytest.fixture(scope="module")
def runner():
    with Runner("cpu") as runner:
        yield runner


@pytest.fixture(scope="module")
def fixed(runner):
    return records_by_name(runner, FIXTURES, torchlint_fix)


@for_each(FIXTURES)
def test_real_fixer(fixed, fixture):
    assert not fixed[fixture.name].problem, fixed[fixture.name].problem


def test_recorded_cpu_results_are_of_todays_scripts_and_fixer(fixed):
    recorded = results.read("cpu") or {"fixtures": []}
    then = {each["name"]: (each["hash_before"], each["hash_after"], each["problem"]) for each in recorded["fixtures"]}
    today = {name: (record.hash_before, record.hash_after, None) for name, record in fixed.items()}
    assert then == today, "run `python -m fixtures`"


@pytest.mark.parametrize("rule", PROOFS)
def test_rule_has_enough_fixtures(rule):
    faulty = [fixture for fixture in FAULTY if fixture.rule == rule]
    traps = [fixture for fixture in FIXTURES if fixture.rule == rule and fixture.is_trap]
    assert len(faulty) >= 4
    assert len(traps) >= 4
    assert any(len(list(fixture.folder.glob("*.py"))) > 1 for fixture in faulty)
    assert any(fixture.wrong_fixes for fixture in faulty)
    assert all(trap.wrong_fixes and trap.unsafe_fixes for trap in traps)


def test_every_rule_with_a_fix_has_a_faulty_fixture():
    sources = [path.read_text(encoding="utf-8") for path in (table.DOCS.parents[1] / "rules").glob("*/*.py")]
    offers_fix = re.compile(r"\bfix=|api_finding\(|deprecation\(")
    fixing = {re.search(r'@rule\(\s*"(\w+)"', text)[1] for text in sources if offers_fix.search(text)}
    assert fixing - {fixture.rule for fixture in FAULTY} == UNPROVEN


def test_active_environment_does_not_choose_the_fix(tmp_path, monkeypatch):
    metadata = tmp_path / "old/lib/python3.11/site-packages/torch-1.8.0.dist-info/METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text("Name: torch\nVersion: 1.8.0\n")
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "old"))
    fixture = named("unsafe-load/file_with_code")
    copy = shutil.copytree(fixture.folder, tmp_path / "copy")
    torchlint_fix(fixture, copy)
    assert "weights_only=True" in (copy / fixture.entry).read_text()


class TestHarnessCanFail:
    @pytest.fixture(scope="class")
    @staticmethod
    def unfixed(runner):
        return records_by_name(runner, FAULTY, do_nothing)

    @pytest.fixture(scope="class")
    @staticmethod
    def wrongly_fixed(runner):
        jobs = [(fixture, applying(wrong_fix)) for fixture, wrong_fix in WRONG_FIXES.values()]
        return dict(zip(WRONG_FIXES, prove_all(runner, jobs), strict=True))

    @for_each(FAULTY)
    def test_fix_that_does_nothing(self, unfixed, fixture):
        assert str(unfixed[fixture.name].problem).startswith("the fault is still there")

    @pytest.mark.parametrize("name", WRONG_FIXES)
    def test_wrong_fix(self, wrongly_fixed, name):
        _, wrong_fix = WRONG_FIXES[name]
        assert wrong_fix.rejected_because in str(wrongly_fixed[name].problem)

    @for_each([fixture for fixture in ONE_OF_EACH if fixture.is_trap])
    def test_program_without_the_fault(self, runner, fixture):
        record = prove(runner, replace(fixture, kind="faulty"), do_nothing)
        assert str(record.problem).startswith("the fault does not show before the fix")

    @pytest.mark.parametrize(
        "symptom",
        [
            {},
            {"raises": "RuntimeError"},
            {"prints": ("wrong", "right")},
            {"counter": "warnings"},
            {"reference": (["train.py", "loss = ", "loss = 1 * "],)},
        ],
        ids=lambda symptom: next(iter(symptom), "none"),
    )
    def test_symptom_that_does_not_show(self, runner, symptom):
        record = prove(runner, replace(named("missing-zero-grad/accumulation"), kind="faulty", **symptom), do_nothing)
        assert str(record.problem).startswith("the fault does not show before the fix")

    def test_fixer_that_fails(self, runner):
        record = prove(runner, replace(FAULTY[0], rule="NO-SUCH-RULE"), torchlint_fix)
        assert str(record.problem).startswith("torchlint failed")

    @pytest.mark.parametrize("draw", ["torch.rand(4)", "numpy.random.rand(4)", "random.random()"])
    def test_forks_do_not_share_random_state(self, runner, draw):
        arguments = {"code": f"import numpy, random\nrepr({draw})", "machine": "cpu"}
        # More calls than servers, so that two are forks of the same one.
        draws = [runner.call("fixtures.claims.experiment:observe", arguments) for _ in range(runner.width + 1)]
        assert len(set(draws)) == len(draws)


class RehearsalRunner:
    """Takes the harness down its GPU path with the stand-in for a GPU."""

    device = "cuda"

    def __init__(self, runner):
        self.width, self.new_folder, self._call = runner.width, runner.new_folder, runner.call

    def call(self, function, arguments, **options):
        if arguments["machine"] == "cuda":
            arguments = {**arguments, "machine": "stand-in"}
        return self._call(function, arguments, **options)


class TestGpuPathOnStandIn:
    @pytest.fixture(scope="class")
    @staticmethod
    def rehearsed(runner):
        # Sizes meant for a GPU are too much for a CPU.
        small = [replace(each, gpu_args=()) if each.rule in ("TL101", "TL201") else each for each in ONE_OF_EACH]
        return records_by_name(RehearsalRunner(runner), small, torchlint_fix)

    @for_each(ONE_OF_EACH)
    def test_real_fixer(self, rehearsed, fixture):
        assert not rehearsed[fixture.name].problem, rehearsed[fixture.name].problem

    def test_verdicts(self, runner):
        claims = [
            Claim("confirmed", "torch.cuda.is_available()\ndriver_has_started()"),
            Claim("contradicted", "waits(lambda: torch.ones(1, device='cuda'))"),
            Claim("package missing", "import no_such_package\nTrue"),
            Claim("crashed", "1 / 0"),
        ]
        assert [each.verdict for each in probe_claims(runner, claims)] == [claim.text for claim in claims]

    def test_stand_in_agrees_with_the_claims_that_it_models(self, runner):
        modelled = ("cpu()", "cuda()", "item()", "float(", "tolist()", "non_blocking", " pass", "numpy", "DataParallel")
        claims = [each for each in (*waiting.CLAIMS, *data_parallel.CLAIMS) if any(map(each.text.count, modelled))]
        assert {each.verdict for each in probe_claims(runner, claims)} == {"confirmed"}

    def test_claims_are_distinct_and_compile(self):
        assert len({compile(claim.code, claim.text, "exec").co_filename for claim in CLAIMS}) == len(CLAIMS)


class TestTable:
    def render(self, fixture, *, gpu_hash_after="fixed"):
        measurements = {"peak MiB": {"before": 2048.5, "after": 7}}
        record = Record(fixture.name, fixture.rule, fixture.kind, hash_scripts(FAULTY[0].folder), "fixed", {}, None)
        on_gpu = replace(record, hash_after=gpu_hash_after, measurements=measurements)
        machine = {"device": "any", "versions": {}, "claims": []}
        return table.render(
            [fixture], {**machine, "fixtures": [asdict(record)]}, {**machine, "fixtures": [asdict(on_gpu)]}
        )

    def test_docs_are_current(self):
        assert table.DOCS.read_text(encoding="utf-8") == table.current_docs(), "run `python -m fixtures --docs-only`"

    def test_shows_a_gpu_record_with_todays_hashes(self):
        assert "| peak MiB: 2,048.5 → 7 |" in self.render(FAULTY[0])

    def test_drops_a_gpu_record_of_another_fix(self):
        assert "| not yet run on a GPU |" in self.render(FAULTY[0], gpu_hash_after="older")

    def test_drops_both_records_of_an_edited_script(self, tmp_path):
        edited = replace(FAULTY[0], folder=shutil.copytree(FAULTY[0].folder, tmp_path / FAULTY[0].name))
        (edited.folder / edited.entry).write_text("print('edited')\n")
        assert "| not yet run | not yet run on a GPU |" in self.render(edited)

    def test_written_results_read_back(self, runner, tmp_path, monkeypatch):
        monkeypatch.setattr(results, "FOLDER", tmp_path)
        record = prove(runner, FAULTY[0], do_nothing)
        results.write(runner, [record], [])
        assert results.find(results.read("cpu"), record.name) == record
        assert json.loads((tmp_path / "cpu.json").read_text())["versions"].keys() == {"python", "torch", "numpy"}
        assert "**failed**" in table.render([FAULTY[0]], results.read("cpu"), None)


@pytest.fixture(scope="module")
def gpu_run(pytestconfig):
    if reason := why_no_gpu():
        pytest.skip(reason)
    with Runner("cuda") as runner:
        records, observations = records_by_name(runner, FIXTURES, torchlint_fix), probe_claims(runner)
        # Only the GPU command itself records; the whole suite on a machine with a GPU changes no file.
        if pytestconfig.getoption("markexpr") == "gpu":
            results.write(runner, list(records.values()), observations)
            table.update_docs()
    return records, observations


@pytest.mark.gpu
@for_each(FIXTURES)
def test_real_fixer_on_gpu(gpu_run, fixture):
    records, _ = gpu_run
    assert not records[fixture.name].problem, records[fixture.name].problem


@pytest.mark.gpu
def test_claims_were_tried_on_gpu(gpu_run):
    _, observations = gpu_run
    for observation in observations:
        if observation.verdict == "contradicted":
            warnings.warn(f"the GPU contradicts: {observation.claim}", stacklevel=1)
    assert [observation for observation in observations if observation.error] == []
