"""The rules that a list of selectors picks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from torchlint.rule import Rule
from torchlint.settings.options import Options
from torchlint.settings.rules import ENGINE_RULES, SYNTAX_ERROR, by_code, find_rule, labels, normalized


class Choice(NamedTuple):
    """What one layer of settings says, and the rules that exist by then."""

    options: Options
    known: tuple[Rule, ...]


class _Picked(NamedTuple):
    specificity: int
    rules: set[Rule]


def selected_rules(choices: Sequence[Choice], *, preview: bool) -> tuple[Rule, ...]:
    """As in ruff: `select` starts afresh, the most specific selector decides, and `ignore` wins a tie."""
    chosen: set[Rule] = set()
    seen: set[Rule] = set()
    for options, known in choices:
        chosen |= {rule for rule in set(known) - seen if not rule.is_opt_in and (preview or not rule.is_preview)}
        seen.update(known)
        if options.select is not None:
            chosen = {SYNTAX_ERROR}
        steps = [(_pick(selector, known, preview), True) for selector in _selectors(options)]
        steps += [(_pick(selector, known), False) for selector in options.ignore]
        for picked, selects in sorted(steps, key=lambda step: step[0].specificity):
            chosen = chosen | picked.rules if selects else chosen - picked.rules
    return by_code(chosen)


def waiting_for_preview(choices: Sequence[Choice]) -> list[str]:
    """The selectors in force that pick nothing unless preview is on."""
    waiting: list[str] = []
    for options, known in choices:
        if options.select is not None:
            waiting.clear()
        waiting += [selector for selector in _selectors(options) if not _pick(selector, known, preview=False).rules]
    return waiting


def named_by(selectors: Iterable[str], known: Sequence[Rule]) -> frozenset[Rule]:
    return frozenset(rule for selector in selectors for rule in _pick(selector, known).rules)


def _selectors(options: Options) -> list[str]:
    return [*(options.select or ()), *options.extend_select]


def _pick(selector: str, known: Sequence[Rule], preview: bool = True) -> _Picked:
    label = normalized(selector)
    prefix = "" if label == "all" else label
    family = [rule for rule in known if rule.code.lower().startswith(prefix) and rule not in ENGINE_RULES]
    if len(label) > 1 and family:
        rules = {rule for rule in family if preview or not rule.is_preview or label in labels(rule)}
        return _Picked(len(prefix), rules)
    rule = find_rule(selector, known)
    return _Picked(len(rule.code), {rule})
