"""Rewrites of a project that keep its meaning and its line numbers. Each takes and gives {file name: text}."""

import ast
import builtins
import re
from contextlib import suppress
from pathlib import PurePath

import libcst

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def with_renamed_variables(files):
    """Every variable and parameter gets a meaningless name, unless something could refer to it by its spelling."""
    trees = _trees(files)
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
    in_strings = _words_in_strings(nodes)
    top_level = set().union(*map(_assigned_in_scope, trees.values()))
    kept = {"self", "cls", *vars(builtins), *_bound_without_a_name_node(nodes)}
    kept |= {name for node in nodes if isinstance(node, ast.alias) for name in (node.name, _bound_by(node))}
    kept |= {name for node in nodes if isinstance(node, ast.ClassDef) for name in _assigned_in_scope(node)}
    kept |= parameters & (in_strings | {node.arg for node in nodes if isinstance(node, ast.keyword)})
    kept |= top_level & (in_strings | {node.attr for node in nodes if isinstance(node, ast.Attribute)})
    variables = sorted(name for name in (parameters | _assigned(nodes)) - kept if not name.startswith("__"))
    names = {name: f"v{index}_" for index, name in enumerate(variables)}
    return files | {name: _rename(files[name], names) for name in trees}


def with_aliased_imports(files):
    """Every import gets a meaningless alias, unless its name is bound in another way or used by another file."""
    trees = _trees(files)
    everywhere = [node for tree in trees.values() for node in ast.walk(tree)]
    rewritten = dict(files)
    for name, tree in trees.items():
        exported = _taken_from(PurePath(name).stem, everywhere)
        if "*" in exported or name.endswith("__init__.py"):
            continue
        nodes = list(ast.walk(tree))
        aliases = [node for node in nodes if isinstance(node, ast.alias)]
        kept = {"*", "annotations", *exported, *_assigned(nodes), *_bound_without_a_name_node(nodes)}
        kept |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        kept |= {_bound_by(alias) for alias in aliases if "." in alias.name and not alias.asname}
        kept |= _words_in_strings([node.annotation for node in nodes if isinstance(node, ast.arg | ast.AnnAssign)])
        imported = sorted(set(map(_bound_by, aliases)) - kept)
        rewritten[name] = _rename(files[name], {name: f"m{index}_" for index, name in enumerate(imported)})
    return rewritten


def with_crlf(files):
    return {name: text.replace("\n", "\r\n") for name, text in files.items()}


def _trees(files):
    trees = {}
    for name, text in files.items():
        with suppress(SyntaxError):  # a case may be about a file that does not parse
            trees[name] = ast.parse(text)
    return trees


def _bound_by(alias):
    return alias.asname or alias.name.partition(".")[0]


def _assigned(nodes):
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _assigned_in_scope(scope):
    children = [child for child in ast.iter_child_nodes(scope) if not isinstance(child, DEFINITIONS)]
    return _assigned(children).union(*map(_assigned_in_scope, children))


def _bound_without_a_name_node(nodes):
    return {node.name for node in nodes if isinstance(node, (*DEFINITIONS, ast.ExceptHandler, ast.MatchAs))}


def _words_in_strings(nodes):
    strings = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    return {word for text in strings for word in re.findall(r"\w+", text.lstrip("-").replace("-", "_"))}


def _taken_from(module, nodes):
    """The names that are imported from a module, or read as its attributes."""
    spellings = {module} | {node.asname for node in nodes if isinstance(node, ast.alias) and node.name.endswith(module)}
    names = set()
    for node in nodes:
        match node:
            case ast.ImportFrom(module=str(source)) if source.rpartition(".")[2] == module:
                names |= {alias.name for alias in node.names}
            case ast.Attribute(value=ast.Name(id=owner) | ast.Attribute(attr=owner)) if owner in spellings:
                names.add(node.attr)
    return names


def _rename(text, names):
    return libcst.parse_module(text).visit(_Renamer(names)).code


class _Renamer(libcst.CSTTransformer):
    def __init__(self, names):
        self.names = names

    def leave_Name(self, original, updated):
        return updated.with_changes(value=self.names.get(original.value, original.value))

    def leave_Attribute(self, original, updated):
        return updated.with_changes(attr=original.attr)

    def leave_Arg(self, original, updated):
        return updated.with_changes(keyword=original.keyword)

    def leave_ImportFrom(self, original, updated):
        return updated.with_changes(module=original.module)

    def leave_ImportAlias(self, original, updated):
        alias = self.names.get(original.evaluated_alias or original.evaluated_name)
        return original.with_changes(asname=libcst.AsName(libcst.Name(alias))) if alias else original
