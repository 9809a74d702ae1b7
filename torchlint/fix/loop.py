"""Fixes a project in memory, pass after pass, until nothing is left to do."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from torchlint.engine.diagnostics import Diagnostic, Result
from torchlint.engine.store import Store
from torchlint.findings import Fix
from torchlint.fix.batch import Batch
from torchlint.fix.change import Change
from torchlint.fix.splice import splice
from torchlint.source.file import SourceFile
from torchlint.source.paths import shown

MOST_PASSES = 25


class Fixed(Struct, frozen=True):
    before: Result
    after: Result
    changes: list[Change]


class Fixer:
    """`check` analyses what `store` holds. `guard` gives the reason if a path must stay as it is."""

    def __init__(
        self,
        check: Callable[[], Result],
        store: Store,
        *,
        unsafe: bool,
        guard: Callable[[str], str | None] | None = None,
    ) -> None:
        self._check = check
        self._store = store
        self._unsafe = unsafe
        self._guard = guard
        self._originals: dict[str, SourceFile] = {}
        self._refused: dict[tuple[str, str], str] = {}

    def run(self) -> Fixed:
        before = result = self._check()
        fixed = passes = 0
        while applied := self._apply_pass(result.diagnostics):
            fixed += len(applied)
            passes += 1
            if passes <= MOST_PASSES:
                result = self._check()
                continue
            # These fixes keep finding work. Start over without them.
            for diagnostic in applied:
                self._refused[_key(diagnostic)] = f"the fixes did not settle in {MOST_PASSES} passes"
            self._put(self._originals.values())
            result, fixed, passes = before, 0, 0

        changes = [Change(file, self._store.file(path)) for path, file in sorted(self._originals.items())]
        errors = [f"cannot fix {code} in {shown(path)}: {reason}" for (code, path), reason in self._refused.items()]
        remaining = [
            replace(diagnostic, fix_obstacle=self._refused.get(_key(diagnostic), diagnostic.fix_obstacle))
            for diagnostic in result.diagnostics
        ]
        after = Result(remaining, result.errors + errors, result.warnings, fixed, result.baselined)
        return Fixed(before, after, [change for change in changes if change.before.data != change.after.data])

    def _apply_pass(self, diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
        """Apply the fixes that fit together, and give their diagnostics."""
        ready = [diagnostic for diagnostic in diagnostics if self._is_ready(diagnostic)]
        batch = Batch()
        chosen = [diagnostic for diagnostic in ready if batch.add(_fix_of(diagnostic))]
        if self._apply(batch) is None:
            return chosen

        # Something does not parse. Find it by trying each fix alone.
        sound = []
        for diagnostic in chosen:
            alone = Batch()
            alone.add(_fix_of(diagnostic))
            if reason := self._apply(alone, keep=False):
                self._refused[_key(diagnostic)] = reason
            else:
                sound.append((diagnostic, alone))
        if len(sound) < len(chosen):
            return self._apply_pass(ready)
        # They only fail together, so the others wait for a fresh analysis.
        diagnostic, alone = sound[0]
        self._apply(alone)
        return [diagnostic]

    def _is_ready(self, diagnostic: Diagnostic) -> bool:
        if not diagnostic.is_fixable(unsafe=self._unsafe) or _key(diagnostic) in self._refused:
            return False
        for edit in _fix_of(diagnostic).edits:
            if self._guard and (reason := self._guard(edit.site.path)):
                self._refused[_key(diagnostic)] = reason
                return False
        return True

    def _apply(self, batch: Batch, *, keep: bool = True) -> str | None:
        """Put the batch into the store, or give the reason why not."""
        files = [self._store.file(path) for path in batch.edits]
        try:
            edited = [splice(file, batch.edits[file.path]) for file in files]
        except UnicodeError as error:
            return f"the result does not fit the file's encoding ({error})"
        broken_cells = self._syntax_errors(batch.edits)
        self._put(edited)
        parses = self._syntax_errors(batch.edits) <= broken_cells
        if parses and keep:
            for file in files:
                self._originals.setdefault(file.path, file)
        else:
            self._put(files)
        return None if parses else "the result would not parse, which is a bug in torchlint"

    def _syntax_errors(self, paths: Collection[str]) -> int:
        self._store.preload(paths)
        return sum(len(module.errors) if (module := self._store.module(path)) else 1 for path in paths)

    def _put(self, files: Iterable[SourceFile]) -> None:
        for file in files:
            self._store.override(file)


def _key(diagnostic: Diagnostic) -> tuple[str, str]:
    """What a refusal applies to. Offsets would not do, since they move from pass to pass."""
    return diagnostic.rule.code, diagnostic.finding.site.path


def _fix_of(diagnostic: Diagnostic) -> Fix:
    assert diagnostic.finding.fix
    return diagnostic.finding.fix
