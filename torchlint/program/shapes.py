"""What a file's syntax says about how it is run."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from torchlint.syntax import ir

_COMMAND_LINE = re.compile(r"\.parse_args\(|Fire\(")


def is_script(path: str, module: ir.Module, text: str) -> bool:
    """Whether the top level does work, rather than only define things, or the file reads the command line."""
    return os.path.basename(path) != "__init__.py" and (_does_work(module.body) or bool(_COMMAND_LINE.search(text)))


def is_test_file(path: str) -> bool:
    """Whether pytest would collect the file."""
    name = os.path.basename(path)
    return name.startswith("test_") or name.endswith("_test.py") or name == "conftest.py"


def _does_work(body: Sequence[ir.Stmt]) -> bool:
    for statement in body:
        match statement:
            case ir.For() | ir.While() | ir.With() | ir.Evaluate(value=ir.Call()):
                return True
            case ir.Assign(targets=[ir.Subscript(), *_]) | ir.If(test=ir.Compare(left=ir.Name(id="__name__"))):
                return True
            case ir.If() | ir.Try() if _does_work(statement.body) or _does_work(statement.orelse):
                return True
    return False
