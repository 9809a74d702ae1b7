"""How many iterations the running loop has left, where that can be read off."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import sys
from collections.abc import Sized
from types import FrameType
from typing import Any

from .places import frames, is_users

PLAIN_CALLS = ("range", "len", "min", "max", "int")
PROGRESS_BARS = ("tqdm", "track")
REFERENCES_BESIDES_THE_SCRIPTS = 3  # the frame's, ours and the counting call's. `locals()` gives the script another


def iterations_left(batches_left: int | None) -> int | None:
    for frame in frames():
        path = frame.f_code.co_filename
        if frame.f_globals.get("__name__") == "transformers.generation.utils":
            names = _names(frame)
            longest = getattr(names.get("stopping_criteria"), "max_length", None)
            if longest and "input_ids" in names:
                return int(longest - names["input_ids"].shape[-1] - 1)
        elif is_users(path) and (loop := _innermost_loop(path, frame.f_code.co_firstlineno, frame.f_lineno)):
            left = _left_of(loop, _names(frame))
            return batches_left if left is None else left
    return batches_left


def without_progress_bar(items: Any) -> Any:
    return getattr(items, "iterable", None) if type(items).__module__.startswith("tqdm") else items


def _names(frame: FrameType) -> dict[str, Any]:
    variables = frame.f_locals
    names = {**frame.f_globals, **variables}
    # Before Python 3.13 a function keeps this copy of its variables, and with it tensors that it is done with.
    is_copy = frame.f_code.co_flags & inspect.CO_OPTIMIZED and type(variables) is dict
    if is_copy and sys.getrefcount(variables) <= REFERENCES_BESIDES_THE_SCRIPTS:
        variables.clear()
    return names


@functools.cache
def _innermost_loop(path: str, first_line: int, line: int) -> ast.For | ast.While | None:
    tree = ast.parse("".join(linecache.getlines(path)))
    loops = [
        node
        for node in ast.walk(tree)
        if isinstance(node, (ast.For, ast.While)) and first_line <= node.lineno <= line <= (node.end_lineno or 0)
    ]
    return loops[-1] if loops else None


def _left_of(loop: ast.For | ast.While, names: dict[str, Any]) -> int | None:
    if isinstance(loop, ast.While):
        return None
    source, target = loop.iter, loop.target
    counted_from: list[ast.expr] = []
    while isinstance(source, ast.Call) and source.args:
        called = ast.unparse(source.func).rpartition(".")[2]
        if called == "enumerate" and isinstance(target, ast.Tuple):
            target = target.elts[0]
            counted_from = [*source.args[1:], *(each.value for each in source.keywords)] or [ast.Constant(0)]
        elif called == "trange":
            source = ast.parse(f"range({', '.join(map(ast.unparse, source.args))})", mode="eval").body
            break
        elif called not in PROGRESS_BARS:
            break
        source = source.args[0]
    head = ast.fix_missing_locations(ast.Expression(ast.List([source, *counted_from], ast.Load())))
    calls = [ast.unparse(node.func) for node in ast.walk(head) if isinstance(node, ast.Call)]
    if not isinstance(target, ast.Name) or any(name not in PLAIN_CALLS for name in calls):
        return None
    try:
        (items, *first), current = eval(compile(head, "<loop>", "eval"), names), names[target.id]
        items = without_progress_bar(items)
        if first and isinstance(items, Sized):
            return int(len(items) - (current - first[0]) - 1)
        if isinstance(items, range):
            return len(items) - items.index(current) - 1
        positions = [at for at, item in enumerate(items) if item is current] if isinstance(items, (list, tuple)) else []
        return len(items) - positions[0] - 1 if len(positions) == 1 else None
    except Exception:  # the loop's body has changed what its head names
        return None
