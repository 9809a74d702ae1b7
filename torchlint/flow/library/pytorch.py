"""The torch calls whose meaning depends on their arguments."""

from __future__ import annotations

from dataclasses import replace

from msgspec import structs

from torchlint.flow import calls, conditions, gpu, graphs, modules, tensors
from torchlint.flow.certainty import by_default
from torchlint.flow.events import DeviceList, Mark, Step, Wrap
from torchlint.flow.invocation import Invocation
from torchlint.flow.library import environment
from torchlint.flow.library.dispatch import WEIGHTS
from torchlint.flow.library.handlers import handles
from torchlint.flow.machine import CUDA_START, CURRENT_DEVICE, DEFAULT_DEVICE, GRAD, QUEUE, Machine
from torchlint.flow.values import (
    CPU,
    GPU,
    HAS_GPU,
    NONE,
    TRUE,
    Const,
    External,
    Foreign,
    Function,
    GradMode,
    Instance,
    Object,
    Parameter,
    Partial,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
    constant,
    options,
)
from torchlint.knowledge.pytorch import GRAPH_CAPTURE, OPTIMIZER


@handles("torch.{cuda,accelerator}.is_available")
def _is_available(m: Machine, call: Invocation) -> Value:
    asks_nvml = environment.read(m, "PYTORCH_NVML_BASED_CUDA_CHECK")
    if not (asks_nvml and asks_nvml.value == "1"):
        gpu.start_cuda(m, call.site, is_query=True)
    return Const(True, HAS_GPU)


@handles("torch.cuda.is_initialized")
def _is_initialized(m: Machine, call: Invocation) -> Value:
    start = m.state.get(CUDA_START)
    is_certain = start and not start.is_query and all(guard in m.guards for guard in start.guards)
    return TRUE if is_certain else Plain()


@handles("torch.cuda.synchronize")
def _synchronize(m: Machine, call: Invocation) -> Value:
    """It waits for one device only: by default the current one."""
    gpu.start_cuda(m, call.site, is_query=True)
    is_first = not call.values() and not m.state.get(CURRENT_DEVICE)
    elsewhere = tuple(work for work in m.state[QUEUE] if is_first and work.device.index and not work.device.varies)
    if elsewhere:
        m.write(m.state, QUEUE, elsewhere)
    else:
        gpu.wait(m)
    return NONE


@handles("torch.cuda.device")
def _in_device(m: Machine, call: Invocation) -> None:
    m.write(m.state, CURRENT_DEVICE, gpu.indexed_gpu(call.get(0, "device"), call.site_of(0, "device")))


@handles("torch.device")
def _device(m: Machine, call: Invocation) -> Value:
    given = call.get(0, "type") or NONE
    named = gpu.as_device(given)
    if named and named.is_gpu and (index := call.get(1, "index")):
        return gpu.indexed_gpu(index, call.site)
    return named or gpu.SOME_GPU


@handles("torch.cuda.set_device")
def _set_device(m: Machine, call: Invocation) -> Value:
    device = gpu.indexed_gpu(call.get(0, "device"), call.site_of(0, "device"))
    gpu.start_cuda(m, call.site, device)
    m.write(m.state, CURRENT_DEVICE, device)
    return NONE


@handles("torch.set_default_{device,tensor_type}")
def _set_default_device(m: Machine, call: Invocation) -> Value:
    given = call.get(0) or NONE
    spelled = given.name if isinstance(given, External) else getattr(given, "value", None)
    is_gpu_type = isinstance(spelled, str) and spelled.startswith("torch.cuda.")
    m.write(m.state, DEFAULT_DEVICE, GPU if is_gpu_type else gpu.as_device(given) or CPU)
    return NONE


@handles("torch.{amp.,}autocast")
def _autocast(m: Machine, call: Invocation) -> None:
    device = gpu.as_device(call.get(0, "device_type"))
    if device and device.is_gpu and device.is_certain:
        gpu.start_cuda(m, call.site, is_query=True)


@handles(GRAPH_CAPTURE)
def _capture(m: Machine, call: Invocation) -> Value:
    gpu.start_cuda(m, call.site)
    return Foreign(m.time, GRAPH_CAPTURE)


@handles("torch.enable_grad")
def _enable_grad(m: Machine, call: Invocation) -> Value:
    return GradMode(TRUE)


@handles("torch.set_grad_enabled torch._C._set_grad_enabled")
def _set_grad_enabled(m: Machine, call: Invocation) -> Value:
    verdict = conditions.truth(call.get(0, "mode") or Plain())
    mode = GradMode(verdict or m.unknown(), previous=m.state[GRAD])
    m.write(m.state, GRAD, mode.enabled)
    if call.is_statement:
        m.activity.append(Mark.UNKNOWN_CODE)  # a block around this would undo it
    return mode


