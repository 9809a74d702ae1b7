"""The rules that exist, and what they are called."""

from __future__ import annotations

import importlib
import os
import pkgutil
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

from torchlint.errors import UserError, did_you_mean
from torchlint.findings import Finding, Severity
from torchlint.rule import Rule

if TYPE_CHECKING:
    from torchlint.flow.record import Run

OUR_CODE = re.compile(r"TL\d+", re.IGNORECASE)

# These are about the check itself. They are rules so that they can be listed, explained and ignored.
SYNTAX_ERROR = Rule(
    "TL000",
    "syntax-error",
    Severity.ERROR,
    "A file cannot be read as Python 3, so it is not checked.\n\n"
    "The rest of the project is still checked, and treats what this file defines as unknown.\n"
    "This is reported whichever rules are selected, unless it is ignored.",
    lambda run: (),
)
UNUSED_SUPPRESSION = Rule(
    "TL001",
    "unused-suppression",
    Severity.INFO,
    """A comment suppresses a finding that is not there.

Such a comment would hide the next real fault on its line. This rule runs only if it is selected by its own name or
code. It judges every comment by all the rules, selected or not.

Other tools' codes are left alone, and so is a bare `# noqa`. The safe fix removes the unused code, or the comment if
no code is left.

## Example

```python
import torch  # noqa: F401, TL101
```

## Use instead

```python
import torch  # noqa: F401
```""",
    lambda run: (),
    is_opt_in=True,
)


def _calls_not_followed(run: Run) -> Iterator[Finding]:
    for site in sorted(run.cut_short):
        walk = os.path.basename(run.path)
        yield Finding(site, f"a budget ran out, so this call was not followed from {walk}")


CALL_NOT_FOLLOWED = Rule(
    "TL002",
    "call-not-followed",
    Severity.INFO,
    """The analysis had no budget left to follow a call.

[Budgets](../architecture.md#budgets) keep the time linear in the size of the project. A call past one counts as unknown
code, which can cost a finding but makes none. This rule shows where; it runs only if it is selected by its own name or
code. The function that is called is still checked, in its own file, with unknown arguments.""",
    _calls_not_followed,
    is_opt_in=True,
)
ENGINE_RULES = (SYNTAX_ERROR, UNUSED_SUPPRESSION, CALL_NOT_FOLLOWED)


@cache
def all_rules() -> tuple[Rule, ...]:
    """The built-in rules."""
    return by_code({*ENGINE_RULES, *rules_in(importlib.import_module("torchlint_rules"))})


def rules_in(module: ModuleType) -> set[Rule]:
    """Those of a module, or of a package and all the modules in it."""
    inner = pkgutil.walk_packages(getattr(module, "__path__", []), f"{module.__name__}.")
    modules = [module, *(importlib.import_module(each.name) for each in inner)]
    return {value for each in modules for value in vars(each).values() if isinstance(value, Rule)}


def by_code(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    return tuple(sorted(rules, key=lambda rule: rule.code))


def labels(rule: Rule) -> set[str]:
    """What people call the rule, in the spelling of `normalized`."""
    return {rule.code.lower(), rule.name}


def normalized(label: str) -> str:
    return label.strip().lower().replace("_", "-")


def find_rule(label: str, known: Sequence[Rule]) -> Rule:
    for rule in known:
        if normalized(label) in labels(rule):
            return rule
    spellings = [spelling for rule in known for spelling in (rule.code, rule.name)]
    hint = did_you_mean(label, spellings) or "; `torchlint rule` lists the rules"
    raise UserError(f"unknown rule `{label}`{hint}")
