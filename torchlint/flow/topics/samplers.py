"""How a distributed program divides its data: samplers, their epochs, and the passes over each loader."""

from __future__ import annotations

import re
from collections.abc import Iterator

from torchlint.findings import Site
from torchlint.flow import conditions, ranks, watch
from torchlint.flow.contents import leaves
from torchlint.flow.context import Loop
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.library import data
from torchlint.flow.machine import Machine
from torchlint.flow.topics.collectives import Progress
from torchlint.flow.values import NONE, TRUE, Class, Const, Foreign, Function, Instance, Object, Seq, Value, options
from torchlint.knowledge import distributed, pytorch

_SEEDS_BY_EPOCH = re.compile(r"seed\([^\n]*\.epoch\b")


class Sampler(Event):
    """A `DistributedSampler` is made."""

    shuffles: bool
    is_asked_to_shuffle: bool
    """Whether the call gives `shuffle`, and does not just leave it on."""
    is_handed_over: bool = False
    """Whether code that we cannot see gets it, or its loader."""


class EpochSetting(Event):
    sampler: Sampler | None


class LoaderPass(Event):
    """A pass over a loader begins."""

    loader: Site
    loop: Loop | None
    """The `for` statement that takes the batches. None if an iterator is kept, or zipped."""
    samplers: list[Sampler]
    is_undivided: bool
    """Whether it is known to give every rank the whole data set."""
    has_grad: bool


class SingleRound(Event):
    """A loop has one item, and no option can change that."""

    loop: Loop


class _Samplers(dict[Value, Sampler]):
    """The event that made each."""


@watch.library_call(distributed.SAMPLER)
def _make(m: Machine, name: str, call: Invocation, result: Value) -> None:
    _add(m, result, call, call.get(3, "shuffle"))


def _add(m: Machine, sampler: Value, call: Invocation, shuffle: Value | None) -> None:
    verdict = conditions.truth(shuffle or TRUE)
    shuffles = (verdict is None or bool(verdict.value)) and not (call.more_keywords and shuffle is None)
    m.ledger(_Samplers)[sampler] = m.emit(Sampler(call.site, shuffles, shuffle is not None))


def _samplers_in(m: Machine, value: Value, depth: int = 3) -> Iterator[Sampler]:
    """The samplers that a value is, or that it holds as a loader or a batch sampler."""
    for option in options(value):
        if sampler := m.ledger(_Samplers).get(option):
            yield sampler
        elif isinstance(option, Object) and not option.net and depth:
            held = [option.attributes.get("sampler"), option.attributes.get("batch_sampler")]
            for part in filter(None, [*held, *getattr(option.contents, "items", ())]):
                yield from _samplers_in(m, part, depth - 1)


@watch.method_call("set_epoch")
def _set_epoch(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    m.emit(EpochSetting(call.site, m.ledger(_Samplers).get(receiver)))


@watch.attribute_write
def _write_epoch(m: Machine, holder: Value, name: str, value: Value, site: Site) -> None:
    if name == "epoch":
        for sampler in _samplers_in(m, holder, 0):
            m.emit(EpochSetting(site, sampler))


@watch.unseen_call
def _hand_over(m: Machine, name: str, call: Invocation, receiver: Value | None) -> None:
    if m.ledger(_Samplers) and call.node:  # else it is the project's own code, which we can search
        for value in call.values():
            for sampler in _samplers_in(m, value):
                sampler.is_handed_over = True


@watch.loop_start
def _count_rounds(m: Machine, loop: Loop, source: Value) -> None:
    is_single = isinstance(source, Seq) and source.is_exact and len(source.items) == 1
    if is_single and not (source.origin and source.origin.option) and m.ledger(_Samplers):
        m.emit(SingleRound(loop.site, loop))


@watch.batch
def _take_batch(m: Machine, loader: Object, site: Site, batch: Value) -> None:
    if m.rounds and m.rounds[-1].loop.site == site:
        _begin(m, loader, site, m.rounds[-1].loop)


@watch.library_call("builtins.{iter,zip}")
def _make_iterator(m: Machine, name: str, call: Invocation, result: Value) -> None:
    is_peek = name == "builtins.iter" and getattr(m.statement, "value", None) is not call.node
    for value in call.args if m.rounds and not is_peek else ():
        for loader in options(value):
            if isinstance(loader, Object) and data.is_loader(loader):
                _begin(m, loader, call.site, None)


def _begin(m: Machine, loader: Object, site: Site, loop: Loop | None) -> None:
    if m.ledger(_Samplers) or m.ledger(Progress).has_joined:
        samplers = list(_samplers_in(m, loader))
        m.emit(LoaderPass(site, loader.made_at or site, loop, samplers, _is_undivided(m, loader), m.grad is not False))


def _is_undivided(m: Machine, loader: Object) -> bool:
    given = loader.attributes
    if not isinstance(loader, Foreign) or loader.kind != distributed.LOADER or m.ledger(ranks.Ranks).is_computed_with:
        return False
    choices = [*options(given.get("sampler", NONE)), *options(given.get("batch_sampler", NONE))]
    takes_all = all(
        isinstance(x, Const) or getattr(x, "kind", "").endswith(distributed.WHOLE_SAMPLERS) for x in choices
    )
    return takes_all and all(_is_whole(m, dataset) for dataset in options(given.get("dataset", NONE)))


def _is_whole(m: Machine, dataset: Value) -> bool:
    if isinstance(dataset, Foreign):
        return dataset.kind.startswith(pytorch.LIBRARY_DATA_SETS)
    if not isinstance(dataset, Instance) or not dataset.cls.find("__getitem__") or dataset.cls.find("__iter__"):
        return False
    return dataset not in m.ledger(_GivenRank) and not any(ranks.is_rank(m, leaf) for leaf in leaves(dataset, 1))


class _GivenRank(set[Value]):
    """The instances whose constructor got a rank."""


@watch.construction
def _construct(m: Machine, instance: Instance, call: Invocation) -> None:
    if instance.net:
        return
    if any(ranks.is_rank(m, value) for value in call.values()):
        m.ledger(_GivenRank).add(instance)
    if _shuffles_by_epoch(m, instance.cls):
        _add(m, instance, call, instance.attributes.get("shuffle") or call.keywords.get("shuffle"))


def _shuffles_by_epoch(m: Machine, cls: Class) -> bool:
    """Whether a class of the project is a sampler like PyTorch's."""
    method = cls.find("__iter__")
    if method is None:
        return distributed.SAMPLER in cls.library_bases and cls.find("__init__") is None
    if not (isinstance(method, Function) and (cls.find("set_epoch") or distributed.SAMPLER in cls.library_bases)):
        return False
    path, start, end = method.site
    return bool(_SEEDS_BY_EPOCH.search(m.project.text(path), start, end))
