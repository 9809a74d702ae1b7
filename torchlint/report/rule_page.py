"""The rules' documentation, as the command prints it and as it stands under docs/."""

from __future__ import annotations

from collections.abc import Sequence

from torchlint.rule import Rule


def rule_list(rules: Sequence[Rule]) -> str:
    name_width = max(len(rule.name) for rule in rules)
    status_width = max(len(rule.status) for rule in rules)
    return "\n".join(
        f"{rule.code}  {rule.name:{name_width}}  {rule.status:{status_width}}  {rule.summary}" for rule in rules
    )


def rule_page(rule: Rule) -> str:
    facts = f"Severity: {rule.severity.value}. Status: {rule.status}{_how_to_run(rule)}."
    return f"# {rule.name} ({rule.code})\n\n{facts}\n\n{rule.documentation}\n"


def _how_to_run(rule: Rule) -> str:
    if rule.is_opt_in:
        return f"; run it with `--extend-select {rule.code}`"
    return f"; run it with `--preview` or `--extend-select {rule.code}`" if rule.is_preview else ""
