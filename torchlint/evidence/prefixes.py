"""Keys of a state that lose a wrapper's prefix, whether they have it or not."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from torchlint.findings import Site
from torchlint.flow.record import Run
from torchlint.flow.topics.checkpoint_events import Restore
from torchlint.knowledge.checkpoints import PARALLEL_PREFIX, PREFIXES
from torchlint.program.document import Document
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

_WRAPPER_PREFIXES = frozenset(PREFIXES.values())
_MAY_STRIP = re.compile(rf"""\[ *{len(PARALLEL_PREFIX)} *: *\]|\( *['"](?:module|_orig_mod)\.['"]""")
_STATE_CALLS = frozenset({"items", "load", "load_state_dict", "state_dict", "load_state_dict_from_url", "load_url"})


class BlindStrip(NamedTuple):
    site: Site
    key: str
    prefix: str
    damage: str


def blind_strips(run: Run) -> Iterator[BlindStrip]:
    lookalikes = {x.source.site.path: x.lookalike for x in run.events(Restore) if x.lookalike}
    for path in sorted(run.files & run.project.matching(_MAY_STRIP)):
        for match in _MAY_STRIP.finditer(run.project.text(path)):
            document = Document(run.project, path)
            around = document.nodes_around(Site(path, match.start(), match.end()))
            for position, node in enumerate(around):
                found = _strip(document, node, lookalikes.get(path))
                if found and _is_blind(document, found, around[:position]):
                    yield found


def _strip(document: Document, node: ir.Node, lookalike: str | None) -> BlindStrip | None:
    site = document.site(node)
    cut = "a key without the prefix loses its first characters"
    match node:
        case ir.Subscript(value=ir.Name(id=key), index=ir.Slice(lower=lower, upper=None, step=None)):
            match lower:
                case ir.Constant(value=length) if length == len(PARALLEL_PREFIX):
                    return BlindStrip(site, key, PARALLEL_PREFIX, cut)
                case ir.Call(func=ir.Name(id="len"), args=[ir.Constant(value=str(prefix))]) if (
                    prefix in _WRAPPER_PREFIXES
                ):
                    return BlindStrip(site, key, prefix, cut)
        case ir.Call(
            func=ir.Attribute(value=ir.Name(id=key), name=method), args=[ir.Constant(value=str(prefix)), *rest]
        ):
            if prefix in _WRAPPER_PREFIXES and method in ("lstrip", "strip"):
                return BlindStrip(site, key, prefix, f"`{method}` removes any of these letters, from the names too")
            is_removal = len(rest) == 1 and isinstance(rest[0], ir.Constant) and rest[0].value == ""
            if prefix == PARALLEL_PREFIX and method == "replace" and is_removal and lookalike:
                return BlindStrip(site, key, prefix, f"the keys of the model's `{lookalike}` lose their middle")
    return None


def _is_blind(document: Document, strip: BlindStrip, around: list[ir.Node]) -> bool:
    function = next((x for x in reversed(around) if isinstance(x, ir.Function)), None)
    inside = around[around.index(function) :] if function else around
    loops = [x for node in inside for x in (node.clauses if isinstance(node, ir.Comprehension) else [node])]
    if not any(isinstance(x, (ir.For, ir.Clause)) and _first_name(x.target) == strip.key for x in loops):
        return False
    if document.source(strip.site).endswith(")"):
        return True  # no test of the prefix makes these right
    nodes = list(walk(function or document.module))
    is_state = any(
        isinstance(x, ir.Call) and isinstance(x.func, ir.Attribute) and x.func.name in _STATE_CALLS for x in nodes
    )
    is_fallback = any(isinstance(x, (ir.Handler, ir.Try)) for x in inside)
    return is_state and not is_fallback and not _has_test(document, strip, inside, nodes)


def _first_name(target: ir.Node) -> str | None:
    while isinstance(target, ir.Display) and target.items:
        target = target.items[0]
    return target.id if isinstance(target, ir.Name) else None


def _has_test(document: Document, strip: BlindStrip, inside: list[ir.Node], nodes: list[ir.Node]) -> bool:
    """Whether something looks at the keys first, or the strip is one of two ways to go on."""
    texts = (str(x.value) for x in nodes if isinstance(x, ir.Constant) and x.start < strip.site.start)
    if any(text.startswith(strip.prefix[:-1]) for text in texts):
        return True
    if any(isinstance(x, ir.IfExp) or (isinstance(x, ir.Comprehension) and x.clauses[-1].conditions) for x in inside):
        return True
    for node in inside:
        match node:
            case ir.If() if _is_about_keys(document, node, strip):
                return True
            case ir.For() if _first_name(node.target) == strip.key:
                return any(isinstance(x, (ir.If, ir.Assert)) and x.start < strip.site.start for x in walk(node))
    return False


def _is_about_keys(document: Document, branch: ir.If, strip: BlindStrip) -> bool:
    """A branch that loads the file only asks whether there is one. Any other may know how it was saved."""
    taken = branch.body if branch.body[-1].end >= strip.site.end else branch.orelse
    calls = (x for node in taken for x in walk(node) if isinstance(x, ir.Call))
    loads = any(isinstance(x.func, ir.Attribute) and x.func.name == "load" for x in calls)
    return not loads or bool(re.search("gpu|parallel|distrib|ddp", document.source(branch.test), re.IGNORECASE))
