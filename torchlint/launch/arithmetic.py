"""The value of `$((...))`, where it is plain integer arithmetic on known variables."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
}
_NAME = re.compile(r"\$\{(\w+)\}|\$(\w+)|([A-Za-z_]\w*)")
_CALL = re.compile(r"[\d)] *\(")
_PLAIN = re.compile(r"[-+*/%() 0-9]{1,200}")


def calculate(expression: str, value_of: Callable[[str], str]) -> int | None:
    numbers = _NAME.sub(lambda name: value_of(name[1] or name[2] or name[3]), expression).strip()
    if not _PLAIN.fullmatch(numbers) or "++" in numbers or "--" in numbers or _CALL.search(numbers):
        return None
    try:
        return _evaluate(ast.parse(numbers, mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError):
        return None


def _evaluate(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int(number)):
            return number
        case ast.BinOp() if type(node.op) in _OPERATORS:
            left, right = _evaluate(node.left), _evaluate(node.right)
            if min(left, right) >= 0:  # the shell rounds negative quotients the other way
                return _OPERATORS[type(node.op)](left, right)
    raise ValueError
