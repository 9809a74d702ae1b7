"""Small programs with a known fault, for tests that are about the product and not about a rule."""

import json

# TL301 on row 3.
FAULTY = "import torch\n\nmodel = torch.nn.DataParallel(torch.nn.Linear(2, 2), device_ids=[0])\n"

# TL302 on row 5 of main.py, which only devices.py can prove.
SPREAD = {
    "devices.py": "import torch\n\nHAS_GPU = torch.cuda.is_available()\n",
    "main.py": 'import os\n\nimport devices\n\nos.environ["CUDA_VISIBLE_DEVICES"] = "1"\n',
}

# TL101 on row 6, with a safe fix.
EVALUATION = """\
import torch


def evaluate(model, loader):
    model.eval()
    print(sum(model(batch).sum().item() for batch in loader))


evaluate(torch.nn.Linear(2, 2), torch.load("batches.pt"))
"""


def notebook(*sources, language="python"):
    """As Jupyter writes it. A source that starts with "## " is Markdown."""
    cells = [
        {"cell_type": "markdown" if source.startswith("## ") else "code", "source": source.splitlines(keepends=True)}
        for source in sources
    ]
    document = {"cells": cells, "metadata": {"kernelspec": {"language": language}}, "nbformat": 4}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"
