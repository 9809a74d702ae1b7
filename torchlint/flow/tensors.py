"""Operations on tensors: what they do to graphs, devices and the GPU's queue."""

from __future__ import annotations

from dataclasses import replace

from torchlint.findings import Site
from torchlint.flow import gpu, graphs, modules, regions, watch
from torchlint.flow.certainty import is_always_off, soften
from torchlint.flow.contents import graph_of, leaves
from torchlint.flow.events import Backward, Mark, Step, WorkKind
from torchlint.flow.invocation import Invocation
from torchlint.flow.library import dispatch
from torchlint.flow.machine import Machine
from torchlint.flow.values import (
    CPU,
    GPU,
    NO_GRAPH,
    Const,
    Device,
    External,
    Object,
    Operation,
    Parameter,
    Plain,
    Seq,
    Tensor,
    Value,
    options,
)
from torchlint.knowledge import pytorch


def as_tensor(value: Value) -> Tensor:
    if isinstance(value, Tensor):
        return value
    tensor = Tensor(graph_of(value), gpu.common_device([value]))
    tensor.base = value
    return tensor


def view(source: Value) -> Tensor:
    tensor = as_tensor(source)
    result = Tensor(tensor.graph, tensor.device)
    result.is_mask, result.is_made_up = tensor.is_mask, tensor.is_made_up
    result.is_gradient, result.wants_grad = tensor.is_gradient, tensor.wants_grad
    result.base, result.history, result.is_detached = source, tensor.history, tensor.is_detached
    result.operation = tensor.operation
    return result


def combine(m: Machine, site: Site, operands: list[Value], kind: WorkKind = WorkKind.LIGHT) -> Tensor:
    """The result of an operation on these values."""
    result = Tensor(graph_of(*operands), gpu.common_device(operands))
    inputs = [
        x for operand in operands for x in options(operand) if not isinstance(x, (Const, Plain, External, Device))
    ]
    result.is_made_up = bool(inputs)
    result.is_detached = not result.graph and not any(map(regions.may_have_graph, inputs))
    note_use(m, result)
    for value in inputs:
        if isinstance(value, Tensor):
            result.is_made_up &= value.is_made_up
            result.is_gradient |= value.is_gradient
            result.wants_grad |= value.wants_grad
            result.history = result.history or value.history
        elif isinstance(value, Object) or any(
            isinstance(leaf, Object) or (isinstance(leaf, Tensor) and not leaf.is_made_up) for leaf in leaves(value)
        ):
            result.is_made_up = False
    gpu.queue(m, site, kind, result.device)
    return result


def asks_for_grad(call: Invocation) -> bool:
    return not is_always_off(call.keywords.get("requires_grad"))


def note_use(m: Machine, tensor: Value) -> None:
    if tensor.graph and not m.forward:
        m.activity.append(tensor.graph)


def mask(m: Machine, site: Site, operands: list[Value]) -> Tensor:
    result = combine(m, site, operands)
    graphs.mark_read(result.graph)
    result.graph, result.is_mask, result.is_detached = NO_GRAPH, True, True
    return result


def arithmetic(m: Machine, site: Site, op: str, left: Value, right: Value) -> Tensor:
    result = combine(m, site, [left, right], WorkKind.KERNEL if op == "@" else WorkKind.LIGHT)
    result.is_mask = op in "&|^" or all(isinstance(x, Tensor) and x.is_mask for x in (left, right))
    result.operation = Operation(op, Invocation(site, [left, right]))
    if op == "-" and not (isinstance(left, Tensor) and left.is_gradient):
        _note_descent(m, site, right)
    watch.arithmetic.tell(m, result)
    return result


def _note_descent(m: Machine, site: Site, change: Value) -> None:
    """Subtracting a gradient in a loop is an optimizer written by hand."""
    if isinstance(change, Tensor) and change.is_gradient and m.rounds:
        m.emit(Step(site))


def absorb(target: Value | None, source: Value) -> None:
    """Write into a tensor, and so into all that it is a view of."""
    graph = graph_of(source)
    while graph and isinstance(target, Tensor):
        target.graph |= graph
        target.is_detached = False
        target = target.base
    if graph and isinstance(target, Object):
        graphs.lend(graph - target.graph)
        target.graph |= graph


def index(m: Machine, tensor: Tensor, key: Value) -> Tensor:
    note_use(m, tensor)
    if not isinstance(key, Const) and any(_makes_wait(tensor, leaf) for leaf in leaves(key, 1)):
        gpu.wait(m)
    return view(tensor)


def _makes_wait(tensor: Tensor, key: Value) -> bool:
    """A mask must be counted on the host, and an index on the other side must be copied."""
    if isinstance(key, Tensor):
        on_cpu = (key.device == CPU) + (tensor.device == CPU)
        return on_cpu == 1 or (key.is_mask and not on_cpu)
    return tensor.device != CPU and (isinstance(key, Object) or (isinstance(key, Plain) and key.may_be_array))


