"""Prints a run's result in the form that was asked for."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TextIO

from torchlint.cli.request import Request
from torchlint.engine.diagnostics import Result
from torchlint.fix.change import Change
from torchlint.report import text
from torchlint.report.terminal import Style, counted
from torchlint.settings.options import TEXT_FORMATS
from torchlint.settings.rules import SYNTAX_ERROR


def print_result(result: Result, request: Request, stream: TextIO) -> None:
    diagnostics, unsafe = result.diagnostics, request.settings.unsafe_fixes
    output_format = request.settings.output_format
    if request.statistics and output_format == "json":
        from torchlint.report import as_json

        print(as_json.statistics(diagnostics, unsafe=unsafe), file=stream, flush=True)
        return
    if output_format not in TEXT_FORMATS:
        if document := import_module(f"torchlint.report.as_{output_format}").render(diagnostics):
            print(document, file=stream, flush=True)
        return

    style = Style.of(stream)
    if request.statistics:
        lines = list(text.statistics(diagnostics, style, unsafe=unsafe))
    else:
        render = text.full if output_format == "full" else text.concise
        lines = [line for diagnostic in diagnostics for line in render(diagnostic, style, unsafe=unsafe)]
    if not request.quiet:
        lines += text.summary(result, style, unsafe=unsafe, verb="suppressed" if request.add_noqa else "fixed")
    if lines:
        print("\n".join(lines), file=stream, flush=True)


def print_diff(changes: Sequence[Change], result: Result, request: Request) -> None:
    from torchlint.report import diff

    for change in changes:
        if sys.stdout.isatty():
            print(diff.for_terminal(change, Style.of(sys.stdout)), end="\n\n")
        else:
            sys.stdout.buffer.write(diff.as_patch(change))
    sys.stdout.flush()

    for diagnostic in result.diagnostics:
        if diagnostic.rule is SYNTAX_ERROR:
            print(*text.concise(diagnostic, Style.of(sys.stderr), unsafe=False), file=sys.stderr)
    hidden = text.count_fixable(result, unsafe=True)
    hint = f" ({counted(hidden, 'more fix', 'more fixes')} available with `--unsafe-fixes`)" if hidden else ""
    if (result.fixed or hidden) and not request.quiet:
        verb = "suppress" if request.add_noqa else "fix"
        print(f"Would {verb} {counted(result.fixed, 'finding')}{hint}.", file=sys.stderr)
