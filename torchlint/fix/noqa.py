"""`--add-noqa`: fixes that suppress findings instead of mending them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from msgspec import structs

from torchlint.engine.diagnostics import Diagnostic, Result
from torchlint.engine.store import Store
from torchlint.engine.suppression import Suppressions
from torchlint.findings import Edit, Fix, Site
from torchlint.settings.rules import ENGINE_RULES
from torchlint.source.file import SourceFile
from torchlint.syntax import ir


def with_noqa_fixes(result: Result, store: Store) -> Result:
    """The same findings, with a comment in the place of each one's own fix."""
    by_row: defaultdict[tuple[str, int], list[Diagnostic]] = defaultdict(list)
    diagnostics = []
    for diagnostic in result.diagnostics:
        site = diagnostic.finding.site
        by_row[site.path, diagnostic.files[site.path].position(site.start).row].append(diagnostic)
    for (path, _), together in by_row.items():
        module = store.module(path)
        codes = {each.rule.code for each in together if each.rule not in ENGINE_RULES}
        for each in together:
            edit = noqa_edit(store.file(path), module, each.finding.site, codes) if module and codes else None
            fix = Fix("add a `noqa` comment", [edit]) if edit and each.rule.code in codes else None
            diagnostics.append(structs.replace(each, finding=replace(each.finding, fix=fix), fix_obstacle=None))
    return structs.replace(result, diagnostics=diagnostics)


def noqa_edit(file: SourceFile, module: ir.Module, site: Site, codes: Collection[str]) -> Edit | None:
    """The edit that suppresses these rules at a site. None if none of its lines can take a comment."""
    suppressions = Suppressions(file, module)
    listed = ", ".join(sorted(codes))
    for row in suppressions.rows_of(site):
        line, start = file.lines[row - 1], file.line_starts[row - 1]
        end = start + len(line)
        if (magic := next((at for at, _ in module.magics if start <= at < end), None)) is not None:
            # A comment on a magic's own line would become a part of its arguments.
            if file.text.startswith("%%", magic):
                return Edit(Site(file.path, end, end), f"\n# noqa: {listed}")
            indentation = line[: len(line) - len(line.lstrip())]
            return Edit(Site(file.path, start, start), f"{indentation}# torchlint: ignore[{listed}]\n")
        for directive in suppressions.directives:
            if directive.is_shared and directive.rows == {row} and directive.match["rules"]:
                at = directive.match.end()
                return Edit(Site(file.path, at, at), f", {listed}")
        if suppressions.can_take_comment(row):
            return Edit(Site(file.path, start + len(line.rstrip()), end), f"  # noqa: {listed}")
    return None
