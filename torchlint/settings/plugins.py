"""Rules from installed packages. Only a package that the settings name is imported."""

from __future__ import annotations

import re
from collections.abc import Sequence
from types import ModuleType

from torchlint.errors import UserError, describe, did_you_mean
from torchlint.rule import Rule
from torchlint.settings.rules import OUR_CODE, by_code, labels, rules_in

ENTRY_POINT_GROUP = "torchlint.plugins"
RULE_CODE = re.compile(r"[a-z]+\d+", re.IGNORECASE)


def with_plugins(known: Sequence[Rule], names: Sequence[str]) -> tuple[Rule, ...]:
    rules = list(known)
    for name in names:
        for rule in by_code(_load(name).difference(rules)):
            if not RULE_CODE.fullmatch(rule.code) or OUR_CODE.fullmatch(rule.code):
                raise UserError(f"plugin `{name}`: the code `{rule.code}` must be letters other than TL, then digits")
            if rival := next((other for other in rules if labels(other) & labels(rule)), None):
                raise UserError(f"plugin `{name}`: {rule.code} {rule.name} clashes with {rival.code} {rival.name}")
            rules.append(rule)
    return by_code(rules)


def _load(name: str) -> set[Rule]:
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        hint = did_you_mean(name, installed.names) or "; install it in the same environment as torchlint"
        raise UserError(f"unknown plugin `{name}`{hint}")
    try:
        module = installed[name].load()
        rules = rules_in(module) if isinstance(module, ModuleType) else set()
    except Exception as error:
        raise UserError(f"plugin `{name}` cannot be loaded: {describe(error)}") from error
    if not rules:
        raise UserError(f"plugin `{name}`: `{installed[name].value}` is not a module with rules")
    return rules
