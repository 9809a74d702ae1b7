"""The global random generators: who seeds them, and who draws from them first."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from torchlint.findings import Site
from torchlint.flow import names
from torchlint.flow.certainty import is_always_off, is_none
from torchlint.flow.events import Draw, Event, Rng, Seed, SeedMeans
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import ENVIRON, Machine
from torchlint.flow.values import (
    TRUE,
    Clock,
    Function,
    Namespace,
    Object,
    Plain,
    Seq,
    Unknown,
    Value,
    constant,
    options,
    text_of,
)
from torchlint.knowledge import lookup, reproducibility
from torchlint.knowledge.traits import Trait
from torchlint.program.project import Project
from torchlint.syntax import ir
from torchlint.syntax.walk import enclosing, walk

_SEEDS = {
    Trait.SEEDS_TORCH: Rng.TORCH,
    Trait.SEEDS_CUDA: Rng.CUDA,
    Trait.SEEDS_NUMPY: Rng.NUMPY,
    Trait.SEEDS_PYTHON: Rng.PYTHON,
}
_DRAWS = {Trait.DRAWS_TORCH: Rng.TORCH, Trait.DRAWS_NUMPY: Rng.NUMPY, Trait.DRAWS_PYTHON: Rng.PYTHON}
_MOST_PLACES_TO_SEED = 200  # each look reads every variable, and a fix needs only the first draws


class _Helpers(dict[Function, tuple[Rng, ...]]):
    """What each function has been found to seed."""


def apply_traits(m: Machine, name: str, traits: frozenset[Trait], call: Invocation, result: Value) -> None:
    seeded = tuple(generator for trait, generator in _SEEDS.items() if trait in traits)
    if Trait.SEEDS_ON_REQUEST in traits and ("seed" in call.keywords or call.more_keywords):
        may_seed(m, call.site)
    elif Trait.HAS_DEFAULT_SEED in traits and seeded:
        _seed(m, Seed(call.site, seeded, None, is_explicit=False))
    elif seeded and (given := call.values()) and any(map(_can_repeat, options(given[0]))):
        if isinstance(given[0], Plain) and (pick := given[0].draw) and not pick.picks_seed:
            pick.picks_seed = True
            m.run.add(pick)
        _seed(m, _explicit_seed(call.site, seeded, given[0]))

    for trait, generator in _DRAWS.items():
        if trait not in traits or _spares_global_generator(call):
            continue
        has_only_bounds = len(call.values()) <= 2
        is_one_off = has_only_bounds and all(round_.loop.is_comprehension for round_ in m.rounds)
        is_one_value = Trait.DRAWS_ONE_VALUE in traits and "size" not in call.keywords
        if is_one_value and isinstance(result, Plain) and m.is_program and not m.state.get(generator):
            result.draw = Draw(call.site, generator, f"`{name}`", spawn=m.spawn)
            m.locate(result.draw)
        spells_a_name = name.startswith("random.choice") and text_of(call.get(0)) is not None
        if is_one_value and (is_one_off or spells_a_name):
            continue
        may_be_on_gpu = generator is Rng.TORCH and ("device" in call.keywords or name.endswith(("_like", "_")))
        if not (may_be_on_gpu and m.state.get(Rng.CUDA)):
            drawn = draw(m, call.site, generator, f"`{name}`")
            if drawn and is_one_value and isinstance(result, Plain):
                result.draw = drawn


def _explicit_seed(site: Site, generators: tuple[Rng, ...], given: Value) -> Seed:
    known = constant(given)
    number = known.value if known and isinstance(known.value, int) else None
    seed = Seed(site, generators, number if known and not known.origin else None, is_explicit=True)
    seed.is_known, seed.is_integer = known is not None, number is not None
    seed.may_be_none = number is None and Rng.CUDA not in generators  # torch refuses None
    seed.is_no_number = isinstance(given, Seq) or not (text_of(given) or "0").lstrip("-").isdecimal()
    return seed


def _means_to_seed(m: Machine) -> dict[int, SeedMeans]:
    found = {}
    scopes = dict(m.scopes)
    for frame in (frame for frame in m.frame.chain() if frame.path == m.run.path):
        means = found[frame.depth] = SeedMeans()
        local = scopes.get(frame, m.loaded.namespaces[m.run.path].scope)
        for name, value in {**(local.parent or {}), **local}.items():
            for spelled, item in _with_members(name, value):
                if item.origin and (item.origin.option or "").lower().endswith("seed"):
                    means.option, means.is_integer = spelled, type(getattr(constant(item), "value", None)) is int
                elif isinstance(item, Function) and (seeded := _seeded_by(m, item)):
                    means.helper, means.helper_seeds = spelled, seeded
    return found


def _with_members(name: str, value: Value) -> Iterator[tuple[str, Value]]:
    yield name, value
    if isinstance(value, Namespace) or (isinstance(value, Object) and not value.net):
        members = value.scope if isinstance(value, Namespace) else value.attributes
        yield from ((f"{name}.{key}", item) for key, item in members.items() if isinstance(key, str))


def _seeded_by(m: Machine, function: Function) -> tuple[Rng, ...]:
    """The generators that a function seeds, if it takes just the seed and does nothing but call libraries."""
    node = function.node
    if node.name not in m.loaded.seeding_functions or len(node.parameters) != 1 or node.decorators:
        return ()
    helpers = m.ledger(_Helpers)
    if function not in helpers:
        helpers[function] = _seeded_with_parameter(function)
    return helpers[function]


def _seeded_with_parameter(function: Function) -> tuple[Rng, ...]:
    node, known = function.node, names.library_names(function)
    if ENVIRON in known.values():
        return ()
    traits: set[Trait] = set()
    for call in walk(node):
        match call:
            case ir.Call(func=ir.Name(id=name)) if name in function.closure and call.func not in known:
                return ()
            case ir.Call(args=[ir.Name(id=given)]) if given == node.parameters[0].name:
                traits |= lookup.traits(known.get(call.func, ""))
    return tuple(generator for trait, generator in _SEEDS.items() if trait in traits)


def draw(m: Machine, site: Site, generator: Rng, purpose: str) -> Draw | None:
    """Record a draw, if its generator is unseeded."""
    if m.is_in_worker:
        generator = Rng.TORCH  # a loader seeds all its workers' generators from torch's
    if not m.is_program or m.state.get(generator):
        return None
    net = m.building[-1].net if m.building and generator is Rng.TORCH else None
    if net and net.initialisation:
        return None
    event = m.emit(Draw(site, generator, purpose, spawn=m.spawn))
    place = tuple(step for step in event.steps() if step[1].path == m.run.path)
    known = m.remembered.seed_means
    if place not in known and len(known) < _MOST_PLACES_TO_SEED:
        known[place] = _means_to_seed(m)
    event.means = known.get(place, {})
    if net:
        net.initialisation, event.is_initialisation = event, True
    return event


def note_factory(m: Machine, site: Site, product: Unknown) -> None:
    """Remember that a factory which we cannot follow ran before torch was seeded."""
    if m.is_program and not m.state.get(Rng.TORCH) and not m.rounds and not m.building:
        product.initialisation = Draw(site, Rng.TORCH, "initialising weights", spawn=m.spawn)
        m.locate(product.initialisation)


def confirm_model(m: Machine, product: Value) -> None:
    """What such a factory made is trained. Unless it may seed, its weights were left to chance."""
    if isinstance(product, Unknown) and product.net and (draw := product.initialisation):
        product.initialisation = None
        seeding = {path for name in reproducibility.SEEDING_NAMES for path in m.project.mentioning(name)}
        if all(path not in m.run.files and "__main__" in m.project.text(path) for path in seeding):
            product.net.initialisation = draw
            m.run.add(draw)


@contextmanager
def fresh_interpreter(m: Machine, spawn: Event) -> Iterator[None]:
    """For a spawned child. It imports the script again, and has none of the seeds that came after that.

    A seed that the user has to ask for is left, as a run without it was never meant to repeat.
    """
    before = {generator: m.state.get(generator) for generator in Rng}
    for generator, seed in before.items():
        if seed and seed.is_by_default and not happens_on_import(m.project, seed):
            m.write(m.state, generator, None)
    outer, m.spawn = m.spawn, spawn
    yield
    m.spawn = outer
    for generator, seed in before.items():
        if seed:
            m.write(m.state, generator, seed)


def happens_on_import(project: Project, event: Event) -> bool:
    """Whether it happens again in a child process that imports the script."""
    site = event.steps()[0][1]
    module = project.sources.module(site.path)
    around = enclosing(module, site.start, site.end) if module else ()
    tests = (name for node in around if isinstance(node, ir.If) for name in walk(node.test))
    return event.root is None and not any(isinstance(name, ir.Name) and name.id == "__name__" for name in tests)


def may_seed(m: Machine, site: Site) -> None:
    _seed(m, Seed(site, tuple(Rng), None, is_explicit=False, is_certain=False))


def _seed(m: Machine, seed: Seed) -> None:
    m.emit(seed)
    for generator in seed.generators:
        if not m.state.get(generator):
            m.write(m.state, generator, seed)


def _can_repeat(seed: Value) -> bool:
    if isinstance(seed, Clock):
        return seed.read.is_shown
    return not is_none(seed)


def _spares_global_generator(call: Invocation) -> bool:
    if is_always_off(call.keywords.get("shuffle", TRUE)):
        return True
    given = call.keywords.get("generator") or call.keywords.get("random_state") or call.more_keywords
    return not is_none(given)
