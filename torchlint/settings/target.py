"""Finds the version of PyTorch that a project is meant for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from glob import escape, glob
from typing import NamedTuple

from msgspec.structs import replace

from torchlint.errors import UserError
from torchlint.settings.requirements import Bound, main_bounds, optional_bounds
from torchlint.source.paths import ancestors, is_repository
from torchlint.versions import NEWEST, RELEASES, Target, Version, torchvision_for

MAIN_FILES = r"pyproject\.toml|pixi\.toml|setup\.(py|cfg)|pipfile|requirements\.(txt|in)|environment\.ya?ml"
OTHER_FILES = r".*requirement.*\.(txt|in)|(.*[-_.])?(conda|env).*\.ya?ml"
LOCK_FILES = r"(uv|poetry|pdm|pipfile)\.lock|pylock\.(.+\.)?toml"
SUBFOLDER_FILES = ("requirements.txt", "environment.yml", "setup.py", "pyproject.toml")
FOREIGN_FOLDERS = ("doc", "docs", "third_party", "external", "vendor")
MOST_SUBFOLDERS = 200
ENVIRONMENT_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX")
ENVIRONMENT_FOLDERS = (".venv", "venv", "env", ".env", ".conda", ".pixi/envs/default")
FIRST_PAIRED_TORCHVISION = (0, 4)
"""From here on, each torchvision requires one torch."""


class _Stated(NamedTuple):
    version: Version
    origin: str


def stated_target(text: str, source: str) -> Target | None:
    if text.lower() == "auto":
        return None
    if not (match := re.fullmatch(r"v?(\d{1,3})(?:\.(\d{1,3})(?:[.+a-z][\w.+]*)?)?", text.strip())):
        raise UserError(f"torch-version must be `auto` or a version such as `2.6`, not `{text}`")
    return Target((int(match[1]), int(match[2] or 0)), is_assumed=False, origin=f"from {source}")


def may_name_version(path: str) -> bool:
    """Whether a change to this file can change a project's target."""
    is_listed = re.fullmatch(f"(?i){MAIN_FILES}|{OTHER_FILES}|{LOCK_FILES}", os.path.basename(path))
    return bool(is_listed) or os.path.basename(os.path.dirname(path)).lower() == "requirements"


def detect_target(root: str) -> Target:
    """The first kind of source that gives a lower bound decides, and within it the lowest bound."""
    ceilings: list[Bound] = []
    for bounds in _sources(root):
        if target := _lowest(bounds, root):
            return target
        ceilings += [bound for bound in bounds if bound.package == "torch" and bound.below]
    for bound in ceilings:
        if bound.below and (allowed := max((x for x in RELEASES if x < bound.below), default=NEWEST)) < NEWEST:
            return Target(allowed, origin=f"assumed: the newest that {_name(bound.path, root)} allows")
    if target := _lowest(_one_level_down(root), root):
        return replace(target, is_assumed=True, origin=f"assumed {target.origin}")
    return Target()


def _lowest(bounds: list[Bound], root: str) -> Target | None:
    torch, vision = _lowest_of("torch", bounds, root), _lowest_of("torchvision", bounds, root)
    if torch:
        # A loose bound on torchvision cannot bring in one that is older than its torch needs.
        is_vision_stated = vision and vision.version >= torchvision_for(torch.version)
        return Target(torch.version, False, torch.origin, vision if is_vision_stated else None)
    if vision and vision.version >= FIRST_PAIRED_TORCHVISION:
        paired = next((release for release in RELEASES if torchvision_for(release) >= vision.version), NEWEST)
        return Target(paired, False, f"implied by torchvision, {vision.origin}", vision)
    return None


def _lowest_of(package: str, bounds: list[Bound], root: str) -> _Stated | None:
    stated = (_Stated(x.lowest, f"from {_name(x.path, root)}") for x in bounds if x.lowest and x.package == package)
    return min(stated, default=None)


def _name(path: str, root: str) -> str:
    return path if not os.path.isabs(path) else os.path.relpath(path, root).replace(os.sep, "/")


def _sources(root: str) -> Iterator[list[Bound]]:
    """The bounds of each kind of source, the most trusted first."""
    above = list(ancestors(root))
    folders = above[: next((index for index, folder in enumerate(above) if is_repository(folder)), 0) + 1]
    for folder in folders:
        paths = _listing(folder)
        main = _named(MAIN_FILES, paths)
        yield _bounds(main)
        nested = [x for inner in _named("requirements", paths) for x in _named(r".*\.(txt|in)", _listing(inner))]
        extras = [bound for path in _named(r"pyproject\.toml", main) for bound in optional_bounds(path)]
        yield extras + _bounds([path for path in _named(OTHER_FILES, paths) if path not in main] + nested)
        yield _bounds(_named(LOCK_FILES, paths))
    for folder in folders:
        for name in ENVIRONMENT_FOLDERS:
            yield _installed(os.path.join(folder, name), os.path.join(folder, name))
    for variable in ENVIRONMENT_VARIABLES:
        if prefix := os.environ.get(variable):
            yield _installed(prefix, f"${variable}")


def _one_level_down(root: str) -> list[Bound]:
    """Much research code lies in a subfolder, with its requirements. Others are not listed: they may hold data."""
    folders = [path for path in _listing(root) if os.path.basename(path) not in FOREIGN_FOLDERS]
    return _bounds([os.path.join(folder, name) for folder in folders[:MOST_SUBFOLDERS] for name in SUBFOLDER_FILES])


def _listing(folder: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def _named(pattern: str, paths: list[str]) -> list[str]:
    return [path for path in paths if re.fullmatch(pattern, os.path.basename(path).lower())]


def _bounds(paths: list[str]) -> list[Bound]:
    return [bound for path in paths for bound in main_bounds(path)]


def _installed(prefix: str, origin: str) -> list[Bound]:
    """Judged by the names of the metadata folders."""
    if not os.path.isdir(prefix):
        return []
    places = ("lib/python*/site-packages", "Lib/site-packages")
    names = [os.path.basename(x) for place in places for x in glob(f"{escape(prefix)}/{place}/torch*-info")]
    matches = (re.match(r"(torch|torchvision)-(\d+)\.(\d+)", name) for name in names)
    return [Bound(match[1], (int(match[2]), int(match[3])), None, origin) for match in matches if match]
