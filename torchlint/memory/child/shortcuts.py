"""Reaches what a long training loop does only now and then, at its end or after it, such as an evaluation."""

from __future__ import annotations

import ast
import builtins
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from typing import Any

from .ledger import LEDGER
from .loops import iterations_left, without_progress_bar
from .outcome import FACTS
from .patching import Function, around
from .places import Place, is_users, user_place
from .progress import PROGRESS, STEPS, Effort

LOOP, IS_DUE, MILESTONE = "__torchlint_loop__", "__torchlint_is_due__", "__torchlint_milestone__"
MOST_MILESTONES = 4
NEVER = 1_000_000  # a period this long is how people switch a thing off


@dataclass
class _Schedule:
    """A condition such as `step % 500 == 0`, as it was first seen."""

    counter: int
    steps: int
    is_decided: bool = False


_schedules: dict[tuple[object, int], _Schedule] = {}
_milestones: dict[tuple[object, int], list[int]] = {}
_shortened: set[Place | None] = set()


def install() -> None:
    vars(builtins).update({LOOP: _loop, IS_DUE: _is_due, MILESTONE: _milestone})

    @around(SourceFileLoader, "get_code")
    def get_code(original: Function, loader: Any, name: str) -> Any:
        if not is_users(loader.path):
            return original(loader, name)
        tree = ast.parse(importlib.util.decode_source(loader.get_data(loader.path)), loader.path)
        return compile(with_shortcuts(tree), loader.path, "exec", dont_inherit=True)


def with_shortcuts(script: ast.Module) -> ast.Module:
    imports = (ast.unparse(node) for node in ast.walk(script) if isinstance(node, (ast.Import, ast.ImportFrom)))
    if not any("numba" in each for each in imports):  # it compiles bytecode, and would reject the added calls
        _Rewriter().visit(script)
    return script


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.loop_names: set[str] = set()

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.expr):
            return node
        outer = self.loop_names
        if isinstance(node, ast.For):
            self.loop_names, node.iter = _names(node.target), _call(LOOP, node.iter, node.iter)
        elif isinstance(node, ast.If):
            node.test = self._condition(node.test)
        self.generic_visit(node)
        self.loop_names = outer
        return node

    def _condition(self, test: ast.expr) -> ast.expr:
        if isinstance(test, ast.BoolOp):
            test.values = [self._condition(each) for each in test.values]
        elif isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            return self._periodic(test.operand, ast.Constant(0), test) or test
        elif isinstance(test, ast.Compare) and isinstance(test.left, ast.Name):
            is_counter = test.left.id in self.loop_names or test.left.id == "epoch"
            if is_counter and isinstance(test.ops[0], (ast.Eq, ast.In)):
                test.comparators[0] = _call(MILESTONE, test, test.comparators[0])
        elif isinstance(test, ast.Compare) and [type(each) for each in test.ops] in ([ast.Eq], [ast.NotEq]):
            due = self._periodic(test.left, test.comparators[0], test)
            if due:
                return due if isinstance(test.ops[0], ast.Eq) else ast.copy_location(ast.UnaryOp(ast.Not(), due), test)
        return test

    def _periodic(self, remainder: ast.expr, wanted: ast.expr, test: ast.expr) -> ast.expr | None:
        if not (isinstance(remainder, ast.BinOp) and isinstance(remainder.op, ast.Mod)):
            return None
        counts_this_loop = ast.Constant(_names(remainder.left) <= self.loop_names)
        return _call(IS_DUE, test, remainder.left, remainder.right, wanted, counts_this_loop)


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _call(name: str, instead_of: ast.expr, *arguments: ast.expr) -> ast.expr:
    call = ast.Call(ast.Name(name, ast.Load()), list(arguments), [])
    return ast.fix_missing_locations(ast.copy_location(call, instead_of))


def _loop(items: Any) -> Any:
    numbers = without_progress_bar(items)
    return _shortened_when_settled(items, numbers) if type(numbers) is range and numbers[2:] else items


def _shortened_when_settled(items: Iterable[int], numbers: range) -> Iterator[int]:
    """Go to the last iteration of a training loop when the run could not afford another."""
    first = steps = FACTS["steps"]
    start = Effort.so_far()
    for number in items:
        yield number
        if steps == FACTS["steps"]:
            continue
        steps = FACTS["steps"]
        can_skip = steps - first >= STEPS and PROGRESS.has_trained and number not in numbers[-2:]
        if can_skip and (_shortened or not PROGRESS.can_repeat(start)):
            awaited = {each for values in _milestones.values() for each in values if each in numbers[:-1]}
            ahead = sorted(each for each in awaited if numbers.index(each) > numbers.index(number))
            rest = [*ahead[:MOST_MILESTONES], numbers[-1]]
            if (place := user_place()) not in _shortened:
                _shortened.add(place)
                PROGRESS.allow_repeating(start, len(rest))
            LEDGER.note("Once the peak had settled, this loop skipped ahead to its end.")
            yield from rest
            return
        start = Effort.so_far()


def _milestone(value: Any) -> Any:
    """Remember the 5 of `if epoch == 5`, so that a shortened loop still comes by there."""
    frame, values = sys._getframe(1), value if type(value) in (list, tuple) else [value]
    _milestones[frame.f_code, frame.f_lasti] = [each for each in values[:MOST_MILESTONES] if type(each) is int]
    return value


def _is_due(counter: Any, period: Any, wanted: Any, counts_this_loop: bool) -> Any:
    """Once training has settled, a condition on its counter that has yet to hold holds once."""
    is_due = counter % period == wanted
    if LEDGER.layers or not (type(counter) is type(period) is type(wanted) is int and 0 <= wanted < period < NEVER):
        return is_due
    frame = sys._getframe(1)
    schedule = _schedules.setdefault((frame.f_code, frame.f_lasti), _Schedule(counter, FACTS["steps"]))
    if (
        schedule.is_decided
        or counter <= schedule.counter
        or FACTS["steps"] == schedule.steps
        or not PROGRESS.has_trained
    ):
        return is_due
    schedule.is_decided = True
    left = iterations_left(None) if counts_this_loop else None
    next_due = schedule.counter + ((wanted - schedule.counter) % period or period)
    if is_due or (left is not None and counter + left < next_due):
        return is_due
    LEDGER.note("What the script does only every so many steps, as here, was done once ahead of its time.")
    return True
