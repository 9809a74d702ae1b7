"""Generated programs are run for real: what the interpreter was certain of is what happens.

The programs are nests of control flow around three kinds of probe. Each is a call that the interpreter records.
"""

import itertools
import os
import random
import sys
from collections import defaultdict
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from torchlint.analysis import walks
from torchlint.api import Draw, EnvWrite, Rng

HEADER = """\
import contextlib, functools, os, random, torch
ON, OFF = True, False
class Off:
    def __enter__(self):
        torch.set_grad_enabled(False)
    def __exit__(self, *error):
        torch.set_grad_enabled(True)
"""
# `#` is a number of the statement's own, `?` a condition, and `$` a block.
# `%` is a block that leaves grad mode as it found it.
PROBES = [
    "probe.grad_#()",
    "probe.grad_#()",
    "os.environ['STEP'] = '#'",
    "os.environ['STEP'] = '#'",
    "torch.rand(2)",
    "random.shuffle([1, 2])",
]
EFFECTS = ["torch.manual_seed(#)", "random.seed(#)", "torch.set_grad_enabled(?)", "torch.no_grad()"]
BLOCKS = [
    "if ?:\n    $",
    "if ?:\n    $\nelif ?:\n    $\nelse:\n    $",
    "match 1 if ? else 2:\n    case 1:\n        $\n    case 2:\n        $",
    "with torch.no_grad():\n    $",
    "with torch.enable_grad():\n    $",
    "with torch.set_grad_enabled(?):\n    $",
    "with torch.no_grad() if ? else contextlib.nullcontext():\n    %",
    "@contextlib.contextmanager\ndef f#(mode):\n    with torch.set_grad_enabled(mode):\n        yield\n"
    "with f#(?):\n    $",
    "with Off():\n    $",
    "with contextlib.ExitStack() as stack#:\n    $\n    stack#.enter_context(torch.set_grad_enabled(?))\n    $",
    "with contextlib.ExitStack() as stack#:\n    if ?:\n        stack#.enter_context(torch.no_grad())\n    $",
    "@contextlib.contextmanager\ndef f#(mode):\n    with torch.set_grad_enabled(mode):\n        yield\n"
    "with f#(?), f#(?):\n    $",
    "def f#():\n    probe.grad_#()\nf#()\nwith torch.no_grad():\n    f#()",
    "try:\n    $\nfinally:\n    $",
    "for _ in range(2):\n    $",
    "for _ in range(2):\n    $\n    if ?:\n        break\n    %",
    "for phase# in ['a', 'b']:\n    if phase# == 'b':\n        $\n    else:\n        $",
    "while True:\n    $\n    break",
    "def f#():\n    $\n$\nf#()",
    "def f#():\n    os.environ['STEP'] = '#'\n    $\nf#()\nwith torch.no_grad():\n    f#()",
    "def f#(early=False):\n    if early:\n        return\n    %\nf#(early=?)",
    "def f#():\n    with torch.no_grad():\n        $\n        if ?:\n            return\n    %\nf#()",
    "@torch.no_grad()\ndef f#():\n    $\nf#()",
    "def f#():\n    $\ntorch.enable_grad()(f#)()",
    "def f#():\n    %\n? and f#()",
    "def f#():\n    $\ndef g#():\n    $\n{'f': f#, 'g': g#}['g']()\n(lambda *_: 0)(f#())",
    "def f#(mode):\n    with torch.set_grad_enabled(mode):\n        $\nfunctools.partial(f#, mode=?)()",
    "def f#():\n    $\n[f#() for _ in 'a']",
    "def f#():\n    $\n    yield\n    $\nitems# = f#()\n$\nfor _ in items#:\n    $",
    "@torch.no_grad()\ndef f#():\n    $\n    yield\nfor _ in f#():\n    %",
    "class A#:\n    def __init__(self):\n        $\n    @property\n    def value(self):\n        $\nA#().value",
    "class A#:\n    def run(self):\n        $\n"
    "class B#(A#):\n    def run(self):\n        $\n        super().run()\nB#().run()",
]
LASTING_SWITCHES = "torch.set_grad_enabled", "with Off"
KNOWN_CONDITIONS = ["ON", "OFF", "(not ON)", "(OFF or 1 < 2)"]
FLAGS = ["flags.a", "flags.b"]


def generated(seed, depth=3, faults=()):
    """Half the programs have conditions that the interpreter cannot decide."""
    chance, numbers = random.Random(seed), itertools.count(1)
    conditions = KNOWN_CONDITIONS + FLAGS * 2 * (seed % 2)

    def block(depth, may_switch=True):
        for _ in range(chance.randint(1, 3)):
            forms = BLOCKS if depth and chance.random() < 0.6 else chance.choice([PROBES, faults or PROBES, EFFECTS])
            forms = [form for form in forms if may_switch or not form.startswith(LASTING_SWITCHES)]
            form = chance.choice(forms).replace("#", str(next(numbers)))
            for line in form.split("\n"):
                if line.endswith(("$", "%")):
                    yield from (line[:-1] + inner for inner in block(depth - 1, may_switch and line[-1] == "$"))
                else:
                    yield line.replace("?", chance.choice(conditions))

    return HEADER + "\n".join([*block(depth), *block(1)]) + "\n"


