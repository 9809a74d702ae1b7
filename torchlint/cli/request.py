"""The arguments of `torchlint check`, checked and put in order."""

from __future__ import annotations

import os
from collections.abc import Sequence

from msgspec import Struct

from torchlint.errors import UserError
from torchlint.settings.options import TEXT_FORMATS, parse_options, validate_options
from torchlint.settings.resolve import Layer, Resolver, Settings

STDIN = "-"


class Request(Struct, frozen=True):
    paths: list[str]
    reads_stdin: bool
    """If so, the one path is the name of that text."""
    resolver: Resolver
    settings: Settings
    """Those of the working folder, which decide on output and fixing for the whole run."""
    diff: bool
    add_noqa: bool
    write_baseline: str | None
    statistics: bool
    quiet: bool
    exit_zero: bool
    no_cache: bool


def make_request(
    *,
    paths: Sequence[str],
    stdin_filename: str | None,
    config: Sequence[str],
    isolated: bool,
    diff: bool,
    add_noqa: bool,
    write_baseline: str | None,
    statistics: bool,
    quiet: bool,
    exit_zero: bool,
    no_cache: bool,
    **options: object,
) -> Request:
    reads_stdin = stdin_filename is not None or STDIN in paths
    if reads_stdin and set(paths) - {STDIN, stdin_filename}:
        raise UserError("standard input cannot be checked together with other paths")
    _refuse_together(diff=diff, statistics=statistics, write_baseline=write_baseline)
    _refuse_together(fix=options["fix"], add_noqa=add_noqa, write_baseline=write_baseline)
    if write_baseline:
        options |= {"baseline": "", "fix": False}
    for name in ("per_file_ignores", "extend_per_file_ignores"):
        if isinstance(pairs := options[name], list):
            options[name] = _by_pattern(pairs)
    named = [stdin_filename or STDIN] if reads_stdin else paths or ["."]
    resolver = _make_resolver(config, isolated, options)
    settings = resolver.settings(os.getcwd())
    if statistics and settings.output_format not in (*TEXT_FORMATS, "json"):
        raise UserError(f"--statistics cannot be used with the {settings.output_format} format")
    return Request(
        paths=[os.path.abspath(path) for path in named],
        reads_stdin=reads_stdin,
        resolver=resolver,
        settings=settings,
        diff=diff,
        add_noqa=add_noqa,
        write_baseline=write_baseline,
        statistics=statistics,
        quiet=quiet,
        exit_zero=exit_zero,
        no_cache=no_cache,
    )


def _refuse_together(**flags: object) -> None:
    given = [f"--{name.replace('_', '-')}" for name, value in flags.items() if value]
    if len(given) > 1:
        raise UserError(f"{given[0]} cannot be used with {given[1]}")


def _by_pattern(pairs: Sequence[str]) -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for pair in pairs:
        pattern, _, selector = pair.rpartition(":")
        if not pattern:
            raise UserError(f"a per-file ignore is written as PATTERN:RULE, not `{pair}`")
        table.setdefault(pattern, []).append(selector)
    return table


def _make_resolver(config: Sequence[str], isolated: bool, options: dict[str, object]) -> Resolver:
    files = [value for value in config if "=" not in value or os.path.exists(value)]
    if len(files) > 1:
        raise UserError("--config can name only one settings file")
    if files and isolated:
        raise UserError("--config cannot name a settings file together with --isolated")
    here = os.getcwd()
    layers = [Layer(parse_options(value, "--config"), here, "--config") for value in config if value not in files]
    given = {name.replace("_", "-"): value for name, value in options.items() if value is not None}
    layers.append(Layer(validate_options(given, "command line"), here))
    return Resolver(layers, config=os.path.abspath(files[0]) if files else None, isolated=isolated)
