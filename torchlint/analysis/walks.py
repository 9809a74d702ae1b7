"""The runs of a project's files, each walked when it is first needed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from typing import NamedTuple

from msgspec import Struct, msgpack

from torchlint.flow.entry import walk_file
from torchlint.flow.record import Run
from torchlint.knowledge.ecosystem import SIGN_OF_PYTORCH
from torchlint.launch.groups import Group
from torchlint.launch.index import Launches
from torchlint.program.project import Project
from torchlint.program.questions import EFFECTS, FILE, NAME, SCRIPTS, Question
from torchlint.source.paths import is_shell

_SEPARATOR = "/"  # which no file has in its name
_LOADERS, _REACHED, _UNREACHED = "loaders", "reached", "unreached"
CLAIMS = frozenset({_LOADERS, _REACHED, _UNREACHED})
"""The kinds of question about all runs together. Each carries its answer, and `Walks.holds` checks it."""
FAILED: Question = ("failed",)
"""Whoever looks at a run whose walk has failed relies on this."""


class Summary(Struct, gc=False):
    """What other files' checks need to know of a run. Unlike the run, it can be stored."""

    files: Sequence[str]
    """Those that it loads and reads."""
    called: bytes
    """For each of them, the starts of the functions there that it calls. Packed, as most checks never ask."""
    passed: Sequence[str]
    """Those that it loads only for the effects of importing them."""
    kinds: str
    """Those of its events, joined."""
    names: str
    """Those that it looked for among the project's modules, joined: they matter only once files come or go."""
    asked: Collection[Question]
    """What else it rests on."""

    def loads_any(self, paths: Set[str]) -> bool:
        return not (paths.isdisjoint(self.files) and paths.isdisjoint(self.passed))


class NeedsOtherRuns(BaseException):
    """Raised under `Walks.apart`. It is no failure, so a rule's `except Exception` must not catch it."""


class _Walk(NamedTuple):
    run: Run
    asked: set[Question]