@handles("torch.is_grad_enabled")
def _is_grad_enabled(m: Machine, call: Invocation) -> Value:
    if m.forward:
        m.forward.output_depends_on_grad = True
    m.activity.append(Mark.UNKNOWN_CODE)
    return Plain() if m.grad is None or m.root else Const(m.grad)


@handles("torch.autograd.Variable torch.as_tensor")
def _variable(m: Machine, call: Invocation) -> Value:
    result = tensors.view(call.get(0, "data") or Plain())
    result.wants_grad |= tensors.asks_for_grad(call)
    if "device" in call.keywords:
        result.device = tensors.move(m, result.device, "to", structs.replace(call, args=[], node=None))
    return result


@handles("torch.nn.Parameter")
def _parameter(m: Machine, call: Invocation) -> Value:
    weight = Parameter(device=gpu.common_device(call.args[:1]))
    modules.set_trainable(m, weight, call.get(1, "requires_grad") or TRUE)
    weight.wants_grad = not weight.is_frozen
    return weight


@handles("torch.{load,jit.load}")
def _load(m: Machine, call: Invocation) -> Value:
    loaded = m.unknown()
    loaded.is_unpickled = True
    return loaded


@handles("torch.where")
def _where(m: Machine, call: Invocation) -> None:
    if len(call.values()) == 1:
        graphs.read(m, *call.values())


@handles("torch.utils.checkpoint.checkpoint")
def _checkpoint(m: Machine, call: Invocation) -> Value:
    inner = call.without_first()
    inner.keywords = {name: value for name, value in call.keywords.items() if name != "use_reentrant"}
    return calls.call(m, call.get(0, "function") or m.unknown(), inner)


@handles("torch.compile torch.jit.script")
def _compile(m: Machine, call: Invocation) -> Value | None:
    given = call.get(0)
    if isinstance(given, Function):
        return replace(given, is_compiled=True)
    return given or External("torch.compile")


@handles(f"{OPTIMIZER}.step")
def _step(m: Machine, call: Invocation) -> Value:
    closure = call.get(1, "closure")
    result: Value = NONE
    if isinstance(closure, (Function, Partial)):
        result = calls.call_with(m, closure, call)
        gpu.wait(m)  # L-BFGS reads the loss
    if m.latest.backward or m.has_lost_sight:
        m.emit(Step(call.site, _holds_only_inputs(call.args[0])))
    return result


def _holds_only_inputs(optimizer: Value) -> bool:
    given = optimizer.attributes.get(WEIGHTS) if isinstance(optimizer, Object) else None
    return isinstance(given, Seq) and given.is_exact and all(type(item) is Tensor for item in given.items)


@handles("torch.nn.DistributedDataParallel")
def _distribute(m: Machine, call: Invocation) -> None:
    _recognise(call.get(0, "module") or NONE)


@handles("torch.nn.DataParallel")
def _data_parallel(m: Machine, call: Invocation) -> Value:
    module = call.get(0, "module") or m.unknown()
    _recognise(module)
    ids = call.get(1, "device_ids")
    listed = _device_list(call, ids)
    if not call.more_keywords:
        m.emit(Wrap(call.site, listed, environment.visible_devices(m), call.node is None, _has_own_module(module)))
    for option in options(module):
        if isinstance(option, Object) and option.net and call.site not in option.net.wraps:
            option.net.wraps += (call.site,)
    gpu.start_cuda(m, call.site)
    first: list[Value] = [Const(listed.first)] if listed and listed.first and not listed.origin else []
    calls.call_method(m, module, "cuda", Invocation(call.site, first))
    return module


def _has_own_module(model: Value) -> bool:
    return any(isinstance(x, Instance) and "module" in x.attributes for x in options(model))


def _recognise(module: Value) -> None:
    for option in options(module):
        if isinstance(option, Unknown) and not option.net:
            modules.recognise(option)


def _device_list(call: Invocation, ids: Value | None) -> DeviceList | None:
    known = by_default(ids or NONE)
    if not (isinstance(known, Seq) and known.is_exact and known.items):
        return None
    first = constant(known.items[0])
    origin = known.origin or (ids.origin if ids is not known and ids else None)
    index = first.value if first and isinstance(first.value, int) and not first.origin else None
    return DeviceList(len(known.items), call.site_of(1, "device_ids"), origin, index)
