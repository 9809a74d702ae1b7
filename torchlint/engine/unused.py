"""The findings of `unused-suppression`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from torchlint.engine.suppression import EVERY_RULE, Directive, Suppressions
from torchlint.findings import Edit, Finding, Fix, Site
from torchlint.rule import Rule
from torchlint.settings.rules import OUR_CODE, UNUSED_SUPPRESSION, labels, normalized
from torchlint.source.file import SourceFile


def unused_suppressions(suppressions: Suppressions, known: Sequence[Rule]) -> Iterator[Finding]:
    """Call it once every finding in the file has been put to `suppressions`."""
    file = suppressions.file
    ours = {label for rule in known for label in labels(rule)}
    for directive in suppressions.directives:
        unused = [
            label
            for label in directive.listed
            if normalized(label) not in directive.used | labels(UNUSED_SUPPRESSION)
            and (not directive.is_shared or normalized(label) in ours or OUR_CODE.fullmatch(label))
        ]
        site = Site(file.path, *directive.match.span())
        if unused and not suppressions.covers(UNUSED_SUPPRESSION, site, by_name=True):
            what = "this comment" if unused == [EVERY_RULE] else ", ".join(f"`{label}`" for label in unused)
            fix = Fix(f"remove {what}", [_removal(file, directive, unused)])
            yield Finding(site, f"nothing is suppressed by {what}", fix=fix)


def _removal(file: SourceFile, directive: Directive, unused: Sequence[str]) -> Edit:
    if kept := [label for label in directive.listed if label not in unused]:
        return Edit(Site(file.path, *directive.match.span("rules")), ", ".join(kept))
    start, end = directive.match.span()
    line_start = file.text.rfind("\n", 0, start) + 1
    before, after = file.text[line_start:start], file.text[end:].partition("\n")[0]
    line_end = end + len(after)
    if remark := after.lstrip(", \t"):
        return Edit(Site(file.path, start, line_end - len(remark)), "" if remark.startswith("#") else "# ")
    if before.strip():
        return Edit(Site(file.path, line_start + len(before.rstrip()), line_end), "")
    return Edit(Site(file.path, line_start, min(line_end + 1, len(file.text))), "")
