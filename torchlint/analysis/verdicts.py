"""What the rules make of each entry's runs. It is worked out again only when something that it rests on changes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from msgspec import Struct

from torchlint.analysis.walks import CLAIMS, FAILED, NeedsOtherRuns, Summary, Walks
from torchlint.errors import describe
from torchlint.findings import Finding, Site, sites_of
from torchlint.flow.record import Run
from torchlint.launch.groups import Group
from torchlint.program.project import Project
from torchlint.program.questions import FILE, SCRIPTS, Answers, Question
from torchlint.rule import Rule
from torchlint.source.paths import is_shell

# By all workers together. Runs take most of the memory, but rules may ask for those of a small project again.
RECENT_RUNS_KEPT = 60

_Found = dict[tuple[str, Site], Finding]


class Verdict(Struct, gc=False):
    findings: Sequence[tuple[str, Finding]]
    """In any file, each with its rule's code."""
    asked: Collection[Question]
    """What it rests on besides the entry's summary."""
    claims: Collection[Question]


class Knowledge(NamedTuple):
    """What an analysis has worked out, for another analysis of the same files, rules and settings."""

    answers: Answers
    summaries: dict[str, Summary]
    verdicts: dict[str, Verdict]


class Outcome(Struct):
    findings: list[tuple[Rule, Finding]] = []
    crashes: list[tuple[str, str]] = []


