"""Libraries that call on into the user's code."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from torchlint.flow import calls, containers, gpu, graphs, loops, modules, randomness, ranks, unknown
from torchlint.flow.certainty import soften
from torchlint.flow.events import ProcessLaunch, RankSetup, Step
from torchlint.flow.invocation import Invocation
from torchlint.flow.library.arguments import from_command_line
from torchlint.flow.library.command_line import may_be_given
from torchlint.flow.library.handlers import handles
from torchlint.flow.machine import Arm, Machine
from torchlint.flow.values import (
    NONE,
    TRUE,
    Class,
    CommandGroup,
    Const,
    Decorator,
    Function,
    Instance,
    Mapping,
    Object,
    Origin,
    Plain,
    Seq,
    Tensor,
    Unknown,
    Value,
    options,
    text_of,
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
    was_in_child, m.is_in_child = m.is_in_child, True
    with gpu.set_aside(m):
        calls.call(m, target or m.unknown(), child)
    m.is_in_child = was_in_child
    return Plain()


@handles("torch.multiprocessing.{spawn,spawn.spawn,start_processes}")
def _spawn(m: Machine, call: Invocation) -> Value:
    spawn = m.emit(RankSetup(call.site))
    forks = text_of(call.get(5, "start_method")) == "fork"
    with nullcontext() if forks else randomness.fresh_interpreter(m, spawn):
        return _run_in_child(m, call, call.get(0, "fn"), [ranks.new(m)], call.get(1, "args"))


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
        defaults.update({name: Plain() for name in defaults if may_be_given(m, name)})
        return calls.call(m, replace(command, defaults=defaults), Invocation(call.site))

    m.is_program |= not m.is_lazy
    given = call.get(0, "component") or NONE
    commands = list(given.entries.values()) if isinstance(given, Mapping) else [given]
    return m.fork([Arm(partial(run, command)) for command in commands or [NONE]])


@handles("lightning.Trainer.fit")
def _fit(m: Machine, call: Invocation) -> Value:
    given = call.without_first().values()
    if given and isinstance(given[0], Unknown):
        modules.recognise(given[0])
        randomness.confirm_model(m, given[0])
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
            graphs.return_to_unknown(m, result, m.forwards[first:])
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


@handles("hydra.utils.instantiate")
def _instantiate(m: Machine, call: Invocation) -> Value:
    return unknown.call_value(m, Plain(), call, "")


@handles("threading.Thread")
def _thread(m: Machine, call: Invocation) -> Value:
    """Grad mode belongs to a thread, and is on in a new one."""
    given = containers.to_seq(m, call.get(3, "args") or Seq([]))
    if not given.is_exact or "kwargs" in call.keywords:
        return unknown.call_anything(m, "", call, is_imported=True, is_function=False)
    with m.grad_mode(TRUE):
        m.fork([Arm(partial(calls.call, m, call.get(1, "target") or NONE, Invocation(call.site, given.items)))])
    return Plain()


@handles("typer.Typer")
def _typer(m: Machine, call: Invocation) -> Value:
    return CommandGroup(None)


@handles("click.group")
def _click_group(m: Machine, call: Invocation) -> Value:
    return Decorator(CommandGroup)


@handles("click.option")
def _click_option(m: Machine, call: Invocation) -> Value | None:
    flag = next((text for text in map(text_of, call.args) if text and text.startswith("--")), None)
    default = call.keywords.get("default")
    if flag is None or default is None:
        return None

    def give_default(command: Value) -> Value:
        if not isinstance(command, Function):
            return command
        name = flag[2:].replace("-", "_")
        given = {name: Plain() if may_be_given(m, name) else soften(default, Origin(flag, call.site))}
        return replace(command, defaults={**command.defaults, **given})

    return Decorator(give_default)
