"""Keeps what an analysis has worked out in the cache, for the next run on the same project.

The record is tied to the settings that the analysis reads, the rules and torchlint's own code. Each part of it names
the questions that it rests on, so an edit, a new file or a deletion outdates only those parts.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

import msgspec

from torchlint.analysis.verdicts import Analysis, Knowledge, Verdict
from torchlint.analysis.walks import Summary
from torchlint.engine.cache import program_version
from torchlint.engine.store import Fingerprint, Store
from torchlint.findings import Finding, sites_of
from torchlint.program.questions import FILE, Answers, Question
from torchlint.settings.rules import all_rules

T = TypeVar("T")

_KIND = "analysis"
_Numbers = tuple[int, ...]


class _Record(msgspec.Struct, array_like=True, gc=False):
    """Paths and questions are numbered: they repeat thousands of times."""

    key: str
    rules: list[str]
    words: list[str]
    listed: int
    """How many of the words are the project's files."""
    questions: list[_Numbers]
    fingerprints: dict[int, Fingerprint]
    import_digests: dict[int, bytes]
    importers: dict[int, _Numbers]
    searches: dict[int, _Numbers]
    effect_digests: dict[int, bytes]
    summaries: dict[int, tuple[_Numbers, bytes, _Numbers, str, str, _Numbers]]
    verdicts: dict[int, tuple[Sequence[tuple[str, Finding]], _Numbers, _Numbers]]


class _Numbering(dict[T, int]):
    def __missing__(self, item: T) -> int:
        number = self[item] = len(self)
        return number

    def of(self, items: Iterable[T]) -> _Numbers:
        return tuple(map(self.__getitem__, items))


def recall(analysis: Analysis, store: Store) -> None:
    payload = (
        store.cache.get(ascii(analysis.project.root), _KIND) if store.cache and not analysis.project.is_lone else None
    )
    try:
        record = msgspec.msgpack.decode(payload, type=_Record) if payload else None
        if record is None or record.key != _key(analysis):
            return
        before, now = record.words[: record.listed], _listed(analysis)
        if before == now:
            record.words[: record.listed] = now  # the same objects compare at once
        elif not analysis.project.catch_up_from({*before}):
            return
        knowledge = _unpack(record)
        fingerprints = {record.words[path]: fingerprint for path, fingerprint in record.fingerprints.items()}
    except (msgspec.DecodeError, IndexError):
        return
    if record.rules != _rules(analysis) or not record.rules:
        knowledge.verdicts.clear()
    # A cache can come with a cloned repository, and must not make us show other files.
    for entry, verdict in list(knowledge.verdicts.items()):
        if verdict.findings and not all(
            analysis.project.has(site.path) for _, finding in verdict.findings for site in sites_of(finding)
        ):
            del knowledge.verdicts[entry]
    store.assume(fingerprints)
    analysis.adopt(knowledge)


def retain(analysis: Analysis, store: Store) -> None:
    project = analysis.project
    if not store.cache or project.is_lone or not analysis.has_learnt or store.crashes():
        return
    answers, summaries, verdicts = analysis.knowledge()
    listed = _listed(analysis)
    words = _Numbering((path, number) for number, path in enumerate(listed))
    questions = _Numbering[Question]()
    stored_summaries = {
        words[path]: (words.of(x.files), x.called, words.of(x.passed), x.kinds, x.names, questions.of(x.asked))
        for path, x in summaries.items()
    }
    stored_verdicts = {
        words[path]: (x.findings, questions.of(x.asked), questions.of(x.claims)) for path, x in verdicts.items()
    }
    searches = {questions[search]: words.of(paths) for search, paths in answers.searches.items()}
    read = {*listed, *(question[1] for question in questions if question[0] == FILE)}
    fingerprints = {words[path]: store.fingerprint(path) for path in read}
    digests = {words[path]: digest for path, digest in answers.import_digests.items()}
    importers = {words[path]: words.of(paths) for path, paths in answers.importers.items()}
    effects = {words[path]: digest for path, digest in answers.effect_digests.items()}
    spelled = [words.of(question) for question in questions]
    record = _Record(
        *(_key(analysis), _rules(analysis), list(words), len(listed), spelled, fingerprints),
        *(digests, importers, searches, effects, stored_summaries, stored_verdicts),
    )
    if not project.sources.has_changed():
        try:
            store.cache.put(ascii(project.root), msgspec.msgpack.encode(record), _KIND)
        except UnicodeEncodeError:  # a file's name is in no encoding
            return
    analysis.has_learnt = False


def _unpack(record: _Record) -> Knowledge:
    word = record.words.__getitem__
    question = [tuple(map(word, numbers)) for numbers in record.questions].__getitem__
    answers = Answers(
        {word(path): digest for path, digest in record.import_digests.items()},
        {word(path): set(map(word, paths)) for path, paths in record.importers.items()},
        {question(search): set(map(word, paths)) for search, paths in record.searches.items()},
        {word(path): digest for path, digest in record.effect_digests.items()},
    )
    summaries = {
        word(path): Summary([*map(word, files)], called, [*map(word, passed)], kinds, names, [*map(question, asked)])
        for path, (files, called, passed, kinds, names, asked) in record.summaries.items()
    }
    verdicts = {
        word(path): Verdict(findings, [*map(question, asked)], [*map(question, claims)])
        for path, (findings, asked, claims) in record.verdicts.items()
    }
    return Knowledge(answers, summaries, verdicts)


def _listed(analysis: Analysis) -> list[str]:
    return [*analysis.project.files, *analysis.project.scripts]


def _key(analysis: Analysis) -> str:
    project = analysis.project
    return program_version(ascii((bool(project.scripts), sorted(project.declared.items()), project.target)))


def _rules(analysis: Analysis) -> list[str]:
    """Empty with a plugin's rule, whose code may have changed, and may look at anything."""
    is_ours = set(analysis.rules).issubset(all_rules())
    return [rule.code for rule in analysis.rules] if is_ours else []
