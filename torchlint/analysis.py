"""Walks the files that matter to a set of targets, and asks the rules what they make of the records."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from torchlint.errors import describe
from torchlint.findings import Finding, Site
from torchlint.flow.entry import walk_file
from torchlint.flow.record import Run
from torchlint.knowledge.ecosystem import SIGN_OF_PYTORCH
from torchlint.program.project import Project, Question
from torchlint.rule import Rule


@dataclass
class Outcome:
    findings: list[tuple[Rule, Finding]] = field(default_factory=list)
    crashes: list[tuple[str, str]] = field(default_factory=list)


class _Walk(NamedTuple):
    run: Run
    asked: set[Question]
    crash: Exception | None


class Analysis:
    """Each file is walked by itself, from a fresh state, so its record is the same whatever else is checked.

    The record also holds until something changes that the walk asked the project. So it may be used again
    after edits, and walks only what they touch. A different set of files needs a new project.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self._walks: dict[str, _Walk] = {}
        self._through: dict[str, list[Run]] = {}

    def entries(self, targets: Collection[str]) -> list[str]:
        """The files whose runs can have findings in the targets."""
        self._drop_outdated()
        return self._worth_walking(self.project.importers_of_any(targets))

    def check(
        self,
        entries: Sequence[str],
        targets: Collection[str],
        rules: Sequence[Rule],
        progress: Callable[[int, int], None] | None = None,
    ) -> Outcome:
        """Where several entries have a finding at one place, the first one's stands."""
        wanted = frozenset(targets)
        found: dict[tuple[str, Site], tuple[Rule, Finding]] = {}
        crashes: dict[str, Exception] = {}
        for done, entry in enumerate(entries, 1):
            run = self.run(entry)
            for rule in rules if not wanted.isdisjoint(run.files) else ():
                try:
                    for finding in rule.check(run):
                        path = finding.site.path
                        if path in wanted and (path == entry or entry in self.project.importers(path)):
                            found.setdefault((rule.code, finding.site), (rule, finding))
                except Exception as error:
                    crashes.setdefault(entry, error)
            if progress:
                progress(done, len(entries))
        crashes.update((path, walk.crash) for path, walk in self._walks.items() if walk.crash)
        return Outcome(list(found.values()), [(path, describe(error)) for path, error in crashes.items()])

    def run(self, path: str) -> Run:
        if path not in self._walks:
            with self.project.watching() as asked:
                try:
                    self._walks[path] = _Walk(walk_file(path, self), asked, None)
                except Exception as error:
                    self._walks[path] = _Walk(Run(path, self), asked, error)
        return self._walks[path].run

    def through(self, path: str) -> list[Run]:
        if path not in self._through:
            entries = self._worth_walking(self.project.importers(path))
            self._through[path] = [run for run in map(self.run, entries) if path in run.files]
        return self._through[path]

    def _worth_walking(self, paths: Set[str]) -> list[str]:
        """A file cannot be at fault if neither it nor anything that it imports has to do with PyTorch."""
        entries = sorted(paths if self.project.is_lone else paths & self.project.reaching(SIGN_OF_PYTORCH))
        self.project.sources.preload(entries)
        return entries

    def _drop_outdated(self) -> None:
        if outdated := self.project.refresh():
            self._walks = {path: walk for path, walk in self._walks.items() if outdated.isdisjoint(walk.asked)}
            self._through.clear()
            for walk in self._walks.values():
                walk.run.forget_answers()
