"""The files of a project, which of them may import or mention which, and who has relied on that."""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager

from torchlint.findings import Site
from torchlint.program.bindings import Bindings, index_bindings
from torchlint.program.effects import Effects, effects_of
from torchlint.program.import_index import ImportIndex
from torchlint.program.questions import (
    CODE_SEARCH,
    EFFECTS,
    FILE,
    IMPORTS,
    LISTING,
    NAME,
    SCRIPTS,
    TEXT_SEARCH,
    Answers,
    Question,
)
from torchlint.program.resolver import Resolver
from torchlint.program.sources import Sources, WatchedSources
from torchlint.source.paths import is_shell
from torchlint.versions import Target

# Typing a function's name asks about each of its prefixes.
MOST_IDLE_SEARCHES = 200
_NOBODY: set[str] = set()


class Project:
    def __init__(
        self,
        root: str,
        files: Iterable[str],
        sources: Sources,
        *,
        lone: bool = False,
        declared: Mapping[str, Collection[str]] | None = None,
        target: Target | None = None,
    ) -> None:
        """`lone` is for a file outside any project: its imports are found by probing beside it.

        `declared` gives the traits of functions by dotted name, as the knowledge tables do.
        """
        self.declared = declared or {}
        self.target = target or Target()
        self.root = root
        self.is_lone = lone
        listed = sorted(set(files))
        self.files = [path for path in listed if not is_shell(path)]
        self.scripts = [path for path in listed if is_shell(path)]
        """The shell and Slurm scripts, which are not among `files`."""
        self._listed = frozenset(listed)
        self._by_name: dict[str, list[str]] = {}
        self.sources = WatchedSources(sources)
        self.resolver = Resolver(root, self.files, lambda name: self.sources.asked.add((NAME, name)), probes_disk=lone)
        self._index = ImportIndex(self.files)
        self._importers: dict[str, frozenset[str]] = {}
        self._bindings: dict[str, Bindings] = {}
        self._effects: dict[str, Effects | None] = {}
        self._effect_digests: dict[str, bytes] = {}
        self._searches: dict[Question, set[str]] = {}
        self._searches_kept = 0
        self._reaching: dict[Question, set[str]] = {}
        self._outdated: set[Question] = set()

    @contextmanager
    def watching(self) -> Iterator[set[Question]]:
        """Collect what is asked meanwhile."""
        outer, self.sources.asked = self.sources.asked, set()
        try:
            yield self.sources.asked
        finally:
            self.sources.asked = outer

    def rely_on(self, questions: Iterable[Question]) -> None:
        """For an answer that was worked out earlier, from these."""
        self.sources.asked.update(questions)

    def refresh(self) -> set[Question]:
        """Catch up with changes to the files, and give the questions whose answers may now differ."""
        outdated, self._outdated = self._outdated, set()
        edited = self.sources.take_edited() | {question[1] for question in outdated if question[0] == FILE}
        self.sources.preload(sorted(edited & self._effect_digests.keys()))
        for path in edited:
            outdated.add((FILE, path))
            self._bindings.pop(path, None)
            self._effects.pop(path, None)
            digest = self._effect_digests.pop(path, None)
            if not (digest and (effects := self.effects(path)) and effects.digest == digest):
                outdated.add((EFFECTS, path))
            is_program = path in self._listed and not is_shell(path)
            if self.scripts and not is_program:  # a script may read any file
                outdated.add(SCRIPTS)
            if is_program and self._index.digests and self._index.put(path, self.text(path)):
                outdated.add(IMPORTS)
                self._importers.clear()
                self._reaching.clear()
            for search, holders in self._searches.items():
                if (is_program and self._has_match(path, search)) != (path in holders):
                    holders ^= {path}
                    outdated.add(search)
                    self._reaching.pop(search, None)
        self.sources.asked.clear()
        return outdated

    def catch_up_from(self, listed: Set[str]) -> bool:
        """Prepare for answers from when the project had these files. False if none of those can be trusted."""
        names = self.resolver.names_changed_since({path for path in listed if not is_shell(path)})
        if names is None:
            return False
        self._outdated = {LISTING, IMPORTS, *((NAME, x) for x in names), *((FILE, x) for x in listed ^ self._listed)}
        if self.scripts:
            self._outdated.add(SCRIPTS)
        return True

    def keep_searches(self, wanted: Iterable[Collection[Question]]) -> None:
        """Stop keeping the others up to date."""
        if len(self._searches) > self._searches_kept + MOST_IDLE_SEARCHES:
            kept = set(self._reaching).union(*wanted)
            self._searches = {search: holders for search, holders in self._searches.items() if search in kept}
            self._searches_kept = len(self._searches)

    def release(self, paths: Iterable[str]) -> None:
        """Free these files' lowered forms, which nothing may refer to any more."""
        for path in paths:
            self._bindings.pop(path, None)
            self._effects.pop(path, None)
            self.sources.release(path)

    def answers(self) -> Answers:
        return Answers(self._index.digests, self._index.importers, self._searches, self._effect_digests)

    def adopt(self, answers: Answers) -> None:
        if answers.import_digests and LISTING not in self._outdated:
            self._index.digests, self._index.importers = answers.import_digests, answers.importers
        self._searches.update(answers.searches)
        self._searches_kept = len(self._searches)
        self._effect_digests.update(answers.effect_digests)

    def text(self, path: str) -> str:
        return self.sources.text(path) or ""

    def has(self, path: str) -> bool:
        return path in self._listed or (self.is_lone and os.path.isfile(path))

    def beside(self, path: str) -> set[str]:
        """The files in the same folder."""
        self.sources.asked.add(LISTING)
        return {other for other in self.files if os.path.dirname(other) == os.path.dirname(path)}

    def named(self, name: str) -> list[str]:
        """The files of this name, in any folder."""
        for path in () if self._by_name else self.files:
            self._by_name.setdefault(os.path.basename(path), []).append(path)
        return self._by_name.get(name, [])

    def with_match(self, literal: str, pattern: str, also: Collection[str] = ()) -> list[Site]:
        """Where a pattern that holds `literal` matches in code. `also` names files that a lone project has loaded."""
        holders = {*self._search((CODE_SEARCH, pattern, literal)), *(also if self.is_lone else ())}
        return [site for path in sorted(holders) for site in self._in_code(path, pattern)]

    def bindings(self, path: str) -> Bindings:
        module = self.sources.module(path)
        if path not in self._bindings:
            self._bindings[path] = index_bindings(module.body) if module else {}
        return self._bindings[path]

    def effects(self, path: str) -> Effects | None:
        """None if the file does not parse. Whoever keeps a place in the statements must rely on the file as well."""
        self.sources.asked.add((EFFECTS, path))
        if path not in self._effects:
            with self.watching():
                module = self.sources.module(path)
                self._effects[path] = effects = effects_of(module, self.text(path)) if module else None
            if effects:
                self._effect_digests[path] = effects.digest
        return self._effects[path]

    def importers(self, path: str) -> frozenset[str]:
        """The file and all that may import it, at any distance. Judged from the text, so nothing is parsed."""
        self.sources.asked.add(IMPORTS)
        if path not in self._importers:
            self._importers[path] = frozenset(self.importers_of_any([path]))
        return self._importers[path]

    def importers_of_any(self, paths: Iterable[str]) -> set[str]:
        self.sources.asked.add(IMPORTS)
        found = set(paths)
        if self.is_lone or found.issuperset(self.files):
            return found.union(self.files)
        direct, pending = self._direct_importers(), list(found)
        while pending:
            if fresh := direct.get(pending.pop(), _NOBODY) - found:
                found |= fresh
                pending.extend(fresh)
        return found

    def may_import(self, importer: str, path: str) -> bool:
        """Whether it is among the `importers`."""
        if importer == path:
            return True
        self.sources.asked.add(IMPORTS)
        return importer in self._direct_importers().get(path, _NOBODY) or importer in self.importers(path)

    def matching(self, pattern: re.Pattern[str], literal: str = "") -> set[str]:
        """The files that have a match in their text. Every match holds `literal`."""
        return self._search((TEXT_SEARCH, pattern.pattern, literal))

    def reaching(self, pattern: re.Pattern[str]) -> set[str]:
        """The files that have a match in their text, or may import one that has."""
        search = (TEXT_SEARCH, pattern.pattern, "")
        self.rely_on((search, IMPORTS))
        if search not in self._reaching:
            self._reaching[search] = self.importers_of_any(self._search(search))
        return self._reaching[search]

    def mentioning(self, name: str) -> list[str]:
        """The files that use a name other than to define a function."""
        word = re.escape(name)
        return sorted(self._search((CODE_SEARCH, rf"{word}\b(?<!\w{word})(?<!def {word})", name)))

    def _search(self, search: Question) -> set[str]:
        self.sources.asked.add(search)
        if search not in self._searches:
            with self.watching():  # the asker relies on the answer, not on each file
                self._searches[search] = {path for path in self.files if self._has_match(path, search)}
        return self._searches[search]

    def _has_match(self, path: str, search: Question) -> bool:
        kind, pattern, literal = search
        text = self.text(path)
        return literal in text and bool(
            any(self._in_code(path, pattern)) if kind == CODE_SEARCH else re.search(pattern, text)
        )

    def _in_code(self, path: str, pattern: str) -> Iterator[Site]:
        matches = [Site(path, *match.span()) for match in re.finditer(pattern, self.text(path))]
        module = self.sources.module(path) if matches else None
        if module:
            prose = (module.comments, module.multiline_strings)
            yield from (site for site in matches if not any(_covers(spans, site.start) for spans in prose))

    def _direct_importers(self) -> dict[str, set[str]]:
        if not self._index.digests:
            with self.watching():
                for path in self.files:
                    self._index.put(path, self.text(path))
        return self._index.importers


def _covers(spans: Sequence[tuple[int, int]], offset: int) -> bool:
    """The spans are in order."""
    following = bisect_left(spans, (offset + 1, 0))
    return following > 0 and offset < spans[following - 1][1]
