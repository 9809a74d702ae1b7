"""The rules that exist, and those that a list of selectors picks."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache

from torchlint.errors import UserError, did_you_mean
from torchlint.findings import Severity
from torchlint.rule import Rule
from torchlint.settings.options import Options

# The engine reports this one itself. It is a rule so that it can be listed, explained and ignored.
SYNTAX_ERROR = Rule(
    "TL000",
    "syntax-error",
    Severity.ERROR,
    "A file cannot be read as Python 3, so it is not checked.\n\n"
    "The rest of the project is still checked, and treats what this file defines as unknown.\n"
    "This is reported whichever rules are selected, unless it is ignored.",
    lambda run: (),
)


@cache
def all_rules() -> tuple[Rule, ...]:
    package = importlib.import_module("torchlint_rules")
    rules = {SYNTAX_ERROR}
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        rules.update(value for value in vars(importlib.import_module(module.name)).values() if isinstance(value, Rule))
    return tuple(sorted(rules, key=lambda rule: rule.code))


def labels(rule: Rule) -> set[str]:
    """What people call the rule, in the spelling of `normalized`."""
    return {rule.code.lower(), rule.name}


def normalized(label: str) -> str:
    return label.strip().lower().replace("_", "-")


def find_rule(label: str) -> Rule:
    for rule in all_rules():
        if normalized(label) in labels(rule):
            return rule
    known = [spelling for rule in all_rules() for spelling in (rule.code, rule.name)]
    raise UserError(f"unknown rule `{label}`" + (did_you_mean(label, known) or "; `torchlint rule` lists the rules"))


def apply_selection(enabled: Iterable[Rule], options: Options) -> tuple[Rule, ...]:
    """As in ruff: `select` starts afresh, the most specific selector decides, and `ignore` wins a tie."""
    chosen = set(enabled) if options.select is None else {SYNTAX_ERROR}
    steps = [(*_resolve(selector), True) for selector in [*(options.select or ()), *options.extend_select]]
    steps += [(*_resolve(selector), False) for selector in options.ignore]
    for _, rules, selects in sorted(steps, key=lambda step: step[0]):
        chosen = chosen | rules if selects else chosen - rules
    return tuple(rule for rule in all_rules() if rule in chosen)


def _resolve(selector: str) -> tuple[int, set[Rule]]:
    """How specific a selector is, and its rules."""
    label = normalized(selector)
    checks = [rule for rule in all_rules() if rule is not SYNTAX_ERROR]
    if label == "all":
        return 0, set(checks)
    if len(label) > 1 and (family := {rule for rule in checks if rule.code.lower().startswith(label)}):
        return len(label), family
    rule = find_rule(selector)
    return len(rule.code), {rule}
