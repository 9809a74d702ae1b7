"""Follows a call into a function of the project, within a budget."""

from __future__ import annotations

from collections.abc import Callable

from torchlint.findings import Site
from torchlint.flow import containers, forward, gpu, graphs, memo, randomness, regions, statements, watch
from torchlint.flow.contents import clone, graph_of
from torchlint.flow.context import Frame
from torchlint.flow.events import Mark
from torchlint.flow.invocation import Invocation
from torchlint.flow.joins import join
from torchlint.flow.machine import GRAD, Activation, Machine, Stop
from torchlint.flow.values import FROZEN, NONE, TRUE, Const, Function, Generator, Instance, Object, Plain, Scope, Value

_SHALLOW_DEPTH = 12
_MAX_REENTRIES = 3
"""How often a function may already be running when it is called again, once the stack is no longer shallow."""


def call(m: Machine, function: Function, invocation: Invocation) -> Value:
    node = function.node
    if not (m.root and m.root.site.start == node.start and m.root.site.path == function.closure.path):
        m.run.reached.add((function.closure.path, node.start))
    start = m.tick()
    scope = _bind(m, function, invocation)
    if node.is_generator:
        return Generator(function, scope)
    key = memo.call_key(m, function, scope)
    if key is None:
        return _walk(m, function, scope, invocation.site, None)
    outcomes = m.remembered.part_outcomes if m.building else m.remembered.outcomes
    if known := outcomes.get(key):
        if known.waits:
            gpu.wait(m)
        if known.calls_unknown_code:
            m.activity.append(Mark.UNKNOWN_CODE)
        return known.result if m.building else clone(known.result, m.time, {})
    effects, since = m.count_effects(), len(m.activity)
    outer_oldest, m.oldest_written = m.oldest_written, start
    result = _walk(m, function, scope, invocation.site, None)
    is_quiet = m.count_effects() == effects and m.oldest_written == start
    if is_quiet and memo.is_repeatable(m, result):
        kept = result if m.building else clone(result, 0, {})
        outcomes[key] = memo.Outcome(kept, m.latest.wait > start, Mark.UNKNOWN_CODE in m.activity[since:])
    m.oldest_written = min(outer_oldest, m.oldest_written)
    return result


def resume(m: Machine, generator: Generator, site: Site, visit: Callable[[Value], None]) -> None:
    """Run a generator, and at each `yield` go back to its consumer."""
    consumer = m.scope, m.frame, m.activation, m.statement
    consumer_grad = m.state[GRAD] if generator.function.grad else None
    walking = len(m.walking)

    def on_yield(value: Value) -> None:
        nonlocal consumer_grad
        producer = m.scope, m.frame, m.activation, m.statement
        m.activation.yields_tensors |= regions.may_have_graph(value)
        since = len(m.activity)
        m.scope, m.frame, m.activation, m.statement = consumer
        _hand_out(value, m.frame)
        # While it is paused, another call of the same function is no recursion.
        paused = [m.walking.popitem() for _ in range(len(m.walking) - walking)]
        with m.grad_mode(consumer_grad):
            visit(value)
            consumer_grad = consumer_grad and m.state[GRAD]
        m.walking.update(reversed(paused))
        m.scope, m.frame, m.activation, m.statement = producer
        m.activation.pauses.append(range(since, len(m.activity)))

    scope = Scope(m.time, generator.scope.path, generator.scope.parent)
    scope.update(generator.scope)
    _walk(m, generator.function, scope, site, on_yield)
    if consumer_grad:
        m.write(m.state, GRAD, consumer_grad)


def _walk(m: Machine, function: Function, scope: Scope, site: Site, on_yield: Callable[[Value], None] | None) -> Value:
    node = function.node
    first = scope.get(node.parameters[0].name) if node.parameters else None
    identity = (id(node), id(first) if isinstance(first, (Instance, Function)) else id(function.closure))
    if identity in m.walking:
        return m.unknown(graph_of(*scope.values()))
    if _is_spiralling(m, function) or not m.budget.may_walk(scope.path, node, m.frame.depth):
        return _skip(m, function, scope, site, on_yield)

    outer = m.scope, m.frame, m.activation, m.guards, m.is_captured
    m.scope, m.frame = scope, Frame(m.frame, site, scope.path, node)
    m.activation = activation = Activation(len(m.guards), scope.born, on_yield=on_yield)
    if function.class_scope is not None and function.class_scope.cls and first:
        activation.owner, activation.receiver = function.class_scope.cls, first
    m.is_captured |= function.is_compiled
    m.walking[identity] = node
    first_forward, forwards, since = len(m.forwards), m.forward_count, len(m.activity)
    m.scopes.append((m.frame, scope))

    with m.grad_mode(function.grad or (m.doubt_grad() if function.is_disguised else None)):
        grad = m.state[GRAD]
        statements.execute(m, node.body)
        stop, m.stop = m.stop, None
        if len(activation.returns) > bool(stop):
            m.doubt_switch(grad)
        m.rejoin(activation.exits)

    if m.forward_count != forwards:
        hands_out = activation.yields_tensors or any(regions.may_have_graph(value) for value, _ in activation.returns)
        regions.record(m, function.site, since, hands_out)
    m.scopes.pop()
    del m.walking[identity]
    m.scope, m.frame, m.activation, m.guards, m.is_captured = outer
    if _is_placeholder(function, stop, activation):
        graphs.escape(m, *scope.values())
        return m.unknown(graph_of(*scope.values()))
    result = _result(activation, stop)
    if len(m.forwards) > first_forward:
        _hand_out(result, m.frame)
        if isinstance(first, Instance) and first.net and function.class_scope is not None:
            forward.merge_parts(m, site, first_forward, result)
    if function.is_disguised:
        graphs.escape(m, result)
    return result


