"""Checks one project. Call it through `on_deep_stack`."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache, partial

from torchlint.analysis import Analysis
from torchlint.engine.diagnostics import Diagnostic, Result
from torchlint.engine.lowered import Crashed, Rejected
from torchlint.engine.plan import Job
from torchlint.engine.store import Progress, Store
from torchlint.engine.suppression import Suppressions
from torchlint.errors import describe
from torchlint.findings import Finding, Site
from torchlint.program.project import Project
from torchlint.rule import Rule
from torchlint.settings.rules import SYNTAX_ERROR
from torchlint.source.paths import shown
from torchlint.syntax import ir


def check(job: Job, store: Store, progress: Progress | None = None) -> Result:
    result = Result()
    modules = _load_targets(job, store, result)
    rules = [rule for rule in job.settings.rules if rule is not SYNTAX_ERROR]
    if not modules or not rules:
        return result
    try:
        project = Project(job.root, job.files, store, lone=job.lone)
        outcome = Analysis(project).check(modules.keys(), rules, partial(progress, "Analysing") if progress else None)
    except Exception as error:
        result.errors.append(_internal_error(job.targets[0] if job.lone else job.root, describe(error)))
        return result

    result.errors += [_internal_error(path, describe(error)) for path, error in outcome.crashes]
    suppressions = cache(lambda path: Suppressions(store.file(path), modules[path]))
    result.diagnostics += [
        _diagnose(rule, finding, store, modules)
        for rule, finding in outcome.findings
        if not suppressions(finding.site.path).covers(rule, finding.site)
    ]
    return result


def _load_targets(job: Job, store: Store, result: Result) -> dict[str, ir.Module]:
    """The targets that parse. What is wrong with the others goes into `result`."""
    modules = {}
    store.preload(job.targets)
    for path in job.targets:
        try:
            file = store.file(path)
        except OSError as error:
            result.errors.append(f"cannot read {shown(path)}: {error.strerror}")
            continue
        match store.lowered(path):
            case ir.Module() as module:
                modules[path] = module
            case Crashed(reason):
                result.errors.append(_internal_error(path, reason))
            case Rejected(message, offset) if SYNTAX_ERROR in job.settings.rules:
                offset = min(offset, len(file.text.rstrip("\n")))
                finding = Finding(Site(path, offset, offset), message)
                result.diagnostics.append(Diagnostic(SYNTAX_ERROR, finding, {path: file}))
    return modules


def _diagnose(rule: Rule, finding: Finding, store: Store, targets: Collection[str]) -> Diagnostic:
    edited = {edit.site.path for edit in finding.fix.edits} if finding.fix else set()
    paths = {finding.site.path, *(note.site.path for note in finding.related), *edited}
    unasked = sorted(shown(path) for path in edited if path not in targets)
    obstacle = f"it changes {', '.join(unasked)}, which this run does not check" if unasked else None
    return Diagnostic(rule, finding, {path: store.file(path) for path in paths}, obstacle)


def _internal_error(path: str, reason: str) -> str:
    return f"internal error while checking {shown(path)}: {reason}"
