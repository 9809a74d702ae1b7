"""Lowers statements, and with them a whole module."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

from torchlint.syntax import ir
from torchlint.syntax.cursor import canonical
from torchlint.syntax.expressions import ExpressionLowering, Scope
from torchlint.syntax.operators import AUGMENTED
from torchlint.syntax.parser import cst
from torchlint.syntax.patterns import lower_pattern

_CLOSING_PARENTHESIS = re.compile(r"[ \t\f]*\)")


def lower_module(tree: cst.Module, text: str) -> ir.Module:
    lowering = StatementLowering(text)
    return lowering.module(lowering.statements(tree.body))


class StatementLowering(ExpressionLowering):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.mutated_attributes: set[str] = set()
        self.rebound_names: set[str] = set()

    def module(self, body: list[ir.Stmt]) -> ir.Module:
        self.take_comments(before=len(self.text))
        return ir.Module(
            body, self.comments, self.multiline_strings, sorted(self.mutated_attributes), sorted(self.rebound_names)
        )

    def statements(self, nodes: Sequence[cst.CSTNode]) -> list[ir.Stmt]:
        lowered = []
        for node in nodes:
            if type(node) is cst.SimpleStatementLine:
                for small in node.body:
                    lowered.append(_LOWERERS[type(small)](self, small))
            else:
                lowered.append(_LOWERERS[type(node)](self, node))
        return lowered

    def _suite(self, keyword: str, node: cst.Else | cst.Finally | None) -> list[ir.Stmt]:
        if node is None:
            return []
        self.take(keyword)
        return self.statements(node.body.body)

    def _bind(self, target: ir.Expr) -> ir.Expr:
        if type(target) is ir.Name:
            self.scope.bound.append(target.id)
        elif type(target) is ir.Attribute:
            if not self.scope.is_initializer:
                self.mutated_attributes.add(target.name)
        elif type(target) is ir.Display:
            for item in target.items:
                self._bind(item)
        elif type(target) is ir.Starred:
            self._bind(target.value)
        return target

    def _as_name(self, node: cst.AsName | None) -> str | None:
        if node is None:
            return None
        assert isinstance(node.name, cst.Name)
        self.take("as")
        return self.take_identifier(node.name.value)

    def evaluate(self, node: cst.Expr) -> ir.Stmt:
        start, value = self.leading(node.value)
        return ir.Evaluate(start, self.position, value)

    def assign(self, node: cst.Assign) -> ir.Stmt:
        start, first = self.leading(node.targets[0].target)
        targets = [self._bind(first)]
        for further in node.targets[1:]:
            targets.append(self._bind(self.expression(further.target)))
        value = self.expression(node.value)
        return ir.Assign(start, self.position, targets, value)

    def annotated_assign(self, node: cst.AnnAssign) -> ir.Stmt:
        start, target = self.leading(node.target)
        if _CLOSING_PARENTHESIS.match(self.text, self.position):  # `(a): int` was given to libcst without them
            start = self.text.rindex("(", 0, start)
        annotation = self.expression(node.annotation.annotation)
        value = self.optional(node.value)
        if value is not None:
            self._bind(target)
        return ir.AnnAssign(start, self.position, target, annotation, value)

    def augmented_assign(self, node: cst.AugAssign) -> ir.Stmt:
        start, target = self.leading(node.target)
        op = AUGMENTED[type(node.operator)]
        self.take(op)
        value = self.expression(node.value)
        if type(target) is ir.Attribute:
            self.mutated_attributes.add(target.name)
        return ir.AugAssign(start, self.position, self._bind(target), op, value)

    def return_(self, node: cst.Return) -> ir.Stmt:
        start = self.take("return")
        value = self.optional(node.value)
        return ir.Return(start, self.position, value)

    def raise_(self, node: cst.Raise) -> ir.Stmt:
        start = self.take("raise")
        value = self.optional(node.exc)
        if node.cause is not None:
            self.take("from")
            self.expression(node.cause.item)
        return ir.Raise(start, self.position, value)

    def break_(self, node: cst.Break) -> ir.Stmt:
        return ir.Break(self.take("break"), self.position)

    def continue_(self, node: cst.Continue) -> ir.Stmt:
        return ir.Continue(self.take("continue"), self.position)

    def pass_(self, node: cst.Pass) -> ir.Stmt:
        return ir.Pass(self.take("pass"), self.position)

    def type_alias(self, node: cst.TypeAlias) -> ir.Stmt:
        start = self.take("type")
        self.take(node.name.value)
        self._type_parameters(node.type_parameters)
        self.expression(node.value)
        return ir.Pass(start, self.position)

    def delete(self, node: cst.Del) -> ir.Stmt:
        start = self.take("del")
        target = self._bind(self.expression(node.target))
        is_sequence = type(node.target) is cst.Tuple and not node.target.lpar
        targets = target.items if is_sequence and type(target) is ir.Display else [target]
        return ir.Delete(start, self.position, targets)

    def assert_(self, node: cst.Assert) -> ir.Stmt:
        start = self.take("assert")
        test = self.expression(node.test)
        self.optional(node.msg)
        return ir.Assert(start, self.position, test)

    def declare(self, node: cst.Global | cst.Nonlocal) -> ir.Stmt:
        scope: Literal["global", "nonlocal"] = "global" if type(node) is cst.Global else "nonlocal"
        start = self.take(scope)
        names = [self.take_identifier(item.name.value) for item in node.names]
        self.rebound_names.update(names)
        return ir.Declare(start, self.position, scope, names)

    def import_(self, node: cst.Import | cst.LazyImport) -> ir.Stmt:
        start = self._take_import_keyword("import", is_lazy=type(node) is cst.LazyImport)
        names = [self._alias(alias) for alias in node.names]
        return ir.Import(start, self.position, names)

    def import_from(self, node: cst.ImportFrom | cst.LazyImportFrom) -> ir.Stmt:
        start = self._take_import_keyword("from", is_lazy=type(node) is cst.LazyImportFrom)
        module = "" if node.module is None else self._dotted_name(node.module)[1]
        self.take("import")
        if isinstance(node.names, cst.ImportStar):
            names = [ir.Alias(self.take("*"), self.position, "*", None)]
        else:
            names = [self._alias(alias) for alias in node.names]
        if node.rpar is not None:
            self.take(")")
        return ir.ImportFrom(start, self.position, module, len(node.relative), names)

    def _take_import_keyword(self, keyword: str, is_lazy: bool) -> int:
        if not is_lazy:
            return self.take(keyword)
        start = self.take("lazy")
        self.take(keyword)
        return start

    def _alias(self, node: cst.ImportAlias) -> ir.Alias:
        start, name = self._dotted_name(node.name)
        asname = self._as_name(node.asname)
        self.scope.bound.append(asname or name.partition(".")[0])
        return ir.Alias(start, self.position, name, asname)

    def _dotted_name(self, node: cst.BaseExpression) -> tuple[int, str]:
        if isinstance(node, cst.Name):
            return self.take(node.value), canonical(node.value)
        assert isinstance(node, cst.Attribute)
        start, package = self._dotted_name(node.value)
        return start, f"{package}.{self.take_identifier(node.attr.value)}"

    def if_(self, node: cst.If, keyword: str = "if") -> ir.Stmt:
        start = self.take(keyword)
        test = self.expression(node.test)
        body = self.statements(node.body.body)
        orelse = (
            [self.if_(node.orelse, "elif")] if isinstance(node.orelse, cst.If) else self._suite("else", node.orelse)
        )
        return ir.If(start, self.position, test, body, orelse)

    def while_(self, node: cst.While) -> ir.Stmt:
        start = self.take("while")
        test = self.expression(node.test)
        body, assigned = self._loop_body(node.body)
        orelse = self._suite("else", node.orelse)
        return ir.While(start, self.position, test, body, orelse, assigned)

    def for_(self, node: cst.For) -> ir.Stmt:
        start = self.take_keyword("for", node.asynchronous)
        target = self._bind(self.expression(node.target))
        self.take("in")
        iterable = self.expression(node.iter)
        body, assigned = self._loop_body(node.body)
        orelse = self._suite("else", node.orelse)
        return ir.For(start, self.position, target, iterable, body, orelse, assigned)

    def _loop_body(self, node: cst.BaseSuite) -> tuple[list[ir.Stmt], list[str]]:
        bound_before = len(self.scope.bound)
        body = self.statements(node.body)
        return body, list(dict.fromkeys(self.scope.bound[bound_before:]))

    def with_(self, node: cst.With) -> ir.Stmt:
        start = self.take_keyword("with", node.asynchronous)
        if isinstance(node.lpar, cst.LeftParen):
            self.take("(")
        items = [self._with_item(item) for item in node.items]
        body = self.statements(node.body.body)
        return ir.With(start, self.position, items, body)

    def _with_item(self, node: cst.WithItem) -> ir.WithItem:
        start, manager = self.leading(node.item)
        target = None
        if node.asname is not None:
            self.take("as")
            target = self._bind(self.expression(node.asname.name))
        return ir.WithItem(start, self.position, manager, target)

    def try_(self, node: cst.Try | cst.TryStar) -> ir.Stmt:
        start = self.take("try")
        body = self.statements(node.body.body)
        handlers = [self._handler(handler) for handler in node.handlers]
        orelse = self._suite("else", node.orelse)
        finalbody = self._suite("finally", node.finalbody)
        return ir.Try(start, self.position, body, handlers, orelse, finalbody)

    def _handler(self, node: cst.ExceptHandler | cst.ExceptStarHandler) -> ir.Handler:
        start = self.take("except")
        self.optional(node.type)
        name = self._as_name(node.name)
        if name is not None:
            self.scope.bound.append(name)
        body = self.statements(node.body.body)
        return ir.Handler(start, self.position, name, body)

    def match(self, node: cst.Match) -> ir.Stmt:
        start = self.take("match")
        subject = self.expression(node.subject)
        cases = [self._case(case) for case in node.cases]
        return ir.Match(start, self.position, subject, cases)

    def _case(self, node: cst.MatchCase) -> ir.Case:
        start = self.take("case")
        captures: list[str] = []
        values = lower_pattern(self, node.pattern, captures)
        self.scope.bound.extend(captures)
        if node.guard is not None:
            self.take("if")
        guard = self.optional(node.guard)
        self.take(":")  # or a bracket of the pattern could pass for the body's
        body = self.statements(node.body.body)
        return ir.Case(start, self.position, values, captures, guard, body)

    def function(self, node: cst.FunctionDef) -> ir.Stmt:
        decorated_start, decorators = self._decorators(node.decorators)
        keyword_start = self.take_keyword("def", node.asynchronous)
        name = self.take_identifier(node.name.value)
        self._type_parameters(node.type_parameters)
        self.take("(")
        parameters = self.parameters(node.params)
        self.take(")")
        if node.returns is not None:
            self.take("->")
            self.expression(node.returns.annotation)
        scope = Scope(is_initializer=name == "__init__")
        body = self._definition_body(name, node.body, scope)
        start = decorated_start if decorators else keyword_start
        is_async = node.asynchronous is not None
        return ir.Function(
            start, self.position, name, keyword_start, decorators, parameters, body, is_async, scope.is_generator
        )

    def class_(self, node: cst.ClassDef) -> ir.Stmt:
        decorated_start, decorators = self._decorators(node.decorators)
        keyword_start = self.take("class")
        name = self.take_identifier(node.name.value)
        self._type_parameters(node.type_parameters)
        bases: list[ir.Expr] = []
        if isinstance(node.lpar, cst.LeftParen):
            self.take("(")
            bases, _ = self.arguments([*node.bases, *node.keywords])
            self.take(")")
        body = self._definition_body(name, node.body, Scope())
        return ir.Class(decorated_start if decorators else keyword_start, self.position, name, decorators, bases, body)

    def _definition_body(self, name: str, node: cst.BaseSuite, scope: Scope) -> list[ir.Stmt]:
        outer, self.scope = self.scope, scope
        body = self.statements(node.body)
        self.scope = outer
        outer.bound.append(name)
        return body

    def _decorators(self, nodes: Sequence[cst.Decorator]) -> tuple[int, list[ir.Expr]]:
        if not nodes:
            return self.position, []
        start = self.take("@")
        return start, [self.expression(node.decorator) for node in nodes]

    def _type_parameters(self, node: cst.TypeParameters | None) -> None:
        if node is None:
            return
        self.take("[")
        for parameter in node.params:
            self.take(parameter.param.name.value)
            if isinstance(parameter.param, cst.TypeVar):
                self.optional(parameter.param.bound)
            self.optional(parameter.default)
        self.take("]")


_LOWERERS: dict[type, Callable[[StatementLowering, Any], ir.Stmt]] = {
    cst.Expr: StatementLowering.evaluate,
    cst.Assign: StatementLowering.assign,
    cst.AnnAssign: StatementLowering.annotated_assign,
    cst.AugAssign: StatementLowering.augmented_assign,
    cst.Return: StatementLowering.return_,
    cst.Raise: StatementLowering.raise_,
    cst.Break: StatementLowering.break_,
    cst.Continue: StatementLowering.continue_,
    cst.Pass: StatementLowering.pass_,
    cst.TypeAlias: StatementLowering.type_alias,
    cst.Del: StatementLowering.delete,
    cst.Assert: StatementLowering.assert_,
    cst.Global: StatementLowering.declare,
    cst.Nonlocal: StatementLowering.declare,
    cst.Import: StatementLowering.import_,
    cst.LazyImport: StatementLowering.import_,
    cst.ImportFrom: StatementLowering.import_from,
    cst.LazyImportFrom: StatementLowering.import_from,
    cst.If: StatementLowering.if_,
    cst.While: StatementLowering.while_,
    cst.For: StatementLowering.for_,
    cst.With: StatementLowering.with_,
    cst.Try: StatementLowering.try_,
    cst.TryStar: StatementLowering.try_,
    cst.Match: StatementLowering.match,
    cst.FunctionDef: StatementLowering.function,
    cst.ClassDef: StatementLowering.class_,
}
