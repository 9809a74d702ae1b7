"""Walks the files that matter to a set of targets, and asks the rules what they make of the records."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from torchlint.findings import Finding, Site
from torchlint.flow.entry import walk_file
from torchlint.flow.record import Run
from torchlint.program.project import Project
from torchlint.rule import Rule


@dataclass
class Outcome:
    findings: list[tuple[Rule, Finding]] = field(default_factory=list)
    crashes: list[tuple[str, Exception]] = field(default_factory=list)


class Analysis:
    """Each file is walked by itself, from a fresh state, so its record is the same whatever else is checked."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._runs: dict[str, Run] = {}
        self._through: dict[str, list[Run]] = {}
        self._crashes: dict[str, Exception] = {}

    def check(
        self, targets: Collection[str], rules: Sequence[Rule], progress: Callable[[int, int], None] | None = None
    ) -> Outcome:
        wanted = frozenset(targets)
        entries = sorted(self.project.importers_of_any(wanted))
        self.project.sources.preload(entries)
        found: dict[tuple[str, Site], tuple[Rule, Finding]] = {}
        for done, entry in enumerate(entries, 1):
            run = self.run(entry)
            for rule in rules if not wanted.isdisjoint(run.files) else ():
                try:
                    for finding in rule.check(run):
                        path = finding.site.path
                        if path in wanted and (path == entry or entry in self.project.importers(path)):
                            found.setdefault((rule.code, finding.site), (rule, finding))
                except Exception as error:
                    self._crashes.setdefault(entry, error)
            if progress:
                progress(done, len(entries))
        return Outcome(list(found.values()), list(self._crashes.items()))

    def run(self, path: str) -> Run:
        if path not in self._runs:
            try:
                self._runs[path] = walk_file(path, self)
            except Exception as error:
                self._crashes[path] = error
                self._runs[path] = Run(path, self)
        return self._runs[path]

    def through(self, path: str) -> list[Run]:
        if path not in self._through:
            entries = sorted(self.project.importers(path))
            self.project.sources.preload(entries)
            self._through[path] = [run for run in map(self.run, entries) if path in run.files]
        return self._through[path]
