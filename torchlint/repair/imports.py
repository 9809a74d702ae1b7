"""Spells a module as the file does, or adds the import that a fix needs."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from functools import lru_cache, partial

from msgspec import Struct

from torchlint.findings import Edit
from torchlint.program.document import Document, Statement
from torchlint.program.scopes import bound_name
from torchlint.repair.expressions import names_in
from torchlint.repair.layout import Insert, insert_after, insert_before
from torchlint.repair.names import FILES_REMEMBERED, owner
from torchlint.syntax import ir
from torchlint.syntax.walk import covering, walk

_STAR_IMPORT = re.compile(r"import[ \t]*\*")
_ALSO_NAMES_OF_FUNCTIONS = frozenset({"random", "copy"})
"""Modules whose names may mean something else after a star import, such as NumPy's."""


class Imports(Struct):
    """The modules that new code uses at one statement."""

    document: Document
    statement: Statement
    inline: list[str] = []
    """Imports to put just before the statement, as no earlier import is there to follow."""
    edits: list[Edit] = []
    is_put_off: bool = False
    """Whether the file imports a needed module only later, or under a condition. That is taken to be on purpose."""

    def spell(self, module: str) -> str:
        statements = [node for node in _import_statements(self.document.module) if module in _packages(node)]
        aliases = [alias for node in statements if isinstance(node, ir.Import) for alias in node.names]
        spellings = [bound_name(alias) for alias in aliases if _module_of(alias) == module]
        if name := next((name for name in spellings if self._means(name, module)), None):
            return name
        is_loaded_late = statements and not any(map(self._is_at_top, statements))
        if spellings or (is_loaded_late and module not in sys.stdlib_module_names):
            self.is_put_off = True
            if name := next((name for name in spellings if self._is_in_use(name, module)), None):
                return name
        is_local = self.is_put_off and self.statement.function is not None
        is_free = self._is_unused if is_local else partial(self._is_free, module=module)
        wanted = ["np", "numpy"] if module == "numpy" else [module]
        name = next((name for name in wanted if is_free(name)), f"{module}_module")
        self._add(f"import {module}" if name == module else f"import {module} as {name}")
        return name

    def with_lines(self, lines: Sequence[str] = (), insert: Insert = insert_before) -> list[Edit]:
        """The edits that add the missing imports, and these lines beside the statement."""
        lines = [*self.inline, *lines]
        return [*self.edits, *(insert(self.document, self.statement, lines) if lines else ())]

    def _uses(self, name: str) -> list[ir.Name]:
        nodes = walk(self.statement.function or self.document.module)
        return [node for node in nodes if isinstance(node, ir.Name) and node.id == name]

    def _is_in_use(self, name: str, module: str) -> bool:
        """Whether the code just before has relied on the name, and the name is never anything else but None."""
        _, binders = owner(self.document, name, self.statement)
        earlier = [x for outer in self.statement.chain() for x in outer.block[: outer.position] if _is_simple_line(x)]
        function = self.statement.function
        has_used = any(
            x.start <= use.start < x.end and (function is None or function.start < x.start)
            for use in self._uses(name)
            for x in (*earlier, self.statement.node)
        )
        return has_used and all(_imports(node, name, module) or _assigns_none(node) for node in binders)

    def _is_unused(self, name: str) -> bool:
        """Whether the function could get a variable of this name."""
        return not self._uses(name) and owner(self.document, name, self.statement)[0] is not self.statement.function

    def _means(self, name: str, module: str) -> bool:
        function, binders = owner(self.document, name, self.statement)
        return all(_imports(node, name, module) for node in binders) and any(
            self._has_run(node, function) for node in binders
        )

    def _has_run(self, node: ir.Node, function: ir.Function | None) -> bool:
        """Whether an import is sure to have run: it comes earlier in a block that the statement is in."""
        for outer in self.statement.chain():
            is_module_level = function is None and outer.parent is None
            if node.start < outer.node.start and node in covering(outer.block, node.start, node.end):
                return True
            if is_module_level and outer.node.start > node.end and self.statement.function is not None:
                return self._is_at_top(node)
        return False

    def _is_at_top(self, node: ir.Node) -> bool:
        """Whether it is a statement at the top level, ahead of this one."""
        return (
            node.start < self.statement.node.start and self.document.statement(self.document.site(node)).parent is None
        )

    def _is_free(self, name: str, module: str) -> bool:
        function, binders = owner(self.document, name, self.statement)
        if binders:
            return function is None and all(_imports(node, name, module) for node in binders)
        return name not in _ALSO_NAMES_OF_FUNCTIONS or not (
            name in names_in(self.document.module) or self._would_shadow_in_importer(name)
        )

    def _would_shadow_in_importer(self, name: str) -> bool:
        """Whether a star import of this file may carry the name to where it means something else."""
        project = self.document.project
        for path in project.importers(self.document.path) & project.matching(_STAR_IMPORT, "*"):
            module, binders = project.sources.module(path), project.bindings(path).get(name)
            if module and name in names_in(module) and not (binders and all(_imports(x, name, name) for x in binders)):
                return True
        return False

    def _add(self, line: str) -> None:
        if self.is_put_off:
            self.inline.append(line)
            return
        top = self.statement.chain()[-1]
        earlier = reversed(top.block[: top.position])
        if last := next((node for node in earlier if isinstance(node, (ir.Import, ir.ImportFrom))), None):
            self.edits += insert_after(self.document, Statement(last, top.block, None), [line])
        elif top.node is self.statement.node:
            self.inline.append(line)
        else:
            self.edits += insert_before(self.document, top, [line])


def _imports(node: ir.Node, name: str, module: str) -> bool:
    return isinstance(node, ir.Import) and all(
        _module_of(alias) == module for alias in node.names if bound_name(alias) == name
    )


def _module_of(alias: ir.Alias) -> str:
    """What `import` binds: `import a.b` gives `a`, and `import a.b as c` gives `a.b`."""
    return alias.name if alias.asname else bound_name(alias)


def _assigns_none(node: ir.Node) -> bool:
    return isinstance(node, ir.Assign) and isinstance(node.value, ir.Constant) and node.value.value is None


def _is_simple_line(node: ir.Stmt) -> bool:
    return isinstance(node, (ir.Assign, ir.Evaluate))


@lru_cache(maxsize=FILES_REMEMBERED)
def _import_statements(module: ir.Module) -> list[ir.Import | ir.ImportFrom]:
    return [node for node in walk(module) if isinstance(node, (ir.Import, ir.ImportFrom))]


def _packages(node: ir.Import | ir.ImportFrom) -> set[str]:
    names = [alias.name for alias in node.names] if isinstance(node, ir.Import) else ["." * node.level + node.module]
    return {name.partition(".")[0] for name in names}
