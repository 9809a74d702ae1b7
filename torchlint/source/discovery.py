"""The Python files, notebooks and launch scripts under a folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import filterfalse

import rignore
from msgspec import Struct

from torchlint.source.file import NOTEBOOK_SUFFIX
from torchlint.source.paths import SHELL_SUFFIXES, ancestors, is_repository

SKIPPED_FOLDERS = frozenset(
    {
        ".direnv",
        ".eggs",
        ".git",
        ".hg",
        ".ipynb_checkpoints",
        ".mypy_cache",
        ".nox",
        ".pixi",
        ".pyenv",
        ".pytest_cache",
        ".ruff_cache",
        ".svn",
        ".torchlint_cache",
        ".tox",
        ".venv",
        "__MACOSX",
        "__pycache__",
        "__pypackages__",
        "dist-packages",
        "node_modules",
        "site-packages",
    }
)
SUFFIXES = (".py", NOTEBOOK_SUFFIX, *SHELL_SUFFIXES)
# An environment is known by what it holds, because `env` is also a common name for a package.
ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})


class Listing(Struct):
    files: list[str] = []
    unreadable: list[tuple[str, str]] = []
    """Each path with the reason."""


def list_files(folder: str, *, respect_gitignore: bool) -> Listing:
    listing = Listing()
    environments = set()
    for path in _walk(folder, respect_gitignore, listing):
        parent, _, name = path.rpartition(os.sep)
        if name in ENVIRONMENT_MARKERS and parent != folder:
            environments.add(parent + os.sep)
        elif name.endswith(SUFFIXES) and os.path.isfile(path):
            listing.files.append(path)
    inside_environment = tuple(environments)
    listing.files = sorted(path for path in listing.files if not path.startswith(inside_environment))
    return listing


def _walk(folder: str, respect_gitignore: bool, listing: Listing) -> list[str]:
    if not _is_utf8(folder):
        return list(_walk_plainly(folder))
    walker = rignore.walk(
        folder,  # type: ignore[arg-type]
        ignore_hidden=False,
        # In a repository, the rules of the folders above it must not apply. Outside one, .gitignore still should.
        require_git=any(map(is_repository, ancestors(folder))),
        read_ignore_files=respect_gitignore,
        read_git_ignore=respect_gitignore,
        read_git_exclude=respect_gitignore,
        read_global_git_ignore=respect_gitignore,
        overrides=[f"!{name}/" for name in SKIPPED_FOLDERS],
    )
    paths = []
    has_lost_names = False
    while True:
        try:
            paths.append(os.fsdecode(str(next(walker)).encode()))  # it reads names as UTF-8, whatever the locale
        except StopIteration:
            return [*paths, *_lost_below(paths)] if has_lost_names else paths
        except ValueError:  # a name that is not UTF-8; the walker does not say which
            has_lost_names = True
        except OSError as error:
            path, _, reason = str(error).rpartition("IO error for operation on ")[2].rpartition(": ")
            listing.unreadable.append((path, reason.partition(" (os error")[0]))


def _lost_below(paths: Iterable[str]) -> Iterator[str]:
    for folder in paths:
        if os.path.isdir(folder) and not os.path.islink(folder) and os.access(folder, os.R_OK):
            for name in filterfalse(_is_utf8, os.listdir(folder)):
                path = os.path.join(folder, name)
                yield path
                yield from () if os.path.islink(path) else _walk_plainly(path)


def _walk_plainly(top: str) -> Iterator[str]:
    for folder, inner, files in os.walk(top):
        inner[:] = set(inner) - SKIPPED_FOLDERS
        yield from (os.path.join(folder, name) for name in (*inner, *files))


def _is_utf8(name: str) -> bool:
    data = os.fsencode(name)
    return data.decode(errors="ignore").encode() == data
