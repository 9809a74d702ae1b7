"""`torchlint memory` on real scripts. Each run imports torch, so all start at once, two at a time."""

import ast
import json
import statistics
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from fixtures.harness.runner import why_no_gpu
from fixtures.memory import record
from fixtures.memory.cases import CASES, HERE, SMALL, fingerprint, measure, prepare, simulate
from support.command import COMMAND

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can confine a run")

MIB = 1 << 20
PROBES = HERE / "probes" / "cuda_behaviour.py"
CHECKS = [node.name for node in ast.parse(PROBES.read_text()).body if getattr(node, "name", "").startswith("check_")]
SCRIPTS = {
    "validates.py": """\
        import math, torch
        batch_size = 512
        model = torch.nn.Sequential(*[each for _ in range(8) for each in (torch.nn.Linear(64, 64), torch.nn.GELU())])
        model.cuda()
        for _ in range(3):
            loss = model(torch.randn(batch_size, 256, 64, device="cuda")).mean()
            loss.backward()
        value = float(loss)
        if math.isnan(value):
            print("diverged")
        def is_good(score):
            return score < 0.1
        is_good(loss.item() / 2)
        model.eval()
        kept = [model(torch.randn(batch_size, 256, 64, device="cuda")) for _ in range(2)]
        """,
    "evaluates_first.py": """\
        import torch
        model, calls = torch.nn.Linear(1024, 1024).cuda(), []
        model.forward = lambda x: calls.append(1) or torch.nn.functional.linear(x, model.weight)
        optimizer = torch.optim.SGD(model.parameters(), lr=1)
        with torch.no_grad():
            for _ in range(500):
                model(torch.ones(4, 1024, device="cuda")).sum()
        assert len(calls) < 20
        for _ in range(2):
            model(torch.ones(4, 1024, device="cuda")).sum().backward()
            optimizer.step()
        """,
    "stages.py": """\
        import time, torch
        model = torch.nn.Linear(64, 64).cuda()
        def predict(rows):
            return model(torch.ones(rows, 64, device="cuda"))
        for _ in range(3):
            predict(1)
        time.sleep(600)
        optimizer, kept = torch.optim.SGD(model.parameters(), lr=1), []
        def keep(mebibytes):
            kept.append(torch.empty(mebibytes << 18, device="cuda"))
        for step in range(1, 100_000):
            predict(1).sum().backward()
            optimizer.step()
            [model.bias + 1 for _ in range(500)]
            if step % 20_000 == 0:
                keep(100)
            if step % 200_000 == 0:
                keep(800)
            if step == 70_001:
                keep(200)
        for batch in torch.utils.data.DataLoader([torch.ones(size) for size in (1, 2, *[3] * 50, 400, 5)]):
            predict(1).sum().backward()
            optimizer.step()
            torch.empty(batch.numel() << 18, device="cuda")
        """,
    "breaks_off.py": """\
        import torch
        model = torch.nn.Linear(8, 8).cuda()
        for _ in range(3):
            model(torch.ones(8, device="cuda")).sum().backward()
        model(torch.ones(1000, 9, device="cuda"))
        """,
    "grows.py": """\
        import torch
        model, kept = torch.nn.Linear(512, 512).cuda().requires_grad_(False), []
        def keep():
            kept.append(model(torch.ones(512, 512, device="cuda")))
            [kept[0] + 1 for _ in range(100)][:0]
        for count, _ in enumerate(range(500_000), 1000):
            keep(), keep()
        """,
    "outgrows.py": """\
        import torch
        model, kept = torch.nn.Linear(512, 512).cuda().requires_grad_(False), []
        for epoch in range(100_000):
            for index in range(20):
                kept.append(model(torch.ones(512, 512, device="cuda")))
                [kept[0] + 1 for _ in range(100)][:0]
        """,
    "trainer.py": """\
        import torch, transformers
        kept = {}
        class Model(torch.nn.Linear):
            def forward(self, x, labels):
                if not self.training:
                    kept.setdefault(self.mebibytes, torch.empty(self.mebibytes << 20, dtype=torch.uint8, device="cuda"))
                return {"loss": super().forward(x).sum()}
        def train(mebibytes, **schedule):
            model, data = Model(8, 8), [{"x": torch.ones(8), "labels": 0}] * 100_000
            model.mebibytes = mebibytes
            arguments = transformers.TrainingArguments("out", num_train_epochs=3, save_strategy="no", **schedule)
            transformers.Trainer(model, arguments, train_dataset=data, eval_dataset=data[:8]).train()
        train(400, eval_strategy="steps", eval_steps=12_500)
        train(200, eval_strategy="steps", eval_steps=900_000)  # after the last step only
        train(100, eval_strategy="epoch", eval_delay=2)
        train(800, eval_strategy="epoch", eval_delay=9)
        """,
    "masks.py": """\
        import torch
        scores = torch.nn.Linear(8, 8).cuda()(torch.ones(8, device="cuda"))
        try:
            best = scores[scores > 0]
        except BaseException:
            pass
        """,
    "sized.py": """\
        import torch
        count = int(torch.rand(1, device="cuda").item() * 100)
        torch.zeros(count, 1000, device="cuda")
        """,
    "custom.py": """\
        import torch
        library = torch.library.Library("own", "DEF")
        library.define("blur(Tensor x) -> Tensor")
        torch.ops.own.blur(torch.ones(3).cuda())
        """,
    # The probes are read from the output, so the same run can end in a refusal.
    "probes.py": PROBES.read_text() + "torch.multiprocessing.spawn(print, nprocs=2)\n",
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("memory")
    for name, text in SCRIPTS.items():
        (folder / name).write_text(textwrap.dedent(text))
    run = partial(simulate, folder)
    with ThreadPoolExecutor(2) as pool:
        started = {"masks.py": pool.submit(run, "masks.py")}
        prepare(folder)
        text = [*COMMAND, "memory", "--gpu", "rtx-4090", "--", sys.executable, *CASES["large images"].split()]
        jobs = {
            "qwen": partial(run, CASES["Qwen2 3B"], "--gpu-memory", "48GB"),
            "lora": partial(run, CASES["Qwen2 3B with LoRA"], "--gpu-memory", "48GB"),
            "trainer.py": partial(run, "trainer.py"),
            "images": partial(subprocess.run, text, cwd=folder, capture_output=True, text=True),
            "validates.py": partial(run, "validates.py", "--gpu-memory", "1GiB"),
            **{name: partial(run, name, "--gpu", "H200", "--no-remedies") for name in ("grows.py", "outgrows.py")},
            "probes.py": partial(run, "probes.py", "--show-output"),
            "real": partial(measure, folder, "cpu", *SMALL.values()),
            **{name: partial(run, name) for name in ("stages.py", "evaluates_first.py")},
            **{name: partial(run, name) for name in ("sized.py", "custom.py", "breaks_off.py")},
            **{name: partial(run, command) for name, command in SMALL.items()},
        }
        started |= {name: pool.submit(job) for name, job in jobs.items()}
    return lambda name: started[name].result()


def remedies(answer):
    return {remedy["name"]: remedy for remedy in answer["remedies"]}


@pytest.mark.parametrize("name", SMALL)
def test_agrees_with_a_real_cpu_run(runs, name):
    measured = dict(zip(SMALL, runs("real"), strict=True))[name]
    assert runs(name)["peak_bytes"] == pytest.approx(measured, rel=0.02)
    assert sum(runs(name)["breakdown"].values()) == runs(name)["peak_bytes"]
    assert (runs(name)["status"], runs(name)["fits"]) == (0, None)


@pytest.mark.parametrize("check", CHECKS)
def test_behaves_as_cuda_does(runs, check):
    assert f"{check}: ok" in runs("probes.py")["errors"]


def test_full_fine_tuning_of_qwen_fits_at_no_batch_size(runs):
    answer, weights = runs("qwen"), 4 * 3_085_938_688
    assert (answer["status"], answer["fits"], answer["batch_size_can_help"]) == (1, False, False)
    assert answer["peak_bytes"] == pytest.approx(5 * weights, rel=0.001)
    assert answer["peak_location"]["during"] == "optimizer.step()"
    assert answer["peak_location"]["file"] == "finetune.py"
    shares = {name: round(size / weights, 2) for name, size in answer["breakdown"].items()}
    assert shares == {
        "weights": 1,
        "gradients": 1,
        "optimizer_state": 2,
        "activations": 0,
        "temporaries": 1,
        "other": 0,
    }
    fitting = {name: remedy["fits"] for name, remedy in remedies(answer).items()}
    assert fitting == {"bf16_weights": True, "foreach_false": False, "lora": True, "sharding": True}
    assert remedies(answer)["foreach_false"]["peak_bytes"] == pytest.approx(4 * weights + 8 * 151_936 * 2048, rel=0.001)


def test_qwen_fits_with_lora_as_was_calculated(runs):
    assert (runs("lora")["status"], runs("lora")["fits"]) == (0, True)
    assert remedies(runs("qwen"))["lora"]["peak_bytes"] == pytest.approx(runs("lora")["peak_bytes"], rel=0.05)


def test_large_images_report_names_the_checkpoint_the_feature_maps_and_the_batch(runs):
    done = runs("images")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 1
    assert lines[0].startswith("Does not fit: the peak is 48.92 GiB, plus 512.0 MiB allowed for the CUDA context")
    assert lines[1:3] == [
        "The peak is in the forward pass of Restorer.refine at large_images.py:22:",
        "features = self.refine(features).relu_()",
    ]
    assert "The checkpoint loaded at large_images.py:41 is still alive: 768.2 MiB of the other live tensors." in lines
    assert "22.89 GiB float32 [8, 32, 4000, 6000] activations large_images.py:21 Restorer.head" in lines
    assert "fits 18.97 GiB simulated batch size 3, the largest that fits" in lines


def test_validation_after_training_is_seen_and_remedies_are_simulated(runs):
    answer = runs("validates.py")
    assert answer["peak_location"]["line"] == 15
    no_grad, batch = remedies(answer)["no_grad"], remedies(answer)["batch_size"]
    assert (no_grad["method"], no_grad["line"]) == ("simulated", 15)
    assert no_grad["peak_bytes"] < 0.6 * answer["peak_bytes"]
    assert remedies(answer)["checkpointing"]["peak_bytes"] < 0.6 * answer["peak_bytes"]
    assert (batch["method"], batch["fits"]) == ("simulated", True)
    assert batch["peak_bytes"] * (1 + 1 / answer["largest_batch_size"]) > answer["available_bytes"]


def test_branches_on_placeholders_are_listed(runs):
    assert [branch["line"] for branch in runs("validates.py")["placeholder_branches"]] == [9, 12]


def test_a_long_evaluation_neither_hides_nor_delays_the_training(runs):
    assert runs("evaluates_first.py")["peak_bytes"] == pytest.approx(3 * 4 * MIB, rel=0.01)


def test_what_happens_late_or_seldom_is_reached_and_what_never_happens_is_not(runs):
    assert runs("stages.py")["peak_bytes"] == pytest.approx((100 + 200 + 400) * MIB, abs=MIB)
    assert runs("stages.py")["ran_to_end"]


def test_a_growing_loop_is_followed_to_its_end(runs):
    answer = runs("grows.py")
    assert (answer["status"], answer["peak_method"]) == (1, "calculated")
    assert answer["peak_bytes"] == pytest.approx((1_000_000 + 101) * MIB, abs=3 * MIB)


def test_trainer_reaches_the_evaluations_that_a_real_run_would(runs):
    assert runs("trainer.py")["peak_bytes"] == pytest.approx((400 + 200 + 100) * MIB, abs=MIB)
    assert runs("trainer.py")["ran_to_end"]


@pytest.mark.parametrize(
    ("script", "kind", "line"),
    [
        ("masks.py", "data-dependent", 4),
        ("sized.py", "data-dependent", 3),
        ("custom.py", "no-fake-form", 4),
        ("breaks_off.py", "script-failed", 5),
        ("outgrows.py", "unsettled", 5),
        ("probes.py", "multi-process", SCRIPTS["probes.py"].count("\n")),
    ],
)
def test_cannot_tell(runs, script, kind, line):
    answer = runs(script)
    assert (answer["status"], answer["fits"], answer["peak_bytes"]) == (2, None, None)
    assert [answer["cannot_tell"][key] for key in ("kind", "file", "line")] == [kind, script, line]


def test_every_script_has_a_recorded_answer():
    recorded, commands = record.read("cpu")["cases"], CASES | SMALL
    assert {name: case["fingerprint"] for name, case in recorded.items()} == {
        name: fingerprint(command) for name, command in commands.items()
    }, "run `python -m fixtures.memory`"
    assert all(case["peak_bytes"] and not case["cannot_tell"] for case in recorded.values())
    used = {command.split()[0] for command in commands.values()} | {"write_checkpoint.py"}
    assert used == {path.name for path in (HERE / "scripts").glob("*.py")}
    assert record.PAGE.read_text().endswith(record.MARKER + record.tables())


@pytest.fixture
def gpu():
    if reason := why_no_gpu():
        pytest.skip(reason)


@pytest.mark.gpu
def test_agrees_with_max_memory_allocated(gpu):
    results = record.record("cuda")
    errors, details = record.errors(results), json.dumps(results["cases"], indent=1)
    assert not any(case["cannot_tell"] for case in results["cases"].values()), details
    assert statistics.median(errors) < 0.02 and max(errors) <= 0.1, details


@pytest.mark.gpu
def test_probes_hold_on_a_real_gpu(gpu):
    output = subprocess.run([sys.executable, PROBES], capture_output=True, text=True, check=True).stdout
    assert [check for check in CHECKS if f"{check}: ok" not in output] == [], output
