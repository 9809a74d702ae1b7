"""Tells optimizers, schedulers and scalers apart, and which weights each is about."""

from __future__ import annotations

from msgspec import Struct

from torchlint.flow import modules
from torchlint.flow.library.dispatch import WEIGHTS
from torchlint.flow.topics.gradient_events import Action, Owner, Scaler
from torchlint.flow.values import Class, Const, Foreign, Instance, Mapping, Object, OneOf, Parameter, Seq, Tensor, Value
from torchlint.knowledge import lookup
from torchlint.knowledge.pytorch import OPTIMIZER
from torchlint.knowledge.traits import Trait


class Cast(Struct):
    """The part that each value plays. Values are the keys, so none is freed and its `id` given to another."""

    owners: dict[Value, Owner] = {}
    scalers: dict[Value, Scaler] = {}
    schedulers: dict[Value, list[Owner]] = {}
    scaled: dict[Value, Scaler] = {}
    """The losses that a scaler has multiplied."""
    summands: dict[Value, list[Value]] = {}
    """What is in each scaled loss, and in each result of `sum`."""
    lent: dict[Value, bool] = {}
    """What unseen code got before it showed itself to be an owner, and whether that was in a loop."""
    tokens: dict[Value, int] = {}
    backward: Action | None = None

    def token(self, value: Value) -> int:
        return self.tokens.setdefault(value, len(self.tokens))

    def scaler(self, value: Value) -> Scaler:
        return self.scalers.setdefault(value, Scaler(is_lent=value in self.lent))

    def owner(self, value: Value) -> Owner:
        owner = self.owners.get(value)
        if owner is None:
            owner = self.owners[value] = Owner(is_optimizer=is_optimizer(value))
            owner.is_lent, owner.is_lent_in_loop = value in self.lent, self.lent.get(value, False)
            self._weigh(owner, value.attributes.get(WEIGHTS, value) if isinstance(value, Object) else value)
        elif isinstance(value, Object) and value.net:
            self._weigh(owner, value)  # it may have new parts
        if isinstance(value, Object):
            owner.is_optimizer |= acts_as_optimizer(value)
            owner.uncalled = frozenset(value.attributes.keys() & ("step", "zero_grad"))
        return owner

    def _weigh(self, owner: Owner, given: Value) -> None:
        holders = _holders(given)
        known = [x for x in holders if isinstance(x, Tensor) or (isinstance(x, Object) and x.net)]
        owner.weights = frozenset(self.token(part) for holder in known for part in (holder, *modules.tree(holder)))
        owner.is_complete = bool(holders) and all(
            isinstance(x, Parameter) or (isinstance(x, (Instance, Foreign)) and x.net) for x in holders
        )


def _holders(given: Value, depth: int = 5) -> list[Value]:
    """The modules and tensors in an optimizer's first argument, and whatever else is there that we cannot read."""
    inner: list[Value] = []
    if isinstance(given, Seq):
        inner = given.items
    elif isinstance(given, OneOf):
        inner = [option for option in given.options if not isinstance(option, Const)]
    elif isinstance(given, Mapping) and "params" in given.entries:
        inner = [given.entries["params"]]
    if inner and depth:
        return [holder for part in inner for holder in _holders(part, depth - 1)]
    return [given.owner if isinstance(given, Parameter) and given.owner else given]


def is_optimizer(value: Value) -> bool:
    if isinstance(value, Instance):
        return is_optimizer_class(value.cls)
    return isinstance(value, Foreign) and value.kind == OPTIMIZER


def acts_as_optimizer(value: Value) -> bool:
    return is_optimizer(value) or (isinstance(value, Object) and "param_groups" in value.attributes)


def is_optimizer_class(cls: Class) -> bool:
    return any(Trait.MAKES_OPTIMIZER in lookup.traits(base) for base in cls.library_bases)


def has_own(receiver: Value, method: str) -> bool:
    """Whether the project defines the method, so that the walk has seen what it does."""
    return isinstance(receiver, Instance) and receiver.cls.find(method) is not None
