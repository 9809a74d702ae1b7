"""The settings in force in a folder: its nearest settings file, with the command line on top."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from torchlint.errors import UserError
from torchlint.rule import Rule
from torchlint.settings.functions import declared_functions
from torchlint.settings.options import FailOn, Options, OutputFormat, find_settings_file, read_options
from torchlint.settings.patterns import FileIgnore, Patterns, compile_patterns, file_ignores, matches
from torchlint.settings.plugins import with_plugins
from torchlint.settings.rules import all_rules
from torchlint.settings.selection import Choice, selected_rules
from torchlint.settings.target import detect_target, stated_target
from torchlint.source.paths import ancestors, is_repository, shown
from torchlint.versions import Target

PLAIN_OPTIONS = ("force_exclude", "respect_gitignore", "output_format", "fail_on", "fix", "unsafe_fixes", "preview")
PATH_OPTIONS = ("cache_dir", "baseline")


class Layer(NamedTuple):
    options: Options
    base: str
    """The folder that its relative paths start from."""
    origin: str = ""
    """The file to blame for a mistake."""


class Settings(Struct, frozen=True):
    rules: tuple[Rule, ...]
    known_rules: tuple[Rule, ...]
    """The built-in rules and those of the plugins, selected or not."""
    choices: tuple[Choice, ...] = ()
    """Kept because `preview` in a later layer changes what the earlier layers select."""
    preview: bool = False
    stated_target: Target | None = None
    per_file_ignores: tuple[FileIgnore, ...] = ()
    extend_per_file_ignores: tuple[FileIgnore, ...] = ()
    exclude: Patterns = ()
    extend_exclude: Patterns = ()
    force_exclude: bool = False
    respect_gitignore: bool = True
    cache_dir: str | None = None
    baseline: str | None = None
    output_format: OutputFormat = "full"
    fail_on: FailOn = "info"
    fix: bool = False
    unsafe_fixes: bool = False
    functions: Mapping[str, Sequence[str]] = {}

    def target(self, root: str) -> Target:
        """The version of PyTorch that the project in this folder is meant for."""
        return self.stated_target or detect_target(root)

    def excludes(self, path: str) -> bool:
        """Whether a pattern matches this file or folder itself. The folders above it are not looked at."""
        return matches(self.exclude + self.extend_exclude, path)

    def reports(self, rule: Rule, path: str) -> bool:
        ignores = self.per_file_ignores + self.extend_per_file_ignores
        return rule in self.rules and not any(rule in each.rules and each.applies_to(path) for each in ignores)

    def with_layer(self, layer: Layer) -> Settings:
        try:
            return self._with_options(*layer)
        except UserError as error:
            raise UserError(f"{layer.origin}: {error}" if layer.origin else str(error)) from error

    def _with_options(self, options: Options, base: str, origin: str) -> Settings:
        known = with_plugins(self.known_rules, options.plugins)
        choices = (*self.choices, Choice(options, known))
        said = {name: value for name in PLAIN_OPTIONS if (value := getattr(options, name)) is not None}
        for name in PATH_OPTIONS:
            if (path := getattr(options, name)) is not None:
                said[name] = os.path.join(base, os.path.expanduser(path)) if path else None
        if options.torch_version is not None:
            said["stated_target"] = stated_target(options.torch_version, os.path.basename(origin) or "--torch-version")
        if options.exclude is not None:
            said["exclude"] = compile_patterns(options.exclude, base)
        if options.per_file_ignores is not None:
            said["per_file_ignores"] = file_ignores(options.per_file_ignores, base, known)
        more_ignores = file_ignores(options.extend_per_file_ignores, base, known)
        return replace(
            self,
            rules=selected_rules(choices, preview=said.get("preview", self.preview)),
            choices=choices,
            known_rules=known,
            extend_exclude=self.extend_exclude + compile_patterns(options.extend_exclude, base),
            extend_per_file_ignores=self.extend_per_file_ignores + more_ignores,
            functions={**self.functions, **declared_functions(options.functions)},
            **said,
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
        settings = Settings((), all_rules()).with_layer(Layer(Options(), ""))
        if path:
            base = os.getcwd() if self._config else os.path.dirname(path)
            settings = settings.with_layer(Layer(read_options(path), base, shown(path)))
        for layer in self._overrides:
            settings = settings.with_layer(layer)
        return settings
