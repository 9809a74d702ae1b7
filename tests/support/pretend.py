"""Stands in for the analysis, to bring about findings, fixes and failures that no real rule would."""

import re
from types import SimpleNamespace

from torchlint.errors import describe
from torchlint.findings import Edit, Finding, Fix, Site


def pretend(monkeypatch, *finders, crashes=()):
    """Each finder takes a path and its text, and yields findings. They are reported under the first selected rule."""

    class Analysis:
        def __init__(self, sources):
            self.sources = sources

        def entries(self, targets):
            return []

        def check(self, entries, targets, rules, progress=None):
            found = [each for path in targets for find in finders for each in find(path, self.sources.text(path))]
            failures = [(path, describe(error)) for path, error in crashes]
            return SimpleNamespace(findings=[(rules[0], finding) for finding in found], crashes=failures)

    monkeypatch.setattr("torchlint.engine.check.Project", lambda root, files, sources, **options: sources)
    monkeypatch.setattr("torchlint.engine.check.Analysis", Analysis)


def replacing(pattern, replacement, *, risk=None, header=None):
    """A finder of `pattern`. Its fix also puts `header` at the top of a file that lacks it."""

    def find(path, text):
        for match in re.finditer(pattern, text):
            site = Site(path, *match.span())
            edits = [Edit(site, match.expand(replacement))]
            if header and header not in text:
                edits.append(Edit(Site(path, 0, 0), header))
            yield Finding(site, f"found {match[0]}", "replace it", [site.note("seen here")], Fix("swap", edits, risk))

    return find
