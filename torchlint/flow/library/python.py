"""Built-in functions, and the parts of the standard library that pass values on."""

from __future__ import annotations

import os
from collections.abc import Callable

from torchlint.flow import calls, containers, gpu, graphs, loops, operators, tensors
from torchlint.flow.certainty import by_default, first_origin
from torchlint.flow.contents import clone, graph_of, leaves
from torchlint.flow.context import Loop
from torchlint.flow.invocation import Invocation
from torchlint.flow.joins import join
from torchlint.flow.library.handlers import HANDLERS, Handler, handles
from torchlint.flow.machine import GRAD, Machine
from torchlint.flow.managers import EXIT_STACK, ExitStack
from torchlint.flow.values import (
    NONE,
    Clock,
    Const,
    Enumerated,
    GradMode,
    Object,
    Partial,
    Plain,
    Seq,
    Tensor,
    Value,
    constant,
    text_of,
)
from torchlint.knowledge import standard

_MAX_RANGE = 16


def _conversion(convert: Callable[..., bool | int | float | str]) -> Handler:
    def handle(m: Machine, call: Invocation) -> Value | None:
        given = call.get(0)
        if isinstance(given, Clock) and convert is not str:
            return given
        if (known := constant(given)) is None or len(call.args) > 1:
            return None
        try:
            return Const(convert(known.value), known.origin)
        except (TypeError, ValueError, OverflowError):
            return None

    return handle


HANDLERS.update({f"builtins.{kind.__name__}": _conversion(kind) for kind in (int, float, str, bool)})
HANDLERS["pathlib.Path"] = _conversion(str)
HANDLERS["os.path.dirname"] = _conversion(os.path.dirname)
HANDLERS.update({f"os.path.{name}": _conversion(os.path.normpath) for name in ("abspath", "realpath", "normpath")})


@handles("os.path.join")
def _join_path(m: Machine, call: Invocation) -> Value | None:
    pieces = [text_of(arg) for arg in call.args]
    if not pieces or None in pieces or call.more_args:
        return None
    return Const(os.path.join(*(piece or "" for piece in pieces)), first_origin(*call.args))


@handles("builtins.len")
def _length(m: Machine, call: Invocation) -> Value | None:
    given = by_default(call.get(0) or NONE)
    if isinstance(given, Seq) and given.is_exact and given.items:
        return Const(len(given.items), given.origin)
    return Const(len(given.value), given.origin) if isinstance(given, Const) and isinstance(given.value, str) else None


@handles("builtins.range tqdm.trange numpy.arange")
def _range(m: Machine, call: Invocation) -> Value:
    graphs.read(m, *call.args)
    known = [constant(arg) for arg in call.args]
    bounds = [x.value for x in known if x and isinstance(x.value, int)]
    if 0 < len(bounds) == len(known) <= 2 and 0 < bounds[-1] - (bounds[0] if len(bounds) > 1 else 0) <= _MAX_RANGE:
        origin = first_origin(*filter(None, known))
        return Seq([Const(number, origin) for number in range(*bounds)], origin=origin)
    return Seq([Plain()], is_exact=False)


@handles("builtins.{list,tuple,set,frozenset} collections.deque")
def _collect(m: Machine, call: Invocation) -> Value:
    return containers.to_seq(m, call.args[0]) if call.args else containers.new_seq(m, [])


@handles("builtins.{sorted,reversed}")
def _reorder(m: Machine, call: Invocation) -> Value:
    items = containers.to_seq(m, call.get(0) or NONE)
    items.is_exact &= len(items.items) == 1
    return items


@handles(" ".join(standard.MAPPINGS))
def _dictionary(m: Machine, call: Invocation) -> Value:
    mapping = containers.new_mapping(m)
    containers.call_mapping_method(m, mapping, "update", call)
    return mapping


@handles("collections.defaultdict")
def _default_dictionary(m: Machine, call: Invocation) -> Value:
    mapping = containers.new_mapping(m)
    containers.put(m, mapping, Plain(), calls.call_with(m, call.args[0], call) if call.args else NONE)
    return mapping


