"""cuDNN's flags, the generators that loader workers draw from, and the seed that a trainer sets."""

from __future__ import annotations

from torchlint.findings import Site
from torchlint.flow import conditions, names, watch
from torchlint.flow.events import Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.values import NONE, Const, External, Function, Object, Value, constant, options
from torchlint.knowledge import lookup, reproducibility
from torchlint.knowledge.traits import Trait
from torchlint.syntax import ir
from torchlint.syntax.walk import walk


class CudnnFlag(Event):
    name: str
    is_on: bool | None
    """None if it is not the same in every run."""
    option: str | None
    """The command-line option that it is set to."""


class WorkerDraw(Event):
    """Loader workers draw from a generator whose state they may all share."""

    loader: Site
    made_at: Site | None = None
    """Where the generator was made, unless it is NumPy's global one."""
    same_seed: Site | None = None
    """A `worker_init_fn` that gives all workers one seed."""


class TrainerSeed(Event):
    """A trainer seeds every generator with its own default."""

    settings: Site | None


def _set_flag(m: Machine, site: Site, name: str, value: Value) -> None:
    verdict = conditions.truth(value)
    is_on = bool(verdict.value) if verdict and not verdict.origin else None
    option = value.origin.option if isinstance(value, Const) and value.origin else None
    m.emit(CudnnFlag(site, name, is_on, option))


@watch.attribute_write
def _note_flag(m: Machine, holder: Value, name: str, value: Value, site: Site) -> None:
    if isinstance(holder, External) and holder.name == reproducibility.CUDNN:
        _set_flag(m, m.here, name, value)


@watch.library_call(reproducibility.DETERMINISM_SWITCHES)
def _note_switch(m: Machine, name: str, call: Invocation, result: Value) -> None:
    _set_flag(m, call.site, "algorithms", call.get(0, "mode") or NONE)


@watch.library_call("lightning.Trainer")
def _note_trainer_flags(m: Machine, name: str, call: Invocation, result: Value) -> None:
    """With `deterministic`, Lightning turns `benchmark` off unless it is given."""
    mode = call.keywords.get("deterministic")
    if mode:
        _set_flag(m, call.site_of(None, "deterministic"), "algorithms", mode)
    if benchmark := call.keywords.get("benchmark") or (mode and conditions.negate(mode)):
        _set_flag(m, call.site_of(None, "benchmark"), "benchmark", benchmark)


class _Workers:
    def __init__(self) -> None:
        self.generators: dict[Value, Site] = {}
        self.draws: dict[Value | None, Site] = {}
        """The first draw from each generator for the batch that is being loaded. None is NumPy's global one."""
        self.tell_themselves_apart = False
        self.reseeded: set[Value | None] = set()


@watch.library_call(reproducibility.PRIVATE_GENERATORS)
def _note_generator(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if not m.is_in_worker:
        m.ledger(_Workers).generators[result] = call.site


def _draw(m: Machine, generator: Value | None, site: Site) -> None:
    workers = m.ledger(_Workers)
    if generator is None or generator in workers.generators:
        workers.draws.setdefault(generator, site)
        m.side_effects += 1


@watch.method_call(reproducibility.DRAWING_METHODS)
def _note_method_draw(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if m.is_in_worker:
        _draw(m, receiver, call.site)


@watch.method_call(reproducibility.RESEEDING_METHODS)
def _note_reseeding(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    workers = m.ledger(_Workers)
    if m.is_in_worker:
        workers.reseeded.add(receiver)
    elif name == "manual_seed" and receiver in workers.generators:  # it returns the generator
        workers.generators[result] = workers.generators[receiver]


@watch.library_call(f"{reproducibility.DRAWS_FROM_ARGUMENT} numpy.random.*")
def _note_library_draw(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if not m.is_in_worker:
        return
    if Trait.SEEDS_NUMPY in lookup.traits(name):
        m.ledger(_Workers).reseeded.add(None)
    elif Trait.DRAWS_NUMPY in lookup.traits(name):
        _draw(m, None, call.site)
    elif generator := call.keywords.get("generator"):
        _draw(m, generator, call.site)


@watch.library_call("torch.utils.data.get_worker_info")
def _note_worker_info(m: Machine, name: str, call: Invocation, result: Value) -> None:
    m.ledger(_Workers).tell_themselves_apart |= m.is_in_worker


@watch.batch
def _note_batch(m: Machine, loader: Object, site: Site, batch: Value) -> None:
    workers = m.ledger(_Workers)
    draws, are_apart, reseeded = workers.draws, workers.tell_themselves_apart, workers.reseeded
    workers.draws, workers.tell_themselves_apart, workers.reseeded = {}, False, set()
    if not draws or are_apart or not loader.made_at:
        return
    setup = loader.attributes.get("worker_init_fn", NONE)
    has_setup = not (isinstance(setup, Const) and setup.value is None)
    for generator, drawn_at in draws.items():
        if generator in reseeded:
            continue
        if generator is not None:
            if not has_setup or (isinstance(setup, Function) and _only_seeds_globals(setup)):
                m.emit(WorkerDraw(drawn_at, loader.made_at, workers.generators[generator]))
        elif isinstance(setup, Function) and _gives_numpy_one_seed(setup):
            m.emit(WorkerDraw(drawn_at, loader.made_at, same_seed=setup.site))
        elif not has_setup and constant(loader.attributes.get("num_workers")):
            m.emit(WorkerDraw(drawn_at, loader.made_at))


def _callees(function: Function) -> list[tuple[str, ir.Call]]:
    """Each call in a function, with the library's name for it; empty if it is something else."""
    known = names.library_names(function)
    return [(known.get(node.func, ""), node) for node in walk(function.node) if isinstance(node, ir.Call)]


def _only_seeds_globals(function: Function) -> bool:
    stores = any(isinstance(x, ir.Declare) or _writes_attribute(x) for x in walk(function.node))
    return not stores and all(name.endswith(("seed", "get_state")) for name, _ in _callees(function))


def _writes_attribute(node: ir.Node) -> bool:
    return isinstance(node, ir.Assign) and not all(isinstance(target, ir.Name) for target in node.targets)


def _gives_numpy_one_seed(function: Function) -> bool:
    parameters = {parameter.name for parameter in function.node.parameters}
    if any(isinstance(node, ir.Name) and node.id in parameters for node in walk(function.node)):
        return False
    callees = _callees(function)
    return "numpy.random.seed" in dict(callees) and all(
        call.args and name.endswith((".seed", "manual_seed", "manual_seed_all")) for name, call in callees
    )


class _Settings(dict[Value, Site]):
    """A trainer's settings that were made without a seed."""


@watch.library_call(reproducibility.TRAINER_SETTINGS)
def _note_settings(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if "seed" not in call.keywords and not call.more_keywords:
        m.ledger(_Settings)[result] = call.site


@watch.library_call(reproducibility.TRAINER)
def _note_trainer(m: Machine, name: str, call: Invocation, result: Value) -> None:
    given = call.get(1, "args")
    if given is None and not call.has_more:
        m.emit(TrainerSeed(call.site, None))
    for settings in options(given or NONE):
        if isinstance(settings, Object) and "seed" not in settings.attributes and settings in m.ledger(_Settings):
            m.emit(TrainerSeed(call.site, m.ledger(_Settings)[settings]))