def assign_into(m: Machine, tensor: Tensor, key: Value, value: Value) -> None:
    if not isinstance(value, Const):
        index(m, tensor, key)
    if tensor.device == CPU:
        graphs.read(m, value)
    absorb(tensor, value)


def get_attribute(m: Machine, tensor: Tensor, name: str) -> Value:
    if name == "requires_grad":
        for forward in tensor.graph:
            forward.top.output_depends_on_grad = True
        return soften(Const(True)) if isinstance(tensor, Parameter) else Plain()
    if name in pytorch.TENSOR_METADATA:
        return Plain()
    if name == "device":
        return tensor.device or m.unknown()
    if name == "grad_fn":
        graphs.lose(m, tensor.graph)
    result = view(tensor)
    if name in ("data", "grad"):
        result.history = tensor.graph or tensor.history
        result.graph, result.base, result.wants_grad = NO_GRAPH, None, False
        result.is_detached = True
        result.is_gradient |= name == "grad"
    return result


def set_attribute(m: Machine, tensor: Tensor, name: str, value: Value) -> None:
    if name != "requires_grad":
        if name not in ("data", "grad"):
            absorb(tensor, value)
    elif isinstance(tensor, Parameter):
        modules.set_trainable(m, tensor, value)
    else:
        tensor.wants_grad = not (isinstance(value, Const) and not value.value)
        tensor.is_detached &= not tensor.wants_grad


def call_method(m: Machine, tensor: Tensor, name: str, call: Invocation) -> Value:
    if name in pytorch.MOVING_METHODS:
        note_use(m, tensor)
        moved = view(tensor)
        moved.device = move(m, tensor.device, name, call)
        if name == "cpu":
            graphs.mark_read(tensor.graph)
        return moved
    match name:
        case "requires_grad_":
            set_attribute(m, tensor, "requires_grad", call.get(0, "requires_grad") or Const(True))
            return tensor
        case "detach_" if isinstance(tensor, Parameter):
            set_attribute(m, tensor, "requires_grad", Const(False))
            return tensor
        case "register_hook" | "retain_grad":
            graphs.lose(m, tensor.graph)
            m.activity.append(Mark.BACKWARD)
            m.side_effects += 1
            m.emit(Backward(call.site))
            return Plain()
        case "items" if not call.args:  # it is a dictionary of tensors
            return Seq([Seq([Plain(), view(tensor)])], is_exact=False)
        case "keys":
            return Plain()
        case "append" | "extend" | "update":
            absorb(tensor, combine(m, call.site, call.values()))
            return tensor
        case "copy_" if call.args and (gpu.device_of(call.args[0]) == CPU) != (tensor.device == CPU):
            gpu.wait(m)
        case "add_" | "sub_":
            for change in call.args:
                _note_descent(m, call.site, change)
    result = dispatch.call(m, f"torch.Tensor.{name}", call.with_first(tensor))
    if name.endswith("_") and not name.endswith("__"):
        absorb(tensor, result)
    if tensor.is_mask and isinstance(result, Tensor) and name in pytorch.RESHAPING_METHODS:
        result.is_mask = True
    return result


def move(m: Machine, source: Device | None, method: str, call: Invocation) -> Device | None:
    """Do `.to()`, `.cuda()` or the like, and return where the value is afterwards."""
    target = destination(method, call)
    if target is None:
        return source
    if target.is_gpu and target.is_certain:
        gpu.start_cuda(m, call.site, target)
    crosses = not (source and source.is_gpu) if target.is_gpu else source != CPU
    is_asynchronous = getattr(call.keywords.get("non_blocking"), "value", False) is True
    if crosses and not is_asynchronous:
        gpu.wait(m)
    return source if source and source.is_gpu and target.is_gpu and not target.is_certain else target


def destination(method: str, call: Invocation) -> Device | None:
    """The device that a call moves to. None if it only converts."""
    given = call.get(0, "device")
    site = call.site_of(0, "device")
    if method == "cpu":
        return CPU
    if method == "cuda":
        return gpu.indexed_gpu(given, site)
    if given is None:
        return None
    if graphs.is_tensor_like(given):
        return gpu.device_of(given)
    if types := [x.name for x in options(given) if isinstance(x, External)]:
        return GPU if any(name.startswith("torch.cuda.") for name in types) else None
    if method != "to":
        return None
    if named := gpu.as_device(given):
        return replace(named, site=site) if named.is_gpu else CPU
    is_dtype = call.node and call.node.args and getattr(call.node.args[0], "name", None) == "dtype"
    return None if is_dtype or isinstance(given, Const) else replace(gpu.SOME_GPU, site=site)
