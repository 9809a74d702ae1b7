"""The Python files and notebooks under a folder."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

import rignore

from torchlint.source.file import NOTEBOOK_SUFFIX
from torchlint.source.paths import ancestors, is_repository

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
# An environment is known by what it holds, because `env` is also a common name for a package.
ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})


@dataclass
class Listing:
    files: list[str] = field(default_factory=list)
    unreadable: list[tuple[str, str]] = field(default_factory=list)
    """Each path with the reason."""


def list_python_files(folder: str, *, respect_gitignore: bool) -> Listing:
    listing = Listing()
    environments = set()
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
    while True:
        try:
            entry = next(walker)
        except StopIteration:
            break
        except ValueError:  # a name that is not UTF-8, which no import can refer to
            continue
        except OSError as error:
            path, _, reason = str(error).rpartition("IO error for operation on ")[2].rpartition(": ")
            listing.unreadable.append((path, reason))
            continue
        path = os.fsdecode(str(entry).encode())  # the walker reads names as UTF-8, whatever the locale
        parent, name = os.path.split(path)
        if name in ENVIRONMENT_MARKERS and parent != folder:
            environments.add(parent + os.sep)
        elif name.endswith((".py", NOTEBOOK_SUFFIX)) and os.path.isfile(path):
            listing.files.append(path)
    inside_environment = tuple(environments)
    listing.files = sorted(path for path in listing.files if not path.startswith(inside_environment))
    return listing
