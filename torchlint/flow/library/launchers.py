"""Libraries that call on into the user's code."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from torchlint.flow import calls, containers, graphs, loops
from torchlint.flow.events import ProcessLaunch, Step
from torchlint.flow.invocation import Invocation
from torchlint.flow.library.arguments import from_command_line
from torchlint.flow.library.handlers import handles
from torchlint.flow.machine import CUDA_START, QUEUE, Arm, Machine
from torchlint.flow.values import (
    NONE,
    Class,
    Const,
    Function,
    Instance,
    Mapping,
    Object,
    Origin,
    Plain,
    Seq,
    Tensor,
    Value,
    options,
    soften,
)
from torchlint.knowledge import ecosystem


def _run_in_child(m: Machine, call: Invocation, target: Value | None, first: list[Value], args: Value | None) -> Value:
    m.emit(ProcessLaunch(call.site))
    given = containers.to_seq(m, args or Seq([]))
    child = (
        Invocation(call.site, first + given.items) if given.is_exact else Invocation(call.site, first, {}, m.unknown())
    )
    keywords = call.keywords.get("kwargs")
    if keywords:
        child.keywords = dict(keywords.entries) if isinstance(keywords, Mapping) else {}
        child.more_keywords = None if isinstance(keywords, Mapping) and keywords.is_exact else m.unknown()
    parent = {key: m.state.get(key) for key in (CUDA_START, QUEUE)}
    was_in_child, m.is_in_child = m.is_in_child, True
    m.write(m.state, CUDA_START, None)
    calls.call(m, target or m.unknown(), child)
    m.is_in_child = was_in_child
    for key, value in parent.items():
        m.write(m.state, key, value)
    return Plain()


@handles("torch.multiprocessing.{spawn,spawn.spawn,start_processes}")
def _spawn(m: Machine, call: Invocation) -> Value:
    return _run_in_child(m, call, call.get(0, "fn"), [Plain()], call.get(1, "args"))


@handles("{torch.,}multiprocessing.Process")
def _process(m: Machine, call: Invocation) -> Value:
    return _run_in_child(m, call, call.get(1, "target"), [], call.get(3, "args"))


@handles("accelerate.notebook_launcher")
def _notebook_launcher(m: Machine, call: Invocation) -> Value:
    return _run_in_child(m, call, call.get(0, "function"), [], call.get(1, "args"))


@handles("fire.Fire tyro.cli jsonargparse.CLI")
def _fire(m: Machine, call: Invocation) -> Value | None:
    def run(command: Value) -> Value:
        if isinstance(command, Class):
            return from_command_line(m, command, call)
        if not isinstance(command, Function):
            return NONE
        site = command.site
        defaults = {name: soften(value, Origin(f"--{name}", site)) for name, value in command.defaults.items()}
        return calls.call(m, replace(command, defaults=defaults), Invocation(call.site))

    given = call.get(0, "component") or NONE
    commands = list(given.entries.values()) if isinstance(given, Mapping) else [given]
    return m.fork([Arm(partial(run, command)) for command in commands or [NONE]])


@handles("lightning.Trainer.fit")
def _fit(m: Machine, call: Invocation) -> Value:
    given = call.without_first().values()
    for value in reversed(given):  # the data comes before the model that uses it
        for option in options(value):
            if isinstance(option, Instance) and any(base in ecosystem.HOOKS for base in option.cls.library_bases):
                _run_hooks(m, option, call)
            elif isinstance(option, Object):
                loops.element(m, option, call.site)
    m.emit(Step(call.site))
    return NONE


def _run_hooks(m: Machine, instance: Instance, call: Invocation) -> None:
    hooks = {name: grad for base in instance.cls.library_bases for name, grad in ecosystem.HOOKS.get(base, {}).items()}
    for name, grad in hooks.items():
        if instance.cls.find(name):
            first = len(m.forwards)
            batch: list[Value] = [Tensor()] if name.endswith("_step") else []
            with m.grad_mode(Const(grad)):
                result = calls.call_method(m, instance, name, Invocation(call.site, batch, more_args=m.unknown()))
            graphs.escape(m, result)
            for forward in m.forwards[first:]:
                forward.top.escapes |= forward.top.is_stored
            if name.endswith("dataloader"):
                loops.element(m, result, call.site)


@handles("accelerate.Accelerator.prepare lightning.Fabric.{setup,setup_dataloaders,setup_module}")
def _prepare(m: Machine, call: Invocation) -> Value:
    given = call.args[1:]
    for value in given:
        for option in options(value):
            if isinstance(option, Object) and option.net:
                calls.call_method(m, option, "to", Invocation(call.site, [Plain()]))
    return m.unknown() if call.more_args else given[0] if len(given) == 1 else Seq(given)


@handles("apex.amp.initialize")
def _apex_initialize(m: Machine, call: Invocation) -> Value:
    return Seq(call.args[:2]) if len(call.args) > 1 else call.get(0) or NONE


@handles("apex.amp.scale_loss")
def _apex_scale(m: Machine, call: Invocation) -> Value:
    return call.get(0) or NONE
