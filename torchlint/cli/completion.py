"""Shell completion."""

from __future__ import annotations

import os

import click

from torchlint.errors import UserError


def completion_script(command: click.Command, shell: str) -> str:
    from click.shell_completion import get_completion_class

    completion = get_completion_class(shell)
    assert completion
    return completion(command, {}, "torchlint", "_TORCHLINT_COMPLETE").source()


def complete_rule(ctx: click.Context, parameter: click.Parameter, incomplete: str) -> list[str]:
    """Completes the last item of a list."""
    from torchlint.settings.resolve import Resolver
    from torchlint.settings.rules import all_rules

    try:
        rules = Resolver().settings(os.getcwd()).known_rules
    except UserError:
        rules = all_rules()
    done, comma, last = incomplete.rpartition(",")
    labels = [label for rule in rules for label in (rule.code, rule.name)]
    return [done + comma + label for label in labels if label.lower().startswith(last.lower())]


def complete_choice(ctx: click.Context, parameter: click.Parameter, incomplete: str) -> list[str]:
    from torchlint.settings.options import CHOICES

    return [choice for choice in CHOICES[parameter.opts[0].removeprefix("--")] if choice.startswith(incomplete)]
