"""The settings in force in a folder: its nearest settings file, with the command line on top."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from torchlint.errors import UserError
from torchlint.rule import Rule
from torchlint.settings.options import Options, OutputFormat, find_settings_file, read_options
from torchlint.settings.rules import all_rules, apply_selection
from torchlint.source.paths import ancestors, is_repository, shown

PLAIN_OPTIONS = ("force_exclude", "respect_gitignore", "output_format", "fix", "unsafe_fixes")


class Layer(NamedTuple):
    options: Options
    base: str
    """The folder that its relative paths start from."""
    origin: str = ""
    """The file to blame for a mistake."""


@dataclass(frozen=True)
class Settings:
    rules: tuple[Rule, ...]
    exclude: tuple[re.Pattern[str], ...] = ()
    extend_exclude: tuple[re.Pattern[str], ...] = ()
    force_exclude: bool = False
    respect_gitignore: bool = True
    cache_dir: str | None = None
    output_format: OutputFormat = "full"
    fix: bool = False
    unsafe_fixes: bool = False

    def excludes(self, path: str) -> bool:
        """Whether a pattern matches this file or folder itself. The folders above it are not looked at."""
        spellings = (path, os.path.basename(path))
        return any(pattern.match(text) for pattern in self.exclude + self.extend_exclude for text in spellings)

    def with_layer(self, layer: Layer) -> Settings:
        options, base, origin = layer
        try:
            rules = apply_selection(self.rules, options)
        except UserError as error:
            raise UserError(f"{origin}: {error}" if origin else str(error)) from error
        return replace(
            self,
            rules=rules,
            exclude=self.exclude if options.exclude is None else _compile(options.exclude, base),
            extend_exclude=self.extend_exclude + _compile(options.extend_exclude, base),
            cache_dir=os.path.join(base, os.path.expanduser(options.cache_dir))
            if options.cache_dir
            else self.cache_dir,
            **{name: value for name in PLAIN_OPTIONS if (value := getattr(options, name)) is not None},
        )


class Resolver:
    """Remembers what it has read: make a new one when settings change on disk."""

    def __init__(self, overrides: Sequence[Layer] = (), *, config: str | None = None, isolated: bool = False) -> None:
        self._overrides = overrides
        self._config = config
        self._isolated = isolated
        self._file_in = cache(find_settings_file)
        self._is_repository = cache(is_repository)
        self._settings_from = cache(self._load)

    def settings(self, folder: str) -> Settings:
        if self._config or self._isolated:
            return self._settings_from(self._config)
        return self._settings_from(next(filter(None, map(self._file_in, ancestors(folder))), None))

    def project_root(self, folder: str) -> str | None:
        """The nearest folder with settings or `.git`, whether or not those settings are used."""
        return next((above for above in ancestors(folder) if self._file_in(above) or self._is_repository(above)), None)

    def _load(self, path: str | None) -> Settings:
        settings = Settings(all_rules())
        if path:
            base = os.getcwd() if self._config else os.path.dirname(path)
            settings = settings.with_layer(Layer(read_options(path), base, shown(path)))
        for layer in self._overrides:
            settings = settings.with_layer(layer)
        return settings


def _compile(patterns: Sequence[str], base: str) -> tuple[re.Pattern[str], ...]:
    """As in ruff, a pattern is a path from `base`, and one without a slash is also a name at any depth."""
    globs = []
    for pattern in (pattern.strip().replace("\\", "/").rstrip("/") for pattern in patterns):
        # `**/` also stands for no folder at all.
        for spelling in {pattern, pattern.replace("**/", "")}:
            globs.append(os.path.normpath(os.path.join(glob.escape(base), spelling)))
        if "/" not in pattern:
            globs.append(pattern)
    return tuple(re.compile(fnmatch.translate(pattern)) for pattern in globs)
