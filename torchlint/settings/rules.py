"""The rules that exist, and those that a list of selectors picks."""

from __future__ import annotations

import importlib
import pkgutil
import re
from collections.abc import Iterable, Sequence
from functools import cache
from types import ModuleType

from torchlint.errors import UserError, did_you_mean
from torchlint.findings import Severity
from torchlint.rule import Rule
from torchlint.settings.options import Options

RULE_CODE = re.compile(r"[a-z]+\d+", re.IGNORECASE)
OUR_CODE = re.compile(r"TL\d+", re.IGNORECASE)

# The engine reports these two itself. They are rules so that they can be listed, explained and ignored.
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
)
ENGINE_RULES = (SYNTAX_ERROR, UNUSED_SUPPRESSION)


@cache
def all_rules() -> tuple[Rule, ...]:
    """The built-in rules."""
    return by_code({*ENGINE_RULES, *rules_in(importlib.import_module("torchlint_rules"))})


def default_rules() -> tuple[Rule, ...]:
    return tuple(rule for rule in all_rules() if rule is not UNUSED_SUPPRESSION)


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


def apply_selection(enabled: Iterable[Rule], options: Options, known: Sequence[Rule]) -> tuple[Rule, ...]:
    """As in ruff: `select` starts afresh, the most specific selector decides, and `ignore` wins a tie."""
    chosen = set(enabled) if options.select is None else {SYNTAX_ERROR}
    steps = [(*_resolve(selector, known), True) for selector in [*(options.select or ()), *options.extend_select]]
    steps += [(*_resolve(selector, known), False) for selector in options.ignore]
    for _, rules, selects in sorted(steps, key=lambda step: step[0]):
        chosen = chosen | rules if selects else chosen - rules
    return tuple(rule for rule in known if rule in chosen)


def named_by(selectors: Iterable[str], known: Sequence[Rule]) -> frozenset[Rule]:
    return frozenset(rule for selector in selectors for rule in _resolve(selector, known)[1])


def _resolve(selector: str, known: Sequence[Rule]) -> tuple[int, set[Rule]]:
    """How specific a selector is, and its rules."""
    label = normalized(selector)
    checks = [rule for rule in known if rule not in ENGINE_RULES]
    if label == "all":
        return 0, set(checks)
    if len(label) > 1 and (family := {rule for rule in checks if rule.code.lower().startswith(label)}):
        return len(label), family
    rule = find_rule(selector, known)
    return len(rule.code), {rule}