@handles("builtins.enumerate")
def _enumerate(m: Machine, call: Invocation) -> Value:
    return Enumerated(call.get(0, "iterable") or NONE)


@handles("builtins.zip itertools.{zip_longest,product}")
def _zip(m: Machine, call: Invocation) -> Value:
    if call.more_args:
        return m.unknown(graph_of(*call.values()))
    return Seq([Seq([loops.element(m, arg, call.site) for arg in call.args])], is_exact=False)


@handles("itertools.chain")
def _chain(m: Machine, call: Invocation) -> Value:
    return Seq([loops.element(m, value, call.site) for value in call.values()], is_exact=False)


@handles("builtins.map")
def _map(m: Machine, call: Invocation) -> Value | None:
    if len(call.args) != 2:
        return None
    function, source = call.args
    result = containers.new_seq(m, [])
    loop = Loop(call.site, m.frame, is_comprehension=True)
    loops.iterate(m, loop, source, lambda x: containers.add_items(m, result, [calls.call_with(m, function, call, x)]))
    return result


@handles("builtins.filter")
def _filter(m: Machine, call: Invocation) -> Value:
    return Seq([loops.element(m, call.get(1) or NONE, call.site)], is_exact=False)


@handles("builtins.next")
def _next(m: Machine, call: Invocation) -> Value:
    return loops.element(m, call.get(0) or NONE, call.site)


@handles("builtins.{sum,abs,pow}")
def _sum(m: Machine, call: Invocation) -> Value:
    found = [leaf for value in call.args for leaf in leaves(value, 2)]
    if any(map(graphs.is_tensor_like, found)):
        return tensors.combine(m, call.site, call.args)
    return m.unknown(graph_of(*call.args)) if any(isinstance(leaf, Object) for leaf in found) else Plain()


@handles("builtins.{min,max,any,all}")
def _extreme(m: Machine, call: Invocation) -> Value:
    graphs.read(m, *call.args)
    graph = graph_of(*call.args)
    return Tensor(graph, gpu.common_device(call.args)) if graph else operators.derived(*call.args)


@handles("functools.partial")
def _partial(m: Machine, call: Invocation) -> Value | None:
    if not call.args or call.has_more:
        return m.unknown(graph_of(*call.values()))
    return Partial(call.args[0], call.args[1:], call.keywords)


@handles("functools.reduce")
def _reduce(m: Machine, call: Invocation) -> Value:
    item = loops.element(m, call.get(1) or NONE, call.site)
    return join([item, calls.call_with(m, call.get(0) or NONE, call, call.get(2) or item, item)])


@handles("copy.{copy,deepcopy}")
def _copy(m: Machine, call: Invocation) -> Value:
    return clone(call.get(0) or NONE, m.time, {})


@handles("typing.cast")
def _cast(m: Machine, call: Invocation) -> Value | None:
    return call.get(1)


@handles("contextlib.contextmanager functools.update_wrapper")
def _same_function(m: Machine, call: Invocation) -> Value | None:
    return call.get(0)


@handles(EXIT_STACK)
def _exit_stack(m: Machine, call: Invocation) -> Value:
    return ExitStack(m)


@handles(f"{EXIT_STACK}.enter_context")
def _enter_context(m: Machine, call: Invocation) -> Value | None:
    manager = call.get(1, "cm") or NONE
    if isinstance(stack := call.get(0), ExitStack):
        stack.push(m, manager)
    return NONE if isinstance(manager, GradMode) else None


@handles(f"{EXIT_STACK}.{{close,__exit__}}")
def _close_stack(m: Machine, call: Invocation) -> None:
    if isinstance(stack := call.get(0), ExitStack):
        stack.close(m)


@handles(f"{EXIT_STACK}.pop_all")
def _hand_stack_on(m: Machine, call: Invocation) -> None:
    if isinstance(stack := call.get(0), ExitStack) and stack.grad_before:
        stack.grad_before = None
        m.write(m.state, GRAD, m.unknown())
