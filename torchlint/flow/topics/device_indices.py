"""GPUs that are asked for by number, while it is known how many are visible."""

from __future__ import annotations

from torchlint.findings import Site
from torchlint.flow import gpu, watch
from torchlint.flow.certainty import by_default
from torchlint.flow.events import DeviceList, Event
from torchlint.flow.invocation import Invocation
from torchlint.flow.library import environment
from torchlint.flow.machine import Machine
from torchlint.flow.values import NONE, Device, Origin, Seq, Value, text_of
from torchlint.knowledge.distributed import RANK_OPTIONS
from torchlint.knowledge.pytorch import WRAPPERS
from torchlint.knowledge.shell import VISIBLE_DEVICES


class MissingGpu(Event):
    index: int
    chosen_by: Origin | None
    visible: DeviceList
    is_latent: bool
    """The index exists, but it comes from an option that cannot work for a later GPU."""


class _Counted(set[Origin]):
    """The options whose GPUs are counted. An index from one is a position in its list."""


def _use(m: Machine, site: Site, device: Device | None) -> None:
    if not isinstance(device, gpu.NumberedGpu) or device.index is None:
        return
    visible = environment.visible_devices(m)
    if visible is None or not visible.count:
        return
    is_missing = device.index >= visible.count
    if is_missing or _fails_for_other_values(m, device.chosen_by, visible):
        m.emit(MissingGpu(site, device.index, device.chosen_by, visible, is_latent=not is_missing))


watch.gpu_use(_use)


def _fails_for_other_values(m: Machine, index: Origin | None, visible: DeviceList) -> bool:
    if index is None or not index.option or index.option in RANK_OPTIONS or index in m.ledger(_Counted):
        return False
    if visible.origin is None:
        return visible.count == 1 and not environment.is_inherited(m, VISIBLE_DEVICES)
    listed = (text_of(environment.read(m, VISIBLE_DEVICES)) or "").split(",")
    return index == visible.origin and all(item.strip() == str(position) for position, item in enumerate(listed))


@watch.library_call("builtins.len")
def _count(m: Machine, name: str, call: Invocation, result: Value) -> None:
    if result.origin:
        m.ledger(_Counted).add(result.origin)


@watch.library_call(WRAPPERS)
def _wrap(m: Machine, name: str, call: Invocation, result: Value) -> None:
    ids = by_default(call.get(1, "device_ids") or NONE)
    for index in ids.items if isinstance(ids, Seq) and ids.is_exact else ():
        _use(m, call.site, gpu.as_device(index))


@watch.library_call("torch.load")
def _load(m: Machine, name: str, call: Invocation, result: Value) -> None:
    _use(m, call.site, gpu.as_device(call.get(1, "map_location")))
