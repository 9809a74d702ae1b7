"""Loaders, samplers and transforms."""

from __future__ import annotations

from torchlint.findings import Site
from torchlint.flow import attributes, calls, conditions, containers, gpu, loops, randomness, watch
from torchlint.flow.events import Rng
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import QUEUE, Machine
from torchlint.flow.values import (
    CPU,
    DEVICE,
    NONE,
    Foreign,
    Function,
    Instance,
    Object,
    Partial,
    Plain,
    Seq,
    Tensor,
    Value,
    constant,
    options,
)
from torchlint.knowledge import lookup, throughput
from torchlint.knowledge.traits import Trait

_IS_LOADER, _HAS_RUN = "<loader>", "<has run>"


class Collations(dict[Object, list[Value]]):
    """What each loader's `collate_fn` returns, if it is the project's own code."""


def initialise_loader(loader: Object, call: Invocation) -> None:
    loader.attributes.update(zip(throughput.LOADER_PARAMETERS, call.args, strict=False))
    loader.attributes.update(call.keywords)
    loader.attributes[_IS_LOADER] = NONE
    loader.made_at = call.site
    if call.more_keywords:
        loader.attributes.setdefault("num_workers", Plain())


def initialise_holder(m: Machine, holder: Foreign, traits: frozenset[Trait], call: Invocation) -> None:
    holder.attributes.update(call.keywords)
    holder.made_at = call.site
    if device := gpu.common_device([value for value in call.values() if isinstance(value, Tensor)]):
        holder.attributes[DEVICE] = device
    if Trait.MAKES_CONTAINER in traits and (held := next(iter(call.values()), None)):
        holder.contents = held if isinstance(held, Seq) else containers.new_seq(m, [held], is_exact=False)


def is_loader(value: Object) -> bool:
    return _IS_LOADER in value.attributes and not (isinstance(value, Instance) and value.cls.find("__iter__"))


def next_batch(m: Machine, loader: Object, site: Site) -> Value:
    if _HAS_RUN not in loader.attributes:
        loader.attributes[_HAS_RUN] = NONE
        queue = m.state[QUEUE]
        _load_one(m, loader, site)
        m.write(m.state, QUEUE, queue)
    batch = Tensor(device=CPU)
    batch.is_detached = True
    watch.batch.tell(m, loader, site, batch)
    return batch


def _load_one(m: Machine, loader: Object, site: Site) -> None:
    given = loader.attributes
    if _is_on(given.get("pin_memory")):
        gpu.start_cuda(m, site)
    if _is_on(given.get("shuffle")) and "generator" not in given:
        randomness.draw(m, loader.made_at or site, Rng.TORCH, "shuffling")
    for name in ("sampler", "batch_sampler"):
        _use(m, given.get(name, NONE), site, iterates=True)

    workers = constant(given.get("num_workers", NONE))
    was_in_worker, m.is_in_worker = m.is_in_worker, not workers or bool(workers.value)
    _use(m, given.get("dataset", NONE), site, iterates=False)
    for collate in options(given.get("collate_fn", NONE)):
        if isinstance(collate, (Function, Partial, Instance)):
            batch = calls.call(m, collate, Invocation(site, [Seq([m.unknown()], is_exact=False)]))
            m.ledger(Collations).setdefault(loader, []).append(batch)
    m.is_in_worker = was_in_worker


def _is_on(flag: Value | None) -> bool:
    verdicts = [conditions.truth(option) for option in options(flag or NONE)]
    return any(verdict and verdict.value for verdict in verdicts)


def _use(m: Machine, source: Value, site: Site, iterates: bool, depth: int = 3) -> None:
    """Take one item from a data set or a sampler."""
    for option in options(source):
        if isinstance(option, Instance):
            if iterates or not option.cls.find("__getitem__"):
                loops.element(m, option, site)
            else:
                attributes.get_item(m, option, Plain(), site)
        elif isinstance(option, Foreign):
            _draw_if_random(m, option, site)
            if "transform" in option.attributes:
                calls.call(m, option.attributes["transform"], Invocation(site, [Plain()]))
            for part in option.contents.items if isinstance(option.contents, Seq) and depth else ():
                _use(m, part, site, iterates, depth - 1)


def _draw_if_random(m: Machine, thing: Foreign, site: Site) -> None:
    if Trait.DRAWS_WHEN_USED in lookup.traits(thing.kind) and "generator" not in thing.attributes:
        randomness.draw(m, thing.made_at or site, Rng.TORCH, f"`{thing.kind.rpartition('.')[2]}`")


def transform(m: Machine, pipeline: Foreign, call: Invocation) -> Value:
    _draw_if_random(m, pipeline, call.site)
    value = call.get(0) or m.unknown()
    if isinstance(pipeline.contents, Seq) and pipeline not in m.modules_running:
        m.modules_running.append(pipeline)
        for step in list(pipeline.contents.items):
            value = calls.call_with(m, step, call, value)
        m.modules_running.pop()
    return value
