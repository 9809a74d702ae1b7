"""Finds the backward passes whose loss has been cut off from its graph on every path."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from torchlint.findings import Site
from torchlint.flow import watch
from torchlint.flow.contents import graph_of, leaves
from torchlint.flow.context import Guard
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.topics import lineage
from torchlint.flow.topics.gradient_events import SeveredBackward
from torchlint.flow.values import (
    EITHER,
    Const,
    Device,
    External,
    Object,
    Parameter,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
    constant,
)
from torchlint.knowledge import training

_MAX_STEPS = 200
_GRAD_OFF = "this forward pass runs with grad off"


class _Cut(NamedTuple):
    site: Site
    how: str
    leaf: Tensor | None = None
    """A tensor after the cut that is made to require grad."""
    is_of_graph: bool = True
    """False if what is wrapped may be plain data, as an input is whose gradient is wanted."""


class _Cuts(Struct):
    """The cuts that a tensor's operation does not show."""

    of: dict[Value, _Cut] = {}
    forced: dict[Value, tuple[Site, tuple[Guard, ...]]] = {}
    """Where `requires_grad = True` is assigned. That raises for a tensor which has a graph."""


class _ConnectedError(Exception):
    """Some path may lead to a weight."""


@watch.module_call
def _run_without_grad(m: Machine, module: Object, call: Invocation, result: Value) -> None:
    if not m.forward and m.grad is False and module.net and not module.net.kind.endswith("Loss"):
        cuts = m.ledger(_Cuts).of
        for leaf in leaves(result, 2):
            if isinstance(leaf, Tensor) and not leaf.graph:
                cuts[leaf] = _Cut(call.site, _GRAD_OFF)


@watch.library_call(training.REWRAPS)
def _rewrap(m: Machine, name: str, call: Invocation, result: Value) -> None:
    given, asked = call.get(0, "data"), constant(call.keywords.get("requires_grad"))
    if given and asked and isinstance(result, Tensor) and not result.is_made_up:
        cut = _Cut(call.site, "`Variable` makes a new tensor without the graph", result if asked.value else None)
        m.ledger(_Cuts).of[result] = cut._replace(is_of_graph=bool(given.graph))


@watch.attribute_write
def _force(m: Machine, holder: Value, name: str, value: Value, site: Site) -> None:
    if name == "requires_grad" and isinstance(value, Const) and value.value is True:
        is_input = isinstance(holder, Parameter) or (isinstance(holder, Tensor) and holder.is_made_up)
        if not is_input:
            m.ledger(_Cuts).forced[holder] = site, m.guards


@watch.library_call("torch.Tensor.backward")
def _backward(m: Machine, name: str, call: Invocation, result: Value) -> None:
    loss = call.args[0] if len(call.args) == 1 else None
    if not isinstance(loss, Tensor) or m.forward:
        return
    try:
        cut = _Tracer(m.ledger(_Cuts).of, has_grad=m.grad is not False).trace(loss, is_loss=True)
    except _ConnectedError:
        cut = None
    forced = m.ledger(_Cuts).forced
    site, guards = forced.get(loss) or forced.get(loss.base or loss) or (None, ())
    if cut is None and site and all(guard in m.guards for guard in guards):
        cut = _Cut(site, "only a tensor without a graph accepts this assignment", loss)
    # Under a condition, shared code may go on to the backward pass only when it has grad on.
    if cut and (cut.how != _GRAD_OFF or all(guard.is_default and not guard.origin for guard in m.guards)):
        is_itself = cut.leaf is not None and cut.leaf in _views(loss)
        m.emit(SeveredBackward(call.site, cut.site, cut.how, cut.leaf is not None, is_itself))


def _views(tensor: Tensor) -> list[Tensor]:
    return [tensor, *(_views(tensor.base) if isinstance(tensor.base, Tensor) else ())]


class _Tracer(Struct):
    known: dict[Value, _Cut]
    has_grad: bool
    steps: int = 0

    def trace(self, value: Value, is_loss: bool = False) -> _Cut | None:
        """The cut that a value comes from. None for plain data, which never had a graph."""
        self.steps += 1
        if isinstance(value, (Const, Plain, Device, External)):
            return None
        if self.steps > _MAX_STEPS or isinstance(value, Parameter):
            raise _ConnectedError
        if isinstance(value, Seq) and value.items:
            return self._first(value.items)
        if isinstance(value, Unknown) and not (self.has_grad or value.graph):
            return None
        if not isinstance(value, Tensor):
            raise _ConnectedError
        cut = self._trace_tensor(value, is_loss)
        if cut is None and value.wants_grad:
            raise _ConnectedError
        return cut._replace(leaf=value) if cut and value.wants_grad and not cut.leaf else cut

    def _trace_tensor(self, tensor: Tensor, is_loss: bool) -> _Cut | None:
        operation = tensor.operation
        if (cut := self.known.get(tensor)) and (cut.is_of_graph or (is_loss and cut.leaf)):
            return cut
        if tensor.base is not None:
            if tensor.graph != tensor.base.graph:  # something was written into it
                raise _ConnectedError
            return self.trace(tensor.base, is_loss)
        if operation is None:
            if tensor.is_detached or not (self.has_grad or tensor.graph):
                return None
            raise _ConnectedError
        name, call = lineage.short_name(operation), operation.call
        if not tensor.graph and tensor.history and graph_of(*call.values()):
            return _Cut(call.site, "only the `.data` of this result is used")
        if name in training.CUTS_GRAPH and not tensor.graph:
            is_of_numbers = is_loss and bool(call.args) and not tensor.is_made_up
            has_lost = is_of_numbers or bool(graph_of(*call.args))
            return _Cut(call.site, f"the result of `{name}` has no graph") if has_lost else None
        if name == EITHER:
            cuts = [self.trace(option, is_loss) for option in call.args]
            if any(cuts) and not all(cuts):
                raise _ConnectedError
            return cuts[0]
        is_layer = operation.name.startswith("torch.nn.") and name[:1].isupper()
        is_operator = not name.isidentifier()
        if (is_layer and not name.endswith("Loss")) or not (operation.name.startswith("torch.") or is_operator):
            raise _ConnectedError
        if tensor.graph - graph_of(*call.values()):
            raise _ConnectedError
        return self._first(call.values())

    def _first(self, values: list[Value]) -> _Cut | None:
        cuts = [cut for value in values if (cut := self.trace(value))]
        return max(cuts, key=lambda cut: cut.leaf is not None, default=None)
