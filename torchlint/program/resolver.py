"""Finds the file that an import means, the way research code is really run."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from functools import cached_property
from typing import NamedTuple


class Location(NamedTuple):
    file: str | None
    """None for a folder without `__init__.py`."""
    folder: str | None
    """None for a plain module."""


class Resolver:
    def __init__(self, root: str, files: Sequence[str], note: Callable[[str], None], *, probes_disk: bool) -> None:
        """`note` hears of each name that an answer rests on."""
        self._note = note
        self._root = root
        self._files = frozenset(files)
        self._probes_disk = probes_disk
        self._located: dict[str, Location | None] = {}
        self._bases: dict[tuple[object, ...], list[tuple[str, Location]]] = {}

    def locate(self, folder: str, name: str) -> Location | None:
        """The module or package of that name in a folder."""
        self._note(name)
        base = f"{folder}{os.sep}{name}"
        if base not in self._located:
            package = self.package(base)
            is_module = not package.file and self._is_file(f"{base}.py")
            is_folder = os.path.isdir(base) if self._probes_disk else base in self._folders
            self._located[base] = Location(f"{base}.py", None) if is_module else package if is_folder else None
        return self._located[base]

    def package(self, folder: str) -> Location:
        init = f"{folder}{os.sep}__init__.py"
        return Location(init if self._is_file(init) else None, folder)

    def find_bases(
        self, parts: Sequence[str], members: Sequence[str], importer: str, search_path: Sequence[str], is_library: bool
    ) -> list[tuple[str, Location]]:
        """The folders that an absolute import may start from, likeliest first, each with the module that it finds.

        `members` are the names taken from the module. `is_library` says that an installed package is known to have
        this name: a file that merely shares it then counts only where Python would really find it first.
        """
        self._note(parts[0])
        if parts[0] in sys.builtin_module_names or not (self._probes_disk or parts[0] in self._folders_with):
            return []
        for name in (*parts, *members):
            self._note(name)
        key = (*parts, is_library, *members, importer, *search_path)
        if key not in self._bases:
            self._bases[key] = list(self._find_bases(parts, members, importer, search_path, is_library))
        return self._bases[key]

    def _find_bases(
        self, parts: Sequence[str], members: Sequence[str], importer: str, search_path: Sequence[str], is_library: bool
    ) -> Iterator[tuple[str, Location]]:
        is_contested = is_library or parts[0] in sys.stdlib_module_names
        searched = [folder for folder in search_path if not (is_contested and self.is_package(folder))]
        for folder in (*searched, *self._surroundings(importer, is_contested)):
            if location := self._provided(folder, parts, members, importer):
                yield folder, location
        if is_contested:
            return
        # Failing that, it is on a path that we cannot see. The nearest one counts, unless there is a tie.
        for holders in self._holders(parts[0]):
            found = [(x, location) for x in holders if (location := self._provided(x, parts, members, importer))]
            closeness = [len(os.path.commonpath([folder, importer])) for folder, _ in found]
            if found and closeness.count(max(closeness)) == 1:
                yield found[closeness.index(max(closeness))]

    def is_package(self, folder: str) -> bool:
        return self.package(folder).file is not None

    def names_changed_since(self, files: Set[str]) -> set[str] | None:
        """The names that meant something else among those files. None if that may be any name."""
        moved, folders = files ^ self._files, _folders_of(files)
        lasting = folders & self._folders
        if any(name == "__init__.py" and folder in lasting for folder, name in map(os.path.split, moved)):
            return None
        return {os.path.basename(path).removesuffix(".py") for path in (*moved, *folders ^ self._folders)}

    def _surroundings(self, importer: str, skip_packages: bool) -> Iterator[str]:
        folder = os.path.dirname(importer)
        packages = []
        while len(folder) > len(self._root):
            if self.is_package(folder):
                packages.append(folder)
            else:
                yield folder
            folder = os.path.dirname(folder)
        yield self._root
        yield os.path.join(self._root, "src")
        if self.is_package(self._root):
            yield os.path.dirname(self._root)
        if not skip_packages:
            yield from packages

    def _provided(self, folder: str, parts: Sequence[str], members: Sequence[str], importer: str) -> Location | None:
        location: Location | None = Location(None, folder)
        for part in parts:
            location = self.locate(location.folder, part) if location and location.folder else None
        if location is None or (location == (importer, None) and len(parts) == 1):
            return None
        if location.file or location.folder is None:
            return location
        return location if any(self.locate(location.folder, member) for member in members) else None

    @cached_property
    def _folders(self) -> set[str]:
        return _folders_of(self._files)

    @cached_property
    def _folders_with(self) -> dict[str, set[str]]:
        """For each importable name, the folders that hold it."""
        found = defaultdict(set)
        for path in (*self._files, *self._folders):
            folder, _, name = path.removesuffix(".py").rpartition(os.sep)
            found[name].add(folder)
        return dict(found)

    def _holders(self, name: str) -> tuple[list[str], list[str]]:
        """The project's folders that hold a name: those that are no packages, and those that are."""
        folders = sorted(folder for folder in self._folders_with.get(name, ()) if folder.startswith(self._root))
        return [x for x in folders if not self.is_package(x)], [x for x in folders if self.is_package(x)]

    def _is_file(self, path: str) -> bool:
        return path in self._files or (self._probes_disk and os.path.isfile(path))


def _folders_of(files: Set[str]) -> set[str]:
    folders: set[str] = set()
    for path in {path.rpartition(os.sep)[0] for path in files}:
        while path not in folders:
            folders.add(path)
            path = os.path.dirname(path)
    return folders