def _is_spiralling(m: Machine, function: Function) -> bool:
    """Whether a function keeps calling itself on ever new objects."""
    return m.frame.depth > _SHALLOW_DEPTH and sum(node is function.node for node in m.walking.values()) > _MAX_REENTRIES


def _is_placeholder(function: Function, stop: Stop | None, activation: Activation) -> bool:
    """Whether a method only raises, which leaves the work to a subclass."""
    return stop is Stop.RAISE and not activation.returns and function.class_scope is not None


def _hand_out(value: Value, frame: Frame) -> None:
    for recorded in graph_of(value):
        recorded.top.outlives = min(recorded.top.outlives, frame.depth)


def _result(activation: Activation, stop: Stop | None) -> Value:
    returns = activation.returns
    if len(returns) == 1 and stop:
        return returns[0][0]
    values = [value for value, _ in returns] + ([] if stop and returns else [NONE])
    for value, guards in returns:
        if all(guard.is_default for guard in guards):
            return join(values, value, next((guard.origin for guard in guards if guard.origin), None))
        if not any(guard.is_default is False for guard in guards):
            break
    return join(values)


def _skip(m: Machine, function: Function, scope: Scope, site: Site, on_yield: Callable[[Value], None] | None) -> Value:
    """Treat a function as unknown code, because the budget is spent."""
    m.run.cut_short.add(site)
    watch.unseen_call.tell(m, function.node.name, Invocation(site, [*scope.values()]), None)
    m.has_lost_sight = True
    m.activity.append(Mark.UNKNOWN_CODE)
    if not m.forward:
        graphs.escape(m, *scope.values())
    gpu.wait(m)
    if not m.budget.has_walked(function.node):
        randomness.may_seed(m, site)
        for module in scope.values():
            if isinstance(module, Object) and module.net and not m.forward:
                m.write(module.attributes, FROZEN, TRUE)  # for all we know
    if on_yield:
        with m.grad_mode(m.doubt_grad()):
            on_yield(m.unknown())
    return m.unknown(graph_of(*scope.values()))


def _bind(m: Machine, function: Function, call: Invocation) -> Scope:
    scope = Scope(m.time, function.closure.path, function.closure)
    args, keywords = call.args, dict(call.keywords)
    position = 0
    for parameter in function.node.parameters:
        name, kind = parameter.name, parameter.kind
        if kind == "*":
            rest = args[position:] + ([call.more_args] if call.more_args else [])
            scope[name] = containers.new_seq(m, rest, is_exact=call.more_args is None)
            position = len(args)
        elif kind == "**":
            scope[name] = mapping = containers.new_mapping(m)
            mapping.entries.update(keywords)
            if call.more_keywords:
                containers.put(m, mapping, Plain(), call.more_keywords)
        elif kind == "positional" and position < len(args):
            scope[name] = args[position]
            position += 1
        elif name in keywords:
            scope[name] = keywords.pop(name)
        elif kind == "positional" and call.more_args and (name not in function.defaults or not call.more_keywords):
            scope[name] = _fresh(m, call.more_args)
        elif call.more_keywords:
            scope[name] = m.unknown(graph_of(call.more_keywords, *filter(None, [call.more_args])))
        else:
            scope[name] = function.defaults.get(name) or m.unknown()
    return scope


def _fresh(m: Machine, stand_in: Value) -> Value:
    """One of several arguments that a single value stands for. Each gathers its own evidence."""
    is_vague = isinstance(stand_in, Const) or (graphs.is_unknown(stand_in) and not graphs.is_tensor_like(stand_in))
    return m.unknown(stand_in.graph) if is_vague else stand_in
