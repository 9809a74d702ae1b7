"""The files of a project, and which of them may import or mention which."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from torchlint.program.bindings import Bindings, index_bindings
from torchlint.program.resolver import Resolver
from torchlint.program.sources import Sources

_IMPORT = re.compile(r"import\b[ \t]*(?:\((?:#.*\n|[^)#])*\)|(?:.*\\\n)*.*)")
_DYNAMIC_IMPORT = re.compile(r"import_(?:module|_)\(.*\n?.*")
_WORD = re.compile(r"\w+")


class Project:
    def __init__(
        self,
        root: str,
        files: Iterable[str],
        sources: Sources,
        *,
        lone: bool = False,
        declared: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        """`lone` is for a file outside any project: its imports are found by probing beside it.

        `declared` gives the traits of functions by dotted name, as the knowledge tables do.
        """
        self.declared = declared or {}
        self.root = root
        self.files = sorted(set(files))
        self.sources = sources
        self.resolver = Resolver(root, self.files, probes_disk=lone)
        self._importers: dict[str, frozenset[str]] = {}
        self._bindings: dict[str, Bindings] = {}
        self._mentions: dict[str, list[str]] = {}

    def text(self, path: str) -> str:
        return self.sources.text(path) or ""

    def bindings(self, path: str) -> Bindings:
        if path not in self._bindings:
            module = self.sources.module(path)
            self._bindings[path] = index_bindings(module.body) if module else {}
        return self._bindings[path]

    def importers(self, path: str) -> frozenset[str]:
        """The file and all that may import it, at any distance. Judged from the text, so nothing is parsed."""
        if path not in self._importers:
            self._importers[path] = frozenset(self.importers_of_any([path]))
        return self._importers[path]

    def importers_of_any(self, paths: Iterable[str]) -> set[str]:
        found = set(paths)
        pending = [] if found.issuperset(self.files) else list(found)
        while pending:
            fresh = self._direct_importers(pending.pop()) - found
            found |= fresh
            pending.extend(fresh)
        return found

    def mentioning(self, name: str) -> list[str]:
        """The files that use a name other than to define a function."""
        if name not in self._mentions:
            word = re.escape(name)
            use = re.compile(rf"{word}\b(?<!\w{word})(?<!def {word})")
            self._mentions[name] = [path for path in self.files if self._has_in_code(path, use)]
        return self._mentions[name]

    def _has_in_code(self, path: str, pattern: re.Pattern[str]) -> bool:
        matches = [match.start() for match in pattern.finditer(self.text(path))]
        module = self.sources.module(path) if matches else None
        if module is None:
            return False
        prose = [*module.comments, *module.multiline_strings]
        return any(not any(start <= offset < end for start, end in prose) for offset in matches)

    def _direct_importers(self, path: str) -> set[str]:
        folder, name = os.path.split(path)
        stem = os.path.splitext(name)[0]
        package = os.path.basename(folder)
        found = set(self._naming.get(f"{package}.*", ()))
        if stem != "__init__":
            return found.union(self._naming.get(stem, ()))
        inside = folder + os.sep
        return found.union(self._naming.get(package, ()), (x for x in self.files if x.startswith(inside)))

    @cached_property
    def _naming(self) -> dict[str, list[str]]:
        """For each word, the files that have it in an import. `word.*` stands for an import computed from it."""
        index = defaultdict(list)
        for path in self.files:
            text = self.text(path)
            words: set[str] = set()
            for match in _IMPORT.finditer(text):
                words.update(_WORD.findall(text, text.rfind("\n", 0, match.start()) + 1, match.end()))
            for call in _DYNAMIC_IMPORT.findall(text):
                words.update(form for word in _WORD.findall(call) for form in (word, f"{word}.*"))
            for word in words:
                index[word].append(path)
        return index
