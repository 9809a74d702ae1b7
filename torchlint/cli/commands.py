"""The `torchlint` command: its subcommands and their options."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from torchlint import __version__
from torchlint.cli.completion import complete_choice, complete_rule, completion_script
from torchlint.cli.memory import memory
from torchlint.cli.status import CLEAN

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

PATH = click.Path(readable=False, allow_dash=True)


class CheckByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names_command = args and args[0] in (*self.commands, "-h", "--help", "-V", "--version")
        is_completing_first_word = ctx.resilient_parsing and not args
        return super().parse_args(ctx, args if names_command or is_completing_first_word else ["check", *args])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """The first word is a command, or else an option or a path for `check`."""
        from click.shell_completion import CompletionItem

        words = super().shell_complete(ctx, incomplete) + check.shell_complete(click.Context(check), incomplete)
        return list({word.value: word for word in words}.values()) or [CompletionItem(incomplete, type="file")]


class CommaSeparated(click.Option):
    """A list that may be given in several parts. It is None if it is not given at all."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "multiple": True, "callback": self._split})

    @staticmethod
    def _split(ctx: click.Context, option: click.Parameter, parts: Sequence[str]) -> list[str] | None:
        return [item.strip() for part in parts for item in part.split(",") if item.strip()] if parts else None


class Selectors(CommaSeparated):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "metavar": "RULES", "shell_complete": complete_rule})


@click.group(cls=CheckByDefault, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, "-V", "--version", message="torchlint %(version)s")
def torchlint() -> None:
    """Find faults in PyTorch code, across functions and files.

    `torchlint PATH...` is short for `torchlint check PATH...`. See `torchlint check --help` for its options.
    """


@torchlint.command()
@click.argument("paths", nargs=-1, type=PATH)
@click.option("--select", cls=Selectors, help="Run only these: codes, prefixes, names or ALL.")
@click.option("--extend-select", cls=Selectors, help="Run these too.")
@click.option("--ignore", cls=Selectors, help="Do not run these.")
@click.option("--preview/--no-preview", default=None, help="Include the rules that are still on trial.")
@click.option("--torch-version", metavar="VERSION", help="The PyTorch that the code is meant for, or auto.")
@click.option("--per-file-ignores", cls=CommaSeparated, metavar="PATTERN:RULE", help="Do not report a rule there.")
@click.option("--extend-per-file-ignores", cls=CommaSeparated, metavar="PATTERN:RULE", help="Add to the settings' own.")
@click.option("--fix/--no-fix", default=None, help="Apply the safe fixes.")
@click.option("--unsafe-fixes/--no-unsafe-fixes", default=None, help="Include fixes that may change behaviour.")
@click.option("--diff", is_flag=True, help="Print what --fix would change, and change nothing.")
@click.option("--add-noqa", is_flag=True, help="Suppress each finding with a comment.")
@click.option(
    "--output-format",
    metavar="FORMAT",
    help="full (the default), concise, json, lsp, sarif, github or gitlab.",
    shell_complete=complete_choice,
)
@click.option(
    "--fail-on",
    metavar="SEVERITY",
    help="The lowest that fails: info (the default), warning or error.",
    shell_complete=complete_choice,
)
@click.option("--baseline", type=PATH, metavar="FILE", help="Report only the findings that are not in this file.")
@click.option("--write-baseline", type=PATH, metavar="FILE", help="Record all findings in this file.")
@click.option("--statistics", is_flag=True, help="Count the findings of each rule instead of listing them.")
@click.option("-q", "--quiet", is_flag=True, help="Print findings and errors, and nothing else.")
@click.option("-e", "--exit-zero", is_flag=True, help="Exit with 0 even if there are findings.")
@click.option("--exclude", cls=CommaSeparated, metavar="PATTERNS", help="Do not report on these paths.")
@click.option("--extend-exclude", cls=CommaSeparated, metavar="PATTERNS", help="Add to the settings' excludes.")
@click.option("--force-exclude/--no-force-exclude", default=None, help="Exclude even paths that are named outright.")
@click.option("--respect-gitignore/--no-respect-gitignore", default=None, help="Skip what git ignores (the default).")
@click.option("--stdin-filename", type=PATH, metavar="PATH", help="Read this file's text from standard input.")
@click.option(
    "--config", type=PATH, multiple=True, metavar="FILE", help="A settings file, or one setting as `KEY = VALUE`."
)
@click.option("--isolated", is_flag=True, help="Ignore all settings files.")
@click.option("-n", "--no-cache", is_flag=True, envvar="TORCHLINT_NO_CACHE", help="Neither read nor write the cache.")
@click.option("--cache-dir", type=PATH, metavar="PATH", envvar="TORCHLINT_CACHE_DIR", help="Keep the cache here.")
def check(**arguments: Any) -> int:
    """Check files and folders (by default, the working folder)."""
    from torchlint.cli.head_start import head_start

    with head_start(arguments["paths"] or [arguments["stdin_filename"] or "."]) as prepared:
        from torchlint.cli.check import run_check
        from torchlint.cli.request import make_request

        return run_check(make_request(**arguments), prepared())


@torchlint.command()
@click.argument("name", required=False, shell_complete=complete_rule)
def rule(name: str | None) -> int:
    """List the rules, or explain the one with this name or code."""
    from torchlint.report.rule_page import rule_list, rule_page
    from torchlint.settings.resolve import Resolver
    from torchlint.settings.rules import find_rule

    known = Resolver().settings(os.getcwd()).known_rules
    if name:
        print(rule_page(find_rule(name, known)), end="")
    else:
        print(rule_list(known))
    return CLEAN


@torchlint.command()
def lsp() -> int:
    """Run the language server on standard input and output."""
    from torchlint.lsp.server import serve

    serve()
    return CLEAN


torchlint.add_command(memory)


@torchlint.command()
def schema() -> int:
    """Print the JSON schema of the settings."""
    from torchlint.settings.schema import settings_schema

    print(settings_schema())
    return CLEAN


@torchlint.command()
@click.argument("shell", type=click.Choice(["bash", "fish", "zsh"]))
def generate_shell_completion(shell: str) -> int:
    """Print the completion script for a shell."""
    print(completion_script(torchlint, shell))
    return CLEAN