class Analysis:
    """It may be used again after edits, and redoes only what they touch. A different set of files needs a new one."""

    def __init__(self, project: Project, rules: Sequence[Rule]) -> None:
        self.project = project
        self.rules = rules
        self.walks = Walks(project)
        self.has_learnt = False
        self._verdicts: dict[str, Verdict] = {}
        self._crashes: dict[str, Exception] = {}
        self._recent: deque[str] = deque()

    def entries(self, targets: Set[str]) -> list[str]:
        """The files whose runs can have findings in the targets."""
        self._recent.clear()
        if outdated := self.project.refresh():
            self.walks.drop(outdated)
            self._verdicts = {
                entry: verdict
                for entry, verdict in self._verdicts.items()
                if entry in self.walks.summaries and outdated.isdisjoint(verdict.asked)
            }
            records: list[Summary | Verdict] = [*self.walks.summaries.values(), *self._verdicts.values()]
            self.project.keep_searches(record.asked for record in records)
            self.has_learnt = True
        scripts = [path for path in targets if is_shell(path)]
        programs = self.walks.worth_walking(self.project.importers_of_any({*targets} - {*scripts}))
        return programs + self.walks.launches.through(scripts) if scripts else programs

    def unsettled(self, entries: Iterable[str], targets: Set[str]) -> list[str]:
        """The entries that `check` will have to walk, for all that is known without walking any."""
        summaries = self.walks.summaries
        return [
            entry
            for entry in entries
            if entry not in self._verdicts and (entry not in summaries or self._concerns(entry, targets))
        ]

    def check(
        self, entries: Sequence[str], targets: Set[str], progress: Callable[[int, int], None] | None = None
    ) -> Outcome:
        self._crashes.clear()
        unsettled = self.unsettled(entries, targets)
        self.project.sources.preload(unsettled)
        for done, _ in enumerate(self.walk(unsettled, targets), 1):
            if progress:
                progress(done, len(unsettled))
        found: list[tuple[str, Finding]] = []
        for entry in entries:
            if self._concerns(entry, targets):
                self.settle(entry, targets)
                found += [pair for pair in self._verdicts[entry].findings if pair[1].site.path in targets]
        for entry in self._crashes:
            del self._verdicts[entry]
        crashes = self._crashes | {path: error for (path, _), error in self.walks.crashes.items()}
        by_code = {rule.code: rule for rule in self.rules}
        findings = [(by_code[code], finding) for code, finding in _merged(found)]
        return Outcome(findings, [(path, describe(error)) for path, error in crashes.items()])

    def walk(self, entries: Iterable[str], targets: Set[str], workers: int = 1) -> Iterator[str]:
        """Yield each once it is walked. Older runs are judged and freed meanwhile, unless that needs other runs."""
        for entry in entries:
            self.walks.run(entry)
            self.has_learnt = True
            self._recent.append(entry)
            if len(self._recent) > RECENT_RUNS_KEPT // workers:
                oldest = self._recent.popleft()
                with suppress(NeedsOtherRuns), self.walks.apart():
                    self.settle(oldest, targets)
                    self.walks.release(oldest)
            yield entry

    def settle(self, entry: str, targets: Set[str]) -> None:
        """Bring a walked entry's verdict up to date, if it can have findings in the targets."""
        verdict = self._verdicts.get(entry)
        if self._concerns(entry, targets) and not (verdict and all(map(self.walks.holds, verdict.claims))):
            with self.project.watching() as asked:
                findings = [(code, finding) for (code, _), finding in self._judge(entry).items()]
            asked.update((FILE, site.path) for _, finding in findings for site in sites_of(finding))
            claims = {question for question in asked if question[0] in CLAIMS}
            self._verdicts[entry] = Verdict(findings, [*asked - claims - self.walks.asked_by(entry)], [*claims])
            self.has_learnt = True

    def knowledge(self, entries: Iterable[str] | None = None) -> Knowledge:
        """What rests on a failed rule or walk is not passed on: whoever comes next must see that for themselves."""
        failed = {*self._crashes, *(path for path, _ in self.walks.crashes)}
        known = self.walks.summaries
        summaries = {entry: known[entry] for entry in (known if entries is None else entries) if entry not in failed}
        verdicts = {
            x: self._verdicts[x] for x in summaries if x in self._verdicts and FAILED not in self._verdicts[x].asked
        }
        return Knowledge(self.project.answers(), summaries, verdicts)

    def adopt(self, knowledge: Knowledge) -> None:
        self.project.adopt(knowledge.answers)
        self.walks.adopt(knowledge.summaries)
        self._verdicts.update(knowledge.verdicts)

    def _concerns(self, entry: str, targets: Set[str]) -> bool:
        return is_shell(entry) or self.walks.summaries[entry].loads_any(targets)

    def _judge(self, entry: str) -> _Found:
        self.project.rely_on([SCRIPTS])
        own = self._ask(self.walks.run(entry))
        cited: _Found = {}
        for group in self.walks.groups(entry):
            if not all(launch.tells_nothing for launch in group):
                for key, finding in self._ask(self.walks.run(entry, group)).items():
                    cited.setdefault(key, _citing(group, finding, own.get(key)))
        return own | cited

    def _ask(self, run: Run) -> _Found:
        found: _Found = {}
        for rule in self.rules:
            try:
                for finding in rule.check(run):
                    if self._may_report(run, finding.site.path):
                        found.setdefault((rule.code, finding.site), finding)
            except Exception as error:
                self._crashes.setdefault(run.path, error)
        return found

    def _may_report(self, run: Run, path: str) -> bool:
        """Whether the run would be among the entries if the file were checked alone."""
        if run.is_shell or is_shell(path):
            return run.is_shell and is_shell(path) and run.path in self.walks.launches.through([path])
        return self.project.may_import(run.path, path)


def _merged(findings: Iterable[tuple[str, Finding]]) -> list[tuple[str, Finding]]:
    """The first finding of a rule at each place, unless another finding in its file explains it."""
    first: _Found = {}
    for code, finding in findings:
        first.setdefault((code, finding.site), finding)
    explained: dict[tuple[str, str], list[Site]] = {}
    for finding in first.values():
        for code, span in finding.explains:
            if span.path == finding.site.path:
                explained.setdefault((code, span.path), []).append(span)
    return [
        (code, finding)
        for (code, site), finding in first.items()
        if not any(span.start <= site.start and site.end <= span.end for span in explained.get((code, site.path), ()))
    ]


def _citing(group: Group, launched: Finding, plain: Finding | None) -> Finding:
    """A launched run's finding with its launch. `plain` is the same finding in the run without a launch."""
    finding = plain or launched
    fix = finding.fix
    if fix and not plain:
        fix = replace(fix, risk=fix.risk or "it is checked only for the arguments of the launch")
    others = len({launch.site for launch in group}) - 1
    note = group[0].site.note(f"the program is launched here{f', and in {others} more like it' if others else ''}")
    return replace(finding, related=[*finding.related, note], fix=fix)
