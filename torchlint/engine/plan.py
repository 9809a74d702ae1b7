"""From the paths that were named to the projects that must be analysed."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache

from msgspec import Struct

from torchlint.errors import did_you_mean
from torchlint.settings.resolve import Resolver, Settings
from torchlint.source.discovery import SKIPPED_FOLDERS, Listing, list_files
from torchlint.source.paths import ancestors, is_inside, is_repository, shown

CACHE_FOLDER = ".torchlint_cache"


class Job(Struct, frozen=True):
    """One project, and the files of it to report on."""

    root: str
    settings: Settings
    targets: list[str]
    files: list[str]
    """All of the project, targets included."""
    lone: bool = False

    @property
    def top(self) -> str:
        """The folder that paths start from, where they must be the same in every checkout."""
        here = os.getcwd()
        otherwise = here if self.lone and is_inside(self.root, here) else self.root
        return next(filter(is_repository, ancestors(self.root)), otherwise)

    @property
    def cache_folder(self) -> str | None:
        # A lone file may lie anywhere, and leaves nothing beside it.
        return self.settings.cache_dir or (None if self.lone else os.path.join(self.root, CACHE_FOLDER))


class Plan(Struct):
    jobs: list[Job] = []
    errors: list[str] = []


def make_plan(
    paths: Iterable[str],
    resolver: Resolver,
    *,
    unsaved: Collection[str] = (),
    listed: Mapping[str, Listing] | None = None,
) -> Plan:
    """Paths are absolute. Those in `unsaved` need not exist on disk. `listed` has folders that were just listed."""
    return _Planner(resolver, listed or {}).plan(list(dict.fromkeys(paths)), unsaved)


class _Planner:
    def __init__(self, resolver: Resolver, listed: Mapping[str, Listing]) -> None:
        self._listed = listed
        self._settings = cache(resolver.settings)
        self._project_root = cache(resolver.project_root)
        self._listing = cache(self._list)
        self._is_excluded = cache(self._is_excluded_below)

    def plan(self, paths: list[str], unsaved: Collection[str]) -> Plan:
        plan = Plan()
        folders, targets = [], []
        for path in paths:
            if path not in unsaved and not os.path.exists(path):
                plan.errors.append(_missing(path))
            elif self._is_forced_out(path):
                continue
            elif os.path.isdir(path):
                folders.append(path)
                listing = self._listing(path)
                targets += [file for file in listing.files if not self._is_excluded(file, path)]
                plan.errors += [
                    f"cannot read {shown(folder)}: {reason}"
                    for folder, reason in listing.unreadable
                    if not self._is_excluded(folder, path)
                ]
            elif path in unsaved or not self._is_foreign(path):
                targets.append(path)

        folders.sort(key=len)
        by_root: dict[str, list[str]] = {}
        for target in _without_aliases(targets):
            folder = os.path.dirname(target)
            root = self._project_root(folder) or next((named for named in folders if is_inside(target, named)), None)
            if root:
                by_root.setdefault(root, []).append(target)
            else:
                plan.jobs.append(Job(folder, self._settings(folder), [target], [target], lone=True))
        for root, members in by_root.items():
            plan.jobs.append(Job(root, self._settings(root), members, sorted({*self._listing(root).files, *members})))
        return plan

    def _list(self, folder: str) -> Listing:
        respect_gitignore = self._settings(folder).respect_gitignore
        if respect_gitignore and folder in self._listed:
            return self._listed[folder]
        return list_files(folder, respect_gitignore=respect_gitignore)

    def _is_excluded_below(self, path: str, top: str) -> bool:
        """Whether a walk down from `top` would stop before it reaches `path`."""
        if not is_inside(path, top) or path == top:
            return False
        parent = os.path.dirname(path)
        return (
            self._is_excluded(parent, top)
            or os.path.basename(path) in SKIPPED_FOLDERS
            or self._settings(parent).excludes(path)
        )

    def _is_foreign(self, path: str) -> bool:
        """The hooks are given each file without a suffix, since it may be a Python script."""
        folder, name = os.path.split(path)
        if "." in name or not self._settings(folder).force_exclude or not os.access(path, os.R_OK):
            return False
        with open(path, "rb") as stream:
            return not re.match(rb"#!.*(?:python|\buv\b)", stream.readline(200))

    def _is_forced_out(self, path: str) -> bool:
        folder = os.path.dirname(path)
        if not self._settings(path if os.path.isdir(path) else folder).force_exclude:
            return False
        # pre-commit runs at the top of the repository, whose excludes also cover the projects nested in it.
        top = os.getcwd() if is_inside(path, os.getcwd()) else folder
        return self._is_excluded(path, min(top, self._project_root(folder) or top, key=len))


def _without_aliases(paths: list[str]) -> list[str]:
    """Each file once: a symbolic link gives way to the file itself."""
    real_folder = cache(os.path.realpath)
    chosen: dict[str, str] = {}
    for path in paths:
        folder, name = os.path.split(path)
        if os.path.islink(path):
            chosen.setdefault(os.path.realpath(path), path)
        else:
            chosen[os.path.join(real_folder(folder), name)] = path
    return sorted(chosen.values())


def _missing(path: str) -> str:
    folder = next(filter(os.path.isdir, ancestors(path)), path)
    name = os.path.relpath(path, folder).split(os.sep)[0]
    siblings = os.listdir(folder) if os.access(folder, os.R_OK) else []
    return f"{shown(path)}: no such file or folder{did_you_mean(name, set(siblings) - {name})}"
