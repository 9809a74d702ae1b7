"""Walks one file: its top level as `__main__`, then each of its functions that this did not reach."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from torchlint.findings import Site
from torchlint.flow import attributes, calls, expressions, graphs, imports, instances, loops, modules, watch
from torchlint.flow.context import Frame, Root
from torchlint.flow.events import Rng
from torchlint.flow.invocation import Invocation
from torchlint.flow.ledgers import Definition
from torchlint.flow.library import environment
from torchlint.flow.machine import CUDA_START, GRAD, Activation, Machine
from torchlint.flow.record import Run, Runs
from torchlint.flow.values import (
    CHANGEABLE,
    Class,
    Const,
    External,
    Function,
    Generator,
    Instance,
    Plain,
    Tensor,
    Value,
    options,
)
from torchlint.knowledge import ecosystem
from torchlint.knowledge.shell import VISIBLE_DEVICES
from torchlint.launch.groups import device_count
from torchlint.launch.model import Launch
from torchlint.program import shapes
from torchlint.program.resolver import Location
from torchlint.syntax import ir

_CALLED_NAME_BACKWARDS = re.compile(r"\((\w+)\b(?! fed)")  # a pattern that starts with a literal is far quicker


def walk_file(path: str, others: Runs, launches: Sequence[Launch] = ()) -> Run:
    watch.load_topics()
    run = Run(path, others, launches)
    module = None if run.is_shell else others.project.sources.module(path)
    if module is None:
        return run
    folder, name = os.path.split(path)
    is_in_package = others.project.resolver.is_package(folder)
    is_script = bool(launches) or shapes.is_script(path, module, others.project.text(path), is_in_package)
    m = Machine(others.project, run, is_lazy=not is_script)
    if is_script:
        m.loaded.search_path.append(folder)
    else:
        m.budget.tighten()
    _inherit_environment(m)
    imports.load(m, Location(path, folder if name == "__init__.py" else None), "__main__", None)
    if not launches:
        _Roots(m, is_script).walk_all()
    _dismantle(m)
    return run


def _dismantle(m: Machine) -> None:
    """Break the main cycles, so that the values are freed at once. Finding them later would cost far more."""
    for namespace in m.loaded.namespaces.values():
        namespace.scope.clear()
        namespace.submodules.clear()
    for cls in m.loaded.classes:
        cls.attributes.clear()
        cls.attributes.cls = None
        cls.mro.clear()
    vars(m).clear()


def _inherit_environment(m: Machine) -> None:
    """Launches that differ only in which GPUs they show are alike, and the first one stands for them."""
    each = [dict(launch.environment) for launch in m.run.launches]
    for name, word in {name: word for variables in reversed(each) for name, word in variables.items()}.items():
        texts = {variables[name].known if name in variables else None for variables in each}
        is_alike = name == VISIBLE_DEVICES and len(set(map(device_count, m.run.launches))) == 1
        value: Value = Plain()
        if word.known is not None and (len(texts) == 1 or is_alike):
            is_default = len(texts) > 1 or any(variables[name].is_default for variables in each)
            value = Const(word.text, CHANGEABLE if is_default else None)
        environment.inherit(m, name, value, word.site)


class _Roots:
    def __init__(self, m: Machine, is_script: bool) -> None:
        self.m = m
        self.grad = m.state[GRAD]
        self.cuda_start = None if is_script else m.state.get(CUDA_START)
        self.seeds: dict[object, object] = {generator: m.state.get(generator) for generator in Rng}
        self.instances: dict[Class, Instance] = {}

    def walk_all(self) -> None:
        m = self.m
        called = {name[::-1] for name in _CALLED_NAME_BACKWARDS.findall(m.project.text(m.run.path)[::-1])}
        walked: set[int] = set()
        m.budget.tighten()
        # Walking a function can define more. Callers go first, so that callees get real arguments.
        while pending := [d for start, d in m.loaded.definitions.items() if start not in walked]:
            for definition in sorted(pending, key=lambda d: d.node.name != "__init__" and d.node.name in called):
                walked.add(definition.node.start)
                if (m.run.path, definition.node.start) not in m.run.reached:
                    self._walk(definition)

    def _walk(self, definition: Definition) -> None:
        m, node, cls = self.m, definition.node, definition.scope.cls
        site = Site(m.run.path, node.start, node.end)
        hook_grad = _grad_in_hook(cls, node.name) if cls else None
        is_disguised = any(isinstance(x, Function) and x.is_disguised for x in options(definition.value))
        is_special = node.name.startswith("__") or node.name == "forward"
        may_be_hook = is_disguised or bool(cls and (is_special or instances.has_hidden_base(cls)))
        is_test = node.name.startswith("test") and (
            shapes.is_test_file(site.path) or bool(cls and "unittest.TestCase" in cls.library_bases)
        )
        m.scope, m.frame, m.activation = definition.scope, Frame(None, None, site.path, None), Activation()
        m.root = Root(site, node.name, hook_grad is not None, is_test, may_be_hook)
        grad = self.grad if hook_grad is None else Const(hook_grad)
        self._reset(grad)

        call = Invocation(site, keywords=self._annotated(node), more_args=m.unknown(), more_keywords=m.unknown())
        if cls is None:
            result = calls.call(m, definition.value, call)
        elif node.name == "__init__":
            result = self.instances[cls] = instances.construct(m, cls, call)
        else:
            if cls not in self.instances:
                with m.run.muted():
                    unknown = Invocation(site, more_args=m.unknown(), more_keywords=m.unknown())
                    self.instances[cls] = instances.construct(m, cls, unknown)
                self._reset(grad)
            method = attributes.get(m, self.instances[cls], node.name, node)
            result = method if _is_property(definition) else calls.call(m, method, call)
        if isinstance(result, Generator):
            result = loops.element(m, result, site)
        graphs.return_to_unknown(m, result, m.forwards)

    def _reset(self, grad: Value) -> None:
        m = self.m
        m.state = m.initial_state()
        m.state.update({GRAD: grad, CUDA_START: self.cuda_start, **self.seeds})
        m.forwards, m.guards, m.stop = [], (), None
        m.remembered.outcomes.clear()
        m.is_program = False
        m.latest.backward = m.latest.clock_read = 0

    def _annotated(self, node: ir.Function) -> dict[str, Value]:
        """The parameters whose annotations say that they are modules or tensors."""
        known: dict[str, Value] = {}
        for parameter in node.parameters:
            if isinstance(parameter.annotation, (ir.Name, ir.Attribute)) and not parameter.kind.startswith("*"):
                match expressions.evaluate(self.m, parameter.annotation):
                    case External(name="torch.Tensor"):
                        known[parameter.name] = Tensor()
                    case External(name="torch.nn.Module"):
                        known[parameter.name] = module = self.m.unknown()
                        modules.recognise(module)
        return known


def _is_property(definition: Definition) -> bool:
    return any(isinstance(x, Function) and x.binding == "property" for x in options(definition.value))


def _grad_in_hook(cls: Class, name: str) -> bool | None:
    return next(
        (ecosystem.HOOKS[base][name] for base in cls.library_bases if name in ecosystem.HOOKS.get(base, ())), None
    )
