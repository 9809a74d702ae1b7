"""Switches that make training faster or slower, and the passes that they apply to."""

from __future__ import annotations

from enum import Enum

from torchlint.findings import Site
from torchlint.flow import gpu, watch
from torchlint.flow.certainty import is_always_on
from torchlint.flow.events import Backward, Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.library import environment
from torchlint.flow.machine import Machine
from torchlint.flow.values import TRUE, External, Value, options
from torchlint.knowledge import reproducibility, throughput
from torchlint.syntax import ir


class Lever(Enum):
    PRECISION = "precision"
    COMPILER = "compiler"
    CUDNN_SEARCH = "cuDNN search"


class Tuning(Event):
    """The program makes a choice, whichever way."""

    levers: tuple[Lever, ...]


class Convolution(Event):
    """The first convolutional layer is built."""


class GpuBackward(Event):
    """A loop differentiates a loss that is on a GPU."""

    launches_block: bool


class AnomalySwitch(Event):
    is_on: bool
    """Whether it is on whatever the options are."""
    block: Site | None = None
    """The `with` statement that it holds for."""


class CacheRelease(Event):
    """A loop empties the allocator's cache."""


class _Progress:
    has_convolution = False


def _choose(m: Machine, site: Site, *levers: Lever) -> None:
    m.emit(Tuning(site, levers))


@watch.library_call(throughput.MIXED_PRECISION)
def _mixed(m: Machine, name: str, call: Invocation, result: Value) -> None:
    _choose(m, call.site, Lever.PRECISION)


@watch.method_call("half bfloat16 double to")
def _converted(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    if getattr(receiver, "net", None):
        names_type = "dtype" in call.keywords or any(isinstance(x, External) for y in call.args for x in options(y))
        if name != "to" or names_type:
            _choose(m, call.site, Lever.PRECISION)


@watch.library_call(throughput.COMPILATION)
def _compiled(m: Machine, name: str, call: Invocation, result: Value) -> None:
    _choose(m, call.site, Lever.COMPILER)


@watch.method_call("compile")
def _compiled_in_place(m: Machine, receiver: Value, name: str, call: Invocation, result: Value) -> None:
    _choose(m, call.site, Lever.COMPILER)


@watch.library_call(throughput.DETERMINISM_REQUESTS)
def _deterministic(m: Machine, name: str, call: Invocation, result: Value) -> None:
    _choose(m, call.site, Lever.CUDNN_SEARCH)


@watch.attribute_write
def _flag(m: Machine, holder: Value, name: str, value: Value, site: Site) -> None:
    if isinstance(holder, External) and holder.name == reproducibility.CUDNN and name != "allow_tf32":
        _choose(m, site, Lever.CUDNN_SEARCH)


@watch.library_call(throughput.TUNING_FRAMEWORKS)
def _framework(m: Machine, name: str, call: Invocation, result: Value) -> None:
    _choose(m, call.site, *Lever)
    if is_always_on(call.keywords.get("detect_anomaly")):
        m.emit(AnomalySwitch(call.site_of(None, "detect_anomaly"), is_on=True))


@watch.library_call(throughput.CONVOLUTIONS)
def _convolution(m: Machine, name: str, call: Invocation, result: Value) -> None:
    progress = m.ledger(_Progress)
    if not progress.has_convolution:
        progress.has_convolution = True
        m.note(Convolution(call.site))


@watch.backward
def _backward(m: Machine, event: Backward, loss: Value) -> None:
    if m.rounds and (device := gpu.common_device([loss])) and device.is_gpu:
        blocking = environment.read(m, "CUDA_LAUNCH_BLOCKING")
        m.emit(GpuBackward(event.site, bool(blocking and blocking.value == "1" and not blocking.origin)))


@watch.library_call(throughput.ANOMALY_SWITCHES)
def _anomaly(m: Machine, name: str, call: Invocation, result: Value) -> None:
    is_manager_only = name.endswith(".detect_anomaly")
    is_on = is_always_on(TRUE if is_manager_only else call.get(0, "mode"))
    if isinstance(m.statement, ir.With):
        m.emit(AnomalySwitch(call.site, is_on, m.here))
    elif call.is_statement and not is_manager_only:
        m.emit(AnomalySwitch(call.site, is_on))


@watch.library_call("torch.{cuda,cuda.memory,accelerator}.empty_cache")
def _release(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if m.rounds:
        m.emit(CacheRelease(call.site))
