"""The arguments of `torchlint check`, checked and put in order."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from torchlint.errors import UserError
from torchlint.settings.options import parse_options, validate_options
from torchlint.settings.resolve import Layer, Resolver, Settings

STDIN = "-"


@dataclass(frozen=True)
class Request:
    paths: list[str]
    reads_stdin: bool
    """If so, the one path is the name of that text."""
    resolver: Resolver
    settings: Settings
    """Those of the working folder, which decide on output and fixing for the whole run."""
    diff: bool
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
    statistics: bool,
    quiet: bool,
    exit_zero: bool,
    no_cache: bool,
    **options: object,
) -> Request:
    reads_stdin = stdin_filename is not None or STDIN in paths
    if reads_stdin and set(paths) - {STDIN, stdin_filename}:
        raise UserError("standard input cannot be checked together with other paths")
    if diff and statistics:
        raise UserError("--diff cannot be used with --statistics")
    named = [stdin_filename or STDIN] if reads_stdin else paths or ["."]
    resolver = _make_resolver(config, isolated, options)
    return Request(
        paths=[os.path.abspath(path) for path in named],
        reads_stdin=reads_stdin,
        resolver=resolver,
        settings=resolver.settings(os.getcwd()),
        diff=diff,
        statistics=statistics,
        quiet=quiet,
        exit_zero=exit_zero,
        no_cache=no_cache,
    )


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
