"""The projects that the open documents belong to, kept warm between edits. Call it through `on_deep_stack`."""

from __future__ import annotations

import os
from collections.abc import Sequence

from msgspec.structs import replace

from torchlint.analysis.verdicts import Analysis
from torchlint.engine.check import check, start_analysis
from torchlint.engine.diagnostics import Diagnostic, Result
from torchlint.engine.obstacles import fix_obstacle
from torchlint.engine.plan import Job, make_plan
from torchlint.engine.store import Progress, Store
from torchlint.errors import UserError
from torchlint.findings import Fix
from torchlint.fix.change import Change
from torchlint.fix.loop import Fixer
from torchlint.fix.noqa import with_noqa_fixes
from torchlint.lsp.documents import Document
from torchlint.settings.options import Options
from torchlint.settings.resolve import Layer, Resolver
from torchlint.source.paths import ancestors

# Editors close one file before they open the next.
MOST_IDLE_PROJECTS = 2


class _EditorResolver(Resolver):
    """A workspace folder is like a folder named on the command line, and opening a file does not undo its exclusion."""

    def __init__(self, folders: Sequence[str]) -> None:
        super().__init__([Layer(Options(force_exclude=True), "")])
        self._folders = folders

    def project_root(self, folder: str) -> str | None:
        named = [above for above in ancestors(folder) if above in self._folders]
        return super().project_root(folder) or (named[-1] if named else None)


class _Project:
    def __init__(self, job: Job, progress: Progress | None) -> None:
        self.job = job
        self.store = Store(job.cache_folder, progress)
        self._analysis: Analysis | None = None

    def replan(self, job: Job) -> bool:
        """Catch up with the disk, and say whether the findings may have changed."""
        # What a lone file imports is found by probing, which no listing would show to be out of date.
        is_reshaped = job.lone or replace(job, targets=self.job.targets) != self.job
        is_reshaped |= bool(self._analysis and self._analysis.project.target != job.settings.target(job.root))
        if is_reshaped:
            self._analysis = None
        has_new_targets = job.targets != self.job.targets
        self.job = job
        return self.store.reread() or is_reshaped or has_new_targets or job.settings.baseline is not None

    def check(self, targets: list[str], progress: Progress | None = None) -> Result:
        self._analysis = self._analysis or start_analysis(self.job, self.store)
        return check(self._analysis, replace(self.job, targets=targets), self.store, progress)


class Workspace:
    def __init__(self, progress: Progress | None = None) -> None:
        """`progress` is called while `check` works, and may raise a BaseException to call that off."""
        self.complaints: list[str] = []
        """What is wrong with the settings."""
        self._progress = progress
        self._documents: Sequence[Document] = ()
        self._projects: dict[str, _Project] = {}
        self._project_of: dict[str, _Project] = {}

    def update(self, documents: Sequence[Document]) -> None:
        """Take the editor's texts. If a document was opened or closed, `rescan` must follow."""
        self._documents = documents
        for project in self._projects.values():
            self._show_documents(project)

    def rescan(self, folders: Sequence[str]) -> bool:
        """Read the settings and list the files again, and say whether any findings may have changed."""
        before = self._project_of.keys(), self.complaints
        self._project_of, self.complaints = {}, []
        has_changed = False
        active = {}
        for name, job in self._plan(folders).items():
            if project := self._projects.pop(name, None):
                has_changed |= project.replan(job)
            else:
                project, has_changed = _Project(job, self._progress), True
                self._show_documents(project)
            active[name] = project
            self._project_of.update(dict.fromkeys(job.targets, project))
        self._projects = dict(list(self._projects.items())[-MOST_IDLE_PROJECTS:]) | active
        return has_changed or before != (self._project_of.keys(), self.complaints)

    def check(self, documents: Sequence[Document]) -> Result:
        targets: dict[_Project, list[str]] = {}
        for path in sorted({document.path for document in documents} & self._project_of.keys()):
            targets.setdefault(self._project_of[path], []).append(path)
        result = Result()
        for project, paths in targets.items():
            result.add(project.check(paths, self._progress))
        return result

    def can_apply(self, found: Diagnostic) -> bool:
        """Unlike a run of the command, an editor can change a file that it was not asked about."""
        store = self._project_of[found.finding.site.path].store
        modules = {path: module for path in found.files if (module := store.module(path))}
        return found.finding.fix is not None and fix_obstacle(found.finding.fix, found.files, modules) is None

    def suppression(self, found: Diagnostic) -> Fix | None:
        store = self._project_of[found.finding.site.path].store
        return with_noqa_fixes(Result([found]), store).diagnostics[0].finding.fix

    def wants_unsafe_fixes(self, document: Document) -> bool:
        project = self._project_of.get(document.path)
        return project is not None and project.job.settings.unsafe_fixes

    def fix_all(self, document: Document) -> tuple[list[Change], list[str]]:
        """What `--fix` would make of this one file, and what went wrong."""
        project = self._project_of.get(document.path)
        if project is None:
            return [], []
        fixer = Fixer(lambda: project.check([document.path]), project.store, unsafe=project.job.settings.unsafe_fixes)
        try:
            fixed = fixer.run()
        finally:
            self._show_documents(project)
        return fixed.changes, fixed.after.errors

    def _show_documents(self, project: _Project) -> None:
        project.store.override_only([document.file for document in self._documents])

    def _plan(self, folders: Sequence[str]) -> dict[str, Job]:
        """Each project is planned by itself, so that a mistake in its settings costs only its own findings."""
        resolver = _EditorResolver(folders)
        groups: dict[str, list[Document]] = {}
        for document in self._documents:
            root = document.saved_path and resolver.project_root(os.path.dirname(document.path))
            groups.setdefault(root or document.path, []).append(document)
        jobs: dict[str, Job] = {}
        for name, members in groups.items():
            paths = sorted({document.path for document in members})
            try:
                if members[0].saved_path:
                    jobs.update((name, job) for job in make_plan(paths, resolver, unsaved=paths).jobs)
                else:
                    home = folders[0] if folders else os.path.dirname(name)
                    jobs[name] = Job(home, resolver.settings(home), paths, paths, lone=True)
            except UserError as error:
                self.complaints.append(str(error))
        return jobs
