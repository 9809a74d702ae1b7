"""Lowers expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

from msgspec import Struct

from torchlint.syntax import ir
from torchlint.syntax.cursor import canonical
from torchlint.syntax.literals import LiteralLowering
from torchlint.syntax.operators import BINARY, COMPARISON, UNARY
from torchlint.syntax.parser import cst

_NAMED_CONSTANTS = {"True": True, "False": False, "None": None}


class Scope(Struct):
    """What is learnt of a module, class or function while its body is lowered."""

    is_initializer: bool = False
    is_generator: bool = False
    bound: list[str] = []


class ExpressionLowering(LiteralLowering):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.scope = Scope()
        self._parenthesis_start = 0  # where the last parenthesised expression began, parentheses included

    def expression(self, node: cst.BaseExpression) -> ir.Expr:
        if not node.lpar:
            return _LOWERERS[type(node)](self, node)
        openings = [self.take("(") for _ in node.lpar]
        lowered = _LOWERERS[type(node)](self, node)
        closings = [self.take(")") for _ in node.lpar]
        if isinstance(node, (cst.Tuple, cst.GeneratorExp)):
            lowered.start, lowered.end = openings[-1], closings[0] + 1
        self._parenthesis_start = openings[0]
        return lowered

    def optional(self, node: cst.BaseExpression | None) -> ir.Expr | None:
        return None if node is None else self.expression(node)

    def leading(self, node: cst.BaseExpression) -> tuple[int, ir.Expr]:
        """Lower the first part of something larger, which starts at that part's parentheses."""
        if node.lpar:
            lowered = self.expression(node)
            return self._parenthesis_start, lowered
        lowered = _LOWERERS[type(node)](self, node)
        return lowered.start, lowered

    def name(self, node: cst.Name) -> ir.Expr:
        spelling = node.value
        start = self.take(spelling)
        if spelling in _NAMED_CONSTANTS:
            return ir.Constant(start, self.position, _NAMED_CONSTANTS[spelling])
        return ir.Name(start, self.position, spelling if spelling.isascii() else canonical(spelling))

    def attribute(self, node: cst.Attribute) -> ir.Expr:
        start, value = self.leading(node.value)
        name = self.take_identifier(node.attr.value)
        return ir.Attribute(start, self.position, value, name)

    def call(self, node: cst.Call) -> ir.Expr:
        start, func = self.leading(node.func)
        opening = self.take("(")
        args, keywords = self.arguments(node.args)
        self.take(")")
        if len(node.args) == 1 and type(only := node.args[0].value) is cst.GeneratorExp and not only.lpar:
            args[0].start, args[0].end = opening, self.position
        return ir.Call(start, self.position, func, args, keywords)

    def arguments(self, nodes: Sequence[cst.Arg]) -> tuple[list[ir.Expr], list[ir.Keyword]]:
        args: list[ir.Expr] = []
        keywords: list[ir.Keyword] = []
        for node in nodes:
            if node.keyword is not None:
                start = self.take(node.keyword.value)
                value = self.expression(node.value)
                keywords.append(ir.Keyword(start, self.position, canonical(node.keyword.value), value))
            elif not node.star:
                args.append(self.expression(node.value))
            elif node.star == "*":
                args.append(self.starred(node))
            else:
                start = self.take("**")
                value = self.expression(node.value)
                keywords.append(ir.Keyword(start, self.position, None, value))
        return args, keywords

    def starred(self, node: cst.StarredElement | cst.Arg | cst.Index) -> ir.Expr:
        start = self.take("*")
        value = self.expression(node.value)
        return ir.Starred(start, self.position, value)

    def subscript(self, node: cst.Subscript) -> ir.Expr:
        start, value = self.leading(node.value)
        self.take("[")
        index_start, index = self._index(node.slice[0].slice)
        if isinstance(node.slice[0].comma, cst.Comma) or type(index) is ir.Starred:
            items = [index, *[self._index(element.slice)[1] for element in node.slice[1:]]]
            if isinstance(node.slice[-1].comma, cst.Comma):
                self.take(",")
            index = ir.Display(index_start, self.position, "tuple", items)
        self.take("]")
        return ir.Subscript(start, self.position, value, index)

    def _index(self, node: cst.BaseSlice) -> tuple[int, ir.Expr]:
        if isinstance(node, cst.Index):
            if not node.star:
                return self.leading(node.value)
            starred = self.starred(node)
            return starred.start, starred
        assert isinstance(node, cst.Slice)
        if node.lower is None:
            start, lower = self.take(":"), None
        else:
            start, lower = self.leading(node.lower)
            self.take(":")
        upper = self.optional(node.upper)
        if isinstance(node.second_colon, cst.Colon):
            self.take(":")
        step = self.optional(node.step)
        return start, ir.Slice(start, self.position, lower, upper, step)

    def binary(self, node: cst.BinaryOperation) -> ir.Expr:
        start, left = self.leading(node.left)
        op = BINARY[type(node.operator)]
        self.take(op)
        right = self.expression(node.right)
        return ir.BinOp(start, self.position, op, left, right)

    def unary(self, node: cst.UnaryOperation) -> ir.Expr:
        op = UNARY[type(node.operator)]
        start = self.take(op)
        operand = self.expression(node.expression)
        if op == "-" and type(operand) is ir.Constant and (type(operand.value) is int or type(operand.value) is float):
            return ir.Constant(start, self.position, -operand.value)
        return ir.UnaryOp(start, self.position, op, operand)

    def boolean(self, node: cst.BooleanOperation) -> ir.Expr:
        start, left = self.leading(node.left)
        op: Literal["and", "or"] = "and" if type(node.operator) is cst.And else "or"
        self.take(op)
        right = self.expression(node.right)
        return ir.BoolOp(start, self.position, op, left, right)

    def comparison(self, node: cst.Comparison) -> ir.Expr:
        start, left = self.leading(node.left)
        ops, comparators = [], []
        for link in node.comparisons:
            op = COMPARISON[type(link.operator)]
            for token in op.split():
                self.take(token)
            ops.append(op)
            comparators.append(self.expression(link.comparator))
        return ir.Compare(start, self.position, left, ops, comparators)

    def conditional(self, node: cst.IfExp) -> ir.Expr:
        start, body = self.leading(node.body)
        self.take("if")
        test = self.expression(node.test)
        self.take("else")
        orelse = self.expression(node.orelse)
        return ir.IfExp(start, self.position, test, body, orelse)

    def tuple_display(self, node: cst.Tuple) -> ir.Expr:
        if not node.elements:
            return ir.Display(self.position, self.position, "tuple", [])
        head = node.elements[0]
        start, first = self.leading(head if isinstance(head, cst.StarredElement) else head.value)
        items = [first, *self._items(node.elements[1:])]
        if isinstance(node.elements[-1].comma, cst.Comma):
            self.take(",")
        return ir.Display(start, self.position, "tuple", items)

    def list_display(self, node: cst.List) -> ir.Expr:
        start = self.take("[")
        items = self._items(node.elements)
        return ir.Display(start, self.take("]") + 1, "list", items)

    def set_display(self, node: cst.Set) -> ir.Expr:
        start = self.take("{")
        items = self._items(node.elements)
        return ir.Display(start, self.take("}") + 1, "set", items)

    def _items(self, elements: Sequence[cst.BaseElement]) -> list[ir.Expr]:
        return [self.expression(item if type(item) is cst.StarredElement else item.value) for item in elements]

    def dict_display(self, node: cst.Dict) -> ir.Expr:
        start = self.take("{")
        keys, values = [], []
        for element in node.elements:
            keys.append(self.expression(element.key) if type(element) is cst.DictElement else None)
            values.append(self.expression(element.value))
        return ir.Dict(start, self.take("}") + 1, keys, values)

    def generator(self, node: cst.GeneratorExp) -> ir.Expr:
        element = self.expression(node.elt)
        clauses = self._clauses(node.for_in)
        # The parentheses, its own or a call's, widen the span once they have been taken.
        return ir.Comprehension(element.start, self.position, "generator", None, element, clauses)

    def list_comprehension(self, node: cst.ListComp) -> ir.Expr:
        start = self.take("[")
        element = self.expression(node.elt)
        clauses = self._clauses(node.for_in)
        return ir.Comprehension(start, self.take("]") + 1, "list", None, element, clauses)

    def set_comprehension(self, node: cst.SetComp) -> ir.Expr:
        start = self.take("{")
        element = self.expression(node.elt)
        clauses = self._clauses(node.for_in)
        return ir.Comprehension(start, self.take("}") + 1, "set", None, element, clauses)

    def dict_comprehension(self, node: cst.DictComp | cst.StarredDictComp) -> ir.Expr:
        start = self.take("{")
        key = self.expression(node.key) if isinstance(node, cst.DictComp) else None
        element = self.expression(node.value)
        clauses = self._clauses(node.for_in)
        return ir.Comprehension(start, self.take("}") + 1, "dict", key, element, clauses)

    def _clauses(self, node: cst.CompFor | None) -> list[ir.Clause]:
        clauses = []
        while node is not None:
            start = self.take_keyword("for", node.asynchronous)
            target = self.expression(node.target)
            self.take("in")
            iterable = self.expression(node.iter)
            conditions = []
            for condition in node.ifs:
                self.take("if")
                conditions.append(self.expression(condition.test))
            clauses.append(ir.Clause(start, self.position, target, iterable, conditions))
            node = node.inner_for_in
        return clauses

    def take_keyword(self, keyword: str, asynchronous: cst.Asynchronous | None) -> int:
        if asynchronous is None:
            return self.take(keyword)
        start = self.take("async")
        self.take(keyword)
        return start

    def await_(self, node: cst.Await) -> ir.Expr:
        start = self.take("await")
        value = self.expression(node.expression)
        return ir.Await(start, self.position, value)

    def yield_(self, node: cst.Yield) -> ir.Expr:
        start = self.take("yield")
        self.scope.is_generator = True
        if isinstance(node.value, cst.From):
            self.take("from")
            source = self.expression(node.value.item)
            return ir.Yield(start, self.position, source, True)
        value = self.optional(node.value)
        return ir.Yield(start, self.position, value, False)

    def walrus(self, node: cst.NamedExpr) -> ir.Expr:
        start, target = self.leading(node.target)
        assert isinstance(target, ir.Name)
        self.take(":=")
        value = self.expression(node.value)
        self.scope.bound.append(target.id)
        return ir.Walrus(start, self.position, target.id, value)

    def lambda_(self, node: cst.Lambda) -> ir.Expr:
        start = self.take("lambda")
        parameters = self.parameters(node.params)
        outer, inner = self.scope, Scope()
        self.scope = inner
        body_start, value = self.leading(node.body)
        self.scope = outer
        body: list[ir.Stmt] = [ir.Return(body_start, self.position, value)]
        return ir.Function(start, self.position, "<lambda>", start, [], parameters, body, False, inner.is_generator)

    def parameters(self, node: cst.Parameters) -> list[ir.Parameter]:
        lowered = [self._parameter(parameter, "positional") for parameter in (*node.posonly_params, *node.params)]
        if isinstance(node.star_arg, cst.Param):
            lowered.append(self._parameter(node.star_arg, "*"))
        for parameter in node.kwonly_params:
            lowered.append(self._parameter(parameter, "keyword"))
        if node.star_kwarg is not None:
            lowered.append(self._parameter(node.star_kwarg, "**"))
        return lowered

    def _parameter(self, node: cst.Param, kind: Literal["positional", "*", "keyword", "**"]) -> ir.Parameter:
        start = self.take(node.name.value)
        annotation = None if node.annotation is None else self.expression(node.annotation.annotation)
        default = self.optional(node.default)
        return ir.Parameter(start, self.position, canonical(node.name.value), kind, annotation, default)


