"""`torchlint check`: runs the engine on each project, and writes the fixes."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import cache, partial

from torchlint.cli.head_start import Prepared
from torchlint.cli.output import print_diff, print_result
from torchlint.cli.request import Request
from torchlint.cli.status import CLEAN, FAILURE, FINDINGS, print_error, print_warning
from torchlint.engine.check import check, start_analysis
from torchlint.engine.diagnostics import Result
from torchlint.engine.plan import Job, Plan, make_plan
from torchlint.engine.recall import retain
from torchlint.engine.stack import on_deep_stack
from torchlint.engine.store import Progress, Store
from torchlint.errors import UserError
from torchlint.fix.change import Change
from torchlint.report.progress import ProgressBar
from torchlint.report.terminal import counted, inert
from torchlint.settings.options import CHOICES
from torchlint.settings.selection import waiting_for_preview
from torchlint.source.file import SourceFile

SEVERITIES = CHOICES["fail-on"]
"""From the lowest."""


def run_check(request: Request, prepared: Prepared) -> int:
    """Gives the exit status."""
    piped = _read_stdin(request.paths[0]) if request.reads_stdin else None
    plan = make_plan(request.paths, request.resolver, unsaved=request.paths if piped else (), listed=prepared.listings)
    result, changes = _run_plan(plan, piped, request, prepared)
    for warning in () if request.quiet else _warnings(plan, result, request):
        print_warning(warning)
    fails = _report(result, changes, piped, request)
    for error in dict.fromkeys(result.errors):
        print_error(error)
    return FAILURE if result.errors else FINDINGS if fails and not request.exit_zero else CLEAN


def _read_stdin(path: str) -> SourceFile:
    if sys.stdin is None:
        raise UserError("standard input is closed")
    return SourceFile.decode(path, sys.stdin.buffer.read())


def _run_plan(
    plan: Plan, piped: SourceFile | None, request: Request, prepared: Prepared
) -> tuple[Result, list[Change]]:
    result = Result(errors=list(plan.errors))
    changes: list[Change] = []
    progress = ProgressBar(sys.stderr) if sys.stderr.isatty() and not request.quiet else None
    store_for = cache(partial(Store, progress=progress, parsed=prepared.lowered))
    try:
        for job in plan.jobs:
            store = store_for(None if request.no_cache else job.cache_folder)
            if piped:
                store.override(piped)
            outcome, changed = _run_job(job, store, request, progress)
            result.add(outcome)
            changes += changed
    finally:
        if progress:
            progress.close()
    return result, changes


def _run_job(job: Job, store: Store, request: Request, progress: Progress | None) -> tuple[Result, list[Change]]:
    analysis = start_analysis(job, store)
    check_job = partial(check, analysis, job, store, progress, may_fork=True)
    if not (request.settings.fix or request.diff or request.add_noqa):
        result = on_deep_stack(check_job)
        retain(analysis, store)
        return result, []

    from torchlint.fix.loop import Fixer
    from torchlint.fix.noqa import with_noqa_fixes
    from torchlint.fix.write import WriteError, why_unwritable, write_changes

    writes = not request.diff and not request.reads_stdin
    find = (lambda: with_noqa_fixes(check_job(), store)) if request.add_noqa else check_job
    fixer = Fixer(find, store, unsafe=request.settings.unsafe_fixes, guard=why_unwritable if writes else None)
    fixed = on_deep_stack(fixer.run)
    if writes:
        try:
            write_changes(fixed.changes)
        except WriteError as error:
            return Result(fixed.before.diagnostics, [*fixed.before.errors, str(error)]), []
        retain(analysis, store)
    return fixed.after, fixed.changes


def _warnings(plan: Plan, result: Result, request: Request) -> Iterator[str]:
    if not request.settings.preview:
        for selector in waiting_for_preview(request.settings.choices):
            yield f"`{selector}` selects nothing without --preview"
    if not plan.jobs and not plan.errors:
        yield "no Python files found under the given paths"
    yield from result.warnings


def _report(result: Result, changes: list[Change], piped: SourceFile | None, request: Request) -> bool:
    """Says whether there are findings that fail the run or, with --diff, changes."""
    if request.diff:
        print_diff(changes, result, request)
        return bool(changes)
    if request.write_baseline:
        if not result.errors:  # a baseline with gaps would call old findings new
            _write_baseline(request.write_baseline, result, request)
        return False
    stream = sys.stdout
    if piped and (request.settings.fix or request.add_noqa):
        sys.stdout.buffer.write(changes[0].after.data if changes else piped.data)
        stream = sys.stderr
    print_result(result, request, stream)
    failing = SEVERITIES[SEVERITIES.index(request.settings.fail_on) :]
    return any(diagnostic.rule.severity.value in failing for diagnostic in result.diagnostics)


def _write_baseline(path: str, result: Result, request: Request) -> None:
    from torchlint.engine.baseline import write_baseline

    write_baseline(path, result.diagnostics)
    if not request.quiet:
        print(f"Wrote {counted(len(result.diagnostics), 'finding')} to {inert(path)}.", file=sys.stderr)