class Walks:
    """Each file is walked by itself, from a fresh state, so its record is the same whatever else is checked.

    The record holds until something changes that the walk asked the project.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self.launches = Launches(project)
        self.summaries: dict[str, Summary] = {}
        self.crashes: dict[tuple[str, Group], Exception] = {}
        self._walks: dict[tuple[str, Group], _Walk] = {}
        self._holders: Counter[str] = Counter()
        """For each file, how many of the runs at hand refer to its lowered form."""
        self._is_apart = False
        self._calls: defaultdict[str, dict[str, Sequence[int]]] = defaultdict(dict)
        self._unindexed: list[str] = []
        self._loaders: dict[str, list[str]] = {}
        self._reached: dict[tuple[str, int], bool] = {}
        self._knows_all = False

    def run(self, path: str, group: Group = ()) -> Run:
        if (path, group) not in self._walks:
            self._walk(path, group)
        run, asked = self._walks[path, group]
        self.project.rely_on(asked)
        return run

    def asked_by(self, path: str) -> Set[Question]:
        """What a run that is at hand rests on."""
        return self._walks[path, ()].asked

    def launched(self, path: str) -> list[Run]:
        self.project.rely_on([SCRIPTS])
        return [self.run(path, group) for group in self.groups(path)]

    def groups(self, path: str) -> list[Group]:
        return [] if is_shell(path) else self.launches.groups(path)

    def through(self, path: str, having: type | None = None) -> list[Run]:
        kind = having.__name__ if having else ""
        loaders = self._loaders_with(path, kind)
        self.project.rely_on([(_LOADERS, path, kind, *loaders)])
        return [self.run(loader) for loader in loaders]

    def _loaders_with(self, path: str, kind: str) -> list[str]:
        return [x for x in self.loaders(path) if not kind or kind in self.summaries[x].kinds.split(_SEPARATOR)]

    def is_reached(self, path: str, start: int) -> bool:
        if (path, start) not in self._reached:
            loaders = self.loaders(path)
            calls = self._calls_into(path)
            self._reached[path, start] = any(start in calls[loader] for loader in loaders)
        is_reached = self._reached[path, start]
        self.project.rely_on([(_REACHED if is_reached else _UNREACHED, path, str(start))])
        return is_reached

    def holds(self, claim: Question) -> bool:
        kind, path, *answer = claim
        if kind == _LOADERS:
            return self._loaders_with(path, answer[0]) == answer[1:]
        return self.is_reached(path, int(answer[0])) == (kind == _REACHED)

    def loaders(self, path: str) -> list[str]:
        """The files whose runs load this one."""
        if self._is_apart:
            raise NeedsOtherRuns
        if path not in self._loaders:
            with self.project.watching():
                if not self._has_all_summaries():
                    self.summarise(self.worth_walking(self.project.importers(path)))
                loaders = self.worth_walking(self._calls_into(path).keys())
                self._loaders[path] = [loader for loader in loaders if self.project.may_import(loader, path)]
        return self._loaders[path]

    @contextmanager
    def apart(self) -> Iterator[None]:
        """Refuse the questions that take the runs of all importers to answer."""
        self._is_apart = True
        try:
            yield
        finally:
            self._is_apart = False

    def release(self, path: str) -> None:
        """Free a run and the modules that only it uses. Its summary stays, and it is walked again if need be."""
        if (path, ()) in self._walks and (path, ()) not in self.crashes:
            files = self._discard((path, ())).files
            self.project.release(file for file in files if not self._holders[file])

    def worth_walking(self, paths: Set[str]) -> list[str]:
        """A file cannot be at fault if neither it nor anything that it imports has to do with PyTorch."""
        return sorted(paths if self.project.is_lone else paths & self.project.reaching(SIGN_OF_PYTORCH))

    def summarise(self, paths: Iterable[str]) -> None:
        missing = [path for path in paths if path not in self.summaries]
        self.project.sources.preload(missing)
        for path in missing:
            self._walk(path, ())

    def adopt(self, summaries: Mapping[str, Summary]) -> None:
        self.summaries.update(summaries)
        self._unindexed += summaries

    def drop(self, outdated: Set[Question]) -> None:
        """Forget what rests on these questions."""
        if SCRIPTS in outdated:
            self.launches = Launches(self.project)
        edited, altered, moved = ({x[1] for x in outdated if x[0] == kind} for kind in (FILE, EFFECTS, NAME))
        for key, walk in list(self._walks.items()):
            has_shifted = not edited.isdisjoint(walk.run.files)  # its events have offsets, unlike its summary
            if has_shifted or not outdated.isdisjoint(walk.asked) or (key[1] and SCRIPTS in outdated):
                self._discard(key)
                self.crashes.pop(key, None)
            walk.run.forget_answers()
        self.summaries = {
            path: summary
            for path, summary in self.summaries.items()
            if edited.isdisjoint(summary.files)
            and altered.isdisjoint(summary.passed)
            and outdated.isdisjoint(summary.asked)
            and not (moved and moved.intersection(summary.names.split(_SEPARATOR)))
        }
        self._calls.clear()
        self._unindexed = list(self.summaries)
        self._loaders.clear()
        self._reached.clear()
        self._knows_all = False

    def _calls_into(self, path: str) -> Mapping[str, Sequence[int]]:
        """For each run that loads a file, the functions there that it calls."""
        while self._unindexed:
            summary = self.summaries[loader := self._unindexed.pop()]
            called = msgpack.decode(summary.called, type=list[tuple[int, ...]])
            for loaded, starts in zip(summary.files, called, strict=True):
                self._calls[loaded][loader] = starts
            for loaded in summary.passed:
                self._calls[loaded][loader] = ()
        return self._calls[path]

    def _discard(self, key: tuple[str, Group]) -> Run:
        run = self._walks.pop(key).run
        self._holders.subtract(run.files)
        run.forget_answers()  # some refer to the run, which would then wait for a full collection
        return run

    def _has_all_summaries(self) -> bool:
        if not self._knows_all and not self.project.is_lone:
            self._knows_all = self.summaries.keys() >= self.project.reaching(SIGN_OF_PYTORCH)
        return self._knows_all

    def _walk(self, path: str, group: Group) -> None:
        with self.project.watching() as asked:
            try:
                run = walk_file(path, self, group)
            except Exception as error:
                run, self.crashes[path, group] = Run(path, self, group), error
                asked.add(FAILED)
        asked.update((FILE, called) for called, _ in run.reached)
        self._walks[path, group] = _Walk(run, asked)
        self._holders.update(run.files)
        if not group:
            self.adopt({path: _summary(run, asked)})


def _summary(run: Run, asked: Set[Question]) -> Summary:
    called: dict[str, list[int]] = {loaded: [] for loaded in run.files if (FILE, loaded) in asked}
    for loaded, start in run.reached:
        called.setdefault(loaded, []).append(start)
    names = {question for question in asked if question[0] == NAME}
    others = asked - names - {(kind, loaded) for loaded in {*run.files, *called} for kind in (FILE, EFFECTS)}
    starts, passed = msgpack.encode([*called.values()]), [*run.files.difference(called)]
    kinds = _SEPARATOR.join(kind.__name__ for kind in run.kinds())
    return Summary([*called], starts, passed, kinds, _SEPARATOR.join(x[1] for x in names), [*others])
