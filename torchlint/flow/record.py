"""What walking one file recorded, and the way from there to the other files' records."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

from torchlint.findings import Site
from torchlint.flow.events import Event
from torchlint.program.project import Project
from torchlint.program.questions import Question
from torchlint.source.paths import is_shell
from torchlint.versions import Target

if TYPE_CHECKING:
    from torchlint.flow.machine import Machine
    from torchlint.launch.index import Launches
    from torchlint.launch.model import Launch

E = TypeVar("E", bound=Event)
T = TypeVar("T")


class Runs(Protocol):
    project: Project
    launches: Launches

    def run(self, path: str) -> Run:
        """A file's run without a launch."""

    def launched(self, path: str) -> list[Run]:
        """A file's runs as the project's scripts launch it."""

    def through(self, path: str, having: type | None = None) -> list[Run]:
        """Every run without a launch that loads this file. `having` spares the walks of those without such an event."""

    def is_reached(self, path: str, start: int) -> bool:
        """Whether any of those calls the function that starts there."""


class Run:
    """One file, walked as a script and then from each of its functions that this did not reach.

    With `launches`, it is walked only as a script, knowing what those have in common. A shell script's run is empty.
    """

    def __init__(self, path: str, others: Runs, launches: Sequence[Launch] = ()) -> None:
        self.path = path
        self.launches = launches
        self.is_shell = is_shell(path)
        self.others = others
        self.files: set[str] = set()
        self.reached: set[tuple[str, int]] = set()
        """The functions that were called, by file and start."""
        self.unresolved: dict[str, set[bool | None]] = defaultdict(set)
        """The names of calls that could not be followed, with the grad mode at each."""
        self.cut_short: set[Site] = set()
        """The calls that were not followed because a budget was spent."""
        self._events: dict[type, list[Event]] = defaultdict(list)
        self._is_muted = False
        self._derived: dict[object, tuple[object, set[Question]]] = {}

    @property
    def project(self) -> Project:
        return self.others.project

    @property
    def target(self) -> Target:
        return self.project.target

    def events(self, kind: type[E]) -> list[E]:
        """The events of a kind, in order. Check `stands` before reporting on one."""
        return self._events.get(kind, [])  # type: ignore[return-value]

    def kinds(self) -> list[type]:
        return [*self._events]

    def stands(self, event: Event) -> bool:
        """False for an event of a function walked with unknown arguments, if some run has its real callers."""
        root = event.root
        return root is None or not self.others.is_reached(root.site.path, root.site.start)

    def everywhere(self, event: E) -> list[tuple[Run, E]]:
        """The standing events of this kind at this place, each with its run."""
        runs = self.others.through(event.site.path, type(event))
        return self._at(event, [*runs, self] if self.launches else runs)

    def as_launched(self, event: E) -> list[tuple[Run, E]]:
        """Like `everywhere`, but a file that scripts launch counts only in the ways that they launch it."""
        runs = self.others.through(event.site.path)
        return self._at(event, [each for run in runs for each in self.others.launched(run.path) or [run]])

    def _at(self, event: E, runs: Sequence[Run]) -> list[tuple[Run, E]]:
        return [(run, x) for run in runs for x in run.events(type(event)) if x.site == event.site and run.stands(x)]

    def remember(self, derive: Callable[[Run], T]) -> T:
        """`derive(self)`, computed once."""
        if derive not in self._derived:
            with self.project.watching() as asked:
                self._derived[derive] = derive(self), asked
        answer, asked = self._derived[derive]
        self.project.rely_on(asked)
        return cast(T, answer)

    def forget_answers(self) -> None:
        """Drop what was worked out after the walk. It may rest on other runs, which have changed."""
        self._derived.clear()

    def add(self, event: Event) -> None:
        if not self._is_muted:
            self._events[type(event)].append(event)

    def note_unresolved(self, name: str, m: Machine) -> None:
        is_assumed = m.grad and m.root and not m.root.grad_is_known
        self.unresolved[name].add(None if is_assumed else m.grad)

    @contextmanager
    def muted(self) -> Iterator[None]:
        was_muted, self._is_muted = self._is_muted, True
        yield
        self._is_muted = was_muted
