"""A rule's documentation, as the command prints it and as it stands under docs/."""

from __future__ import annotations

from torchlint.rule import Rule


def rule_page(rule: Rule) -> str:
    return f"# {rule.name} ({rule.code})\n\nSeverity: {rule.severity.value}.\n\n{rule.documentation}\n"