class Reality:
    """What the probes see when the program runs."""

    def __init__(self, program, a, b):
        self.grad = defaultdict(list)
        self.steps = []
        self.outputs = []
        self.was_seeded = {}
        """At the first draw on each row."""
        self._seeded = set()
        unknown = {"probe": self, "flags": SimpleNamespace(a=a, b=b), "device": "cpu"}
        with (
            mock.patch.object(type(os.environ), "__setitem__", self._write),
            mock.patch.multiple(torch, manual_seed=self._seeding(Rng.TORCH), rand=self._drawing(Rng.TORCH)),
            mock.patch.multiple(random, seed=self._seeding(Rng.PYTHON), shuffle=self._drawing(Rng.PYTHON)),
            torch.enable_grad(),
        ):
            exec(program, {**unknown, "print": self.outputs.append})

    def __getattr__(self, name):
        return lambda: self.grad[name].append(torch.is_grad_enabled())

    def _write(self, name, value):
        if name == "STEP":
            self.steps.append(sys._getframe(1).f_lineno)
            self.outputs.append(value)

    def _seeding(self, generator):
        return lambda _: self._seeded.add(generator)

    def _drawing(self, generator):
        return lambda _: self.was_seeded.setdefault(sys._getframe(1).f_lineno, generator in self._seeded)


@pytest.fixture
def walk(project, monkeypatch):
    """Gives the record of a program, as the rules get it."""
    runs, walk_file = [], walks.walk_file
    monkeypatch.setattr(walks, "walk_file", lambda *given: runs.append(walk_file(*given)) or runs[-1])

    def walk(program):
        project.write({"main.py": f"{program}print()\n"})
        assert project.run("--no-cache", "--select", "TL101").status == 0
        return runs[-1]

    return walk


def assert_agrees(program, run):
    is_decided = "flags." not in program
    steps, draws = (
        [program.count("\n", 0, each.site.start) + 1 for each in run.events(kind) if each.root is None]
        for kind in (EnvWrite, Draw)
    )
    for flags in [(True, True)] if is_decided else itertools.product([True, False], repeat=2):
        real, case = Reality(program, *flags), f"flags {flags}:\n{program}"

        # A loop's body is walked for its first round.
        for name, modes in real.grad.items():
            claimed = run.unresolved.get(name, set())
            assert None in claimed or set(modes[:1] if "range(" in program else modes) <= claimed, f"{name}, {case}"

        # A draw is recorded only if no path has seeded its generator.
        unseeded = {row for row, was_seeded in real.was_seeded.items() if not was_seeded}
        assert set(draws) & real.was_seeded.keys() <= unseeded, case

        # Arms that are not taken are walked too, so the real steps are some of those recorded, in their order.
        ahead = iter(steps)
        assert all(row in ahead for row in dict.fromkeys(real.steps)), case

        if is_decided:  # doubt is always right, so it is not allowed where nothing is unknown
            assert set(steps) == set(real.steps), case
            assert not unseeded or next(row for row in real.was_seeded if row in unseeded) in draws, case
            assert all(None not in run.unresolved[name] for name in real.grad), case


UNCERTAIN_SWITCHES = {
    "switch after an early exit": "def f():\n    if flags.a:\n        return\n    torch.set_grad_enabled(False)\nf()\n",
    "switch under one of two managers": "with torch.no_grad() if flags.a else contextlib.nullcontext():\n"
    "    torch.set_grad_enabled(False)\n",
    "switch behind `and`": "flags.a and torch.set_grad_enabled(False)\n",
    "switch in a generator's consumer": "@torch.no_grad()\ndef f():\n    yield\n"
    "for _ in f():\n    torch.set_grad_enabled(False)\n",
}


@pytest.mark.parametrize("form", UNCERTAIN_SWITCHES)
def test_a_switch_that_may_not_hold_is_not_certain(walk, form):
    program = f"{HEADER}{UNCERTAIN_SWITCHES[form]}probe.grad_1()\n"
    assert_agrees(program, walk(program))


def test_what_is_called_certain_happens(walk):
    for program in map(generated, range(100)):
        assert_agrees(program, walk(program))


SET_UP = """\
import time
model = torch.nn.Linear(2, 2)
model.load_state_dict({"weight": torch.eye(2), "bias": torch.ones(2)})
model.to(device).eval()
x = torch.ones(2).to(device)
"""
TRAINING = "if flags.b:\n    model.train()(x).sum().backward()\n    torch.optim.SGD(model.parameters()).step()\n"
FAULTS = [
    "print(model(x).tolist())",
    "y# = model(x); print(y#.sum().item())",
    "t# = time.time()\nmodel(x); print(f'{time.time() - t#}'[:0])",
    "torch.cuda.is_available()\nos.environ['CUDA_VISIBLE_DEVICES'] = '0'",
    "print(torch.nn.DataParallel(model, device_ids=[0])(x).tolist())",
]


def test_fixes_of_all_rules_settle_and_keep_what_a_program_prints(project):
    fixed = set()
    for seed in range(25):
        program = generated(seed, 2, FAULTS).replace(HEADER, HEADER + SET_UP) + TRAINING
        project.write({"main.py": program})
        before = {each["code"] for each in project.findings("--no-cache", "--select", "ALL")}
        after = {each["code"] for each in project.findings("--no-cache", "--select", "ALL", "--fix", "--unsafe-fixes")}
        assert Reality(project.read("main.py"), True, False).outputs == Reality(program, True, False).outputs, program
        fixed |= before - after
    assert fixed >= {"TL101", "TL201", "TL301", "TL302", "TL401"}