_LOWERERS: dict[type, Callable[[ExpressionLowering, Any], ir.Expr]] = {
    cst.Name: ExpressionLowering.name,
    cst.Attribute: ExpressionLowering.attribute,
    cst.Call: ExpressionLowering.call,
    cst.Subscript: ExpressionLowering.subscript,
    cst.StarredElement: ExpressionLowering.starred,
    cst.Integer: ExpressionLowering.integer,
    cst.Float: ExpressionLowering.real,
    cst.Imaginary: ExpressionLowering.imaginary,
    cst.Ellipsis: ExpressionLowering.ellipsis,
    cst.SimpleString: ExpressionLowering.simple_string,
    cst.ConcatenatedString: ExpressionLowering.joined_string,
    cst.FormattedString: ExpressionLowering.joined_string,
    cst.TemplatedString: ExpressionLowering.joined_string,
    cst.BinaryOperation: ExpressionLowering.binary,
    cst.UnaryOperation: ExpressionLowering.unary,
    cst.BooleanOperation: ExpressionLowering.boolean,
    cst.Comparison: ExpressionLowering.comparison,
    cst.IfExp: ExpressionLowering.conditional,
    cst.Tuple: ExpressionLowering.tuple_display,
    cst.List: ExpressionLowering.list_display,
    cst.Set: ExpressionLowering.set_display,
    cst.Dict: ExpressionLowering.dict_display,
    cst.GeneratorExp: ExpressionLowering.generator,
    cst.ListComp: ExpressionLowering.list_comprehension,
    cst.SetComp: ExpressionLowering.set_comprehension,
    cst.DictComp: ExpressionLowering.dict_comprehension,
    cst.StarredDictComp: ExpressionLowering.dict_comprehension,
    cst.Await: ExpressionLowering.await_,
    cst.Yield: ExpressionLowering.yield_,
    cst.NamedExpr: ExpressionLowering.walrus,
    cst.Lambda: ExpressionLowering.lambda_,
}
