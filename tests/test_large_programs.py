"""Programs past the interpreter's budgets, or deep enough to strain it."""

FILLER = "".join(f"SETTING_{index} = {index}\n" for index in range(900))
EVALUATE = "def evaluate(model):\n    for x in torch.load('batches.pt'):\n        print(model(x))\n"


def test_modules_loaded_on_demand_keep_their_effects_and_names(project):
    project.write(
        {
            "filler.py": FILLER,
            "kit/__init__.py": "from .tools import *\n",
            "kit/tools.py": f"import torch\nHAS_GPU = torch.cuda.is_available()\n{EVALUATE}",
            "main.py": "import os, filler, torch\nfrom kit import *\n"
            "os.environ['CUDA_VISIBLE_DEVICES'] = '1'\nevaluate(torch.nn.Linear(2, 2))\n",
        }
    )
    assert project.places() == ["kit/tools.py:5 TL101", "main.py:3 TL302"]


def test_a_chain_of_a_thousand_calls_is_followed(project):
    chain = "".join(f"def f{index}(model):\n    f{index + 1}(model)\n" for index in range(1000))
    project.write({"main.py": f"import torch\n{EVALUATE}f1000 = evaluate\n{chain}f0(torch.nn.Linear(2, 2))\n"})
    assert project.places() == ["main.py:4 TL101"]


def test_exponentially_many_paths_end_and_lose_no_later_finding(project):
    tree = "".join(f"def f{index}(box):\n    f{index + 1}(box)\n    f{index + 1}(box)\n" for index in range(60))
    leaf = "def f60(box):\n    box.append(1)\n"
    project.write({"main.py": f"import torch\n{EVALUATE}{tree}{leaf}f0([])\nevaluate(torch.nn.Linear(2, 2))\n"})
    assert project.places() == ["main.py:4 TL101"]


def test_deeply_nested_loops_are_not_walked_exponentially(project):
    loops = "".join(f"{' ' * depth}for a{depth} in ['x', 'y', 'z']:\n" for depth in range(19))
    body = "".join(f"{' ' * 19}{line}\n" for line in ("t = time.time()", "x @ x", "print(time.time() - t)"))
    project.write({"main.py": f"import time, torch\nx = torch.ones(2, 2).cuda()\n{loops}{body}"})
    assert project.places() == ["main.py:24 TL201"]


def test_a_list_that_holds_itself(project):
    knot = "knot = []\nknot.append(knot)\nknot.append({'again': knot})\nprint(knot, [knot, knot] if knot else [1, 2])\n"
    project.write({"main.py": f"import torch\n{EVALUATE}{knot}evaluate(torch.nn.Linear(2, 2))\n"})
    assert project.places() == ["main.py:4 TL101"]


def test_workers_find_what_one_process_finds(project):
    padding = f"# {'-' * 9000}\n"
    scripts = {
        f"run_{index:02}.py": f"import torch\nfrom tools import evaluate\n{padding}"
        f"evaluate(torch.nn.DataParallel(torch.nn.Linear(2, 2), device_ids=[{index}]))\n"
        for index in range(16)
    }
    project.write({**scripts, "tools.py": f"import torch\n{EVALUATE}"})
    whole = project.findings()
    assert [finding["code"] for finding in whole] == ["TL301"] * 16 + ["TL101"]
    assert whole[0] == project.findings("run_00.py")[0]
    assert whole[-1]["related"][0]["filename"].endswith("run_00.py")
