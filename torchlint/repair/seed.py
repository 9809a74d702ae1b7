"""Seeds the generators that a training script draws from."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from torchlint.evidence.randomness import UnseededScript
from torchlint.findings import Fix
from torchlint.flow.events import Draw, RankSetup, Rng, Seed, SeedMeans
from torchlint.flow.randomness import happens_on_import
from torchlint.flow.record import Run
from torchlint.program.document import Document, Statement
from torchlint.program.scopes import bindings
from torchlint.repair.expressions import as_operand, is_simple
from torchlint.repair.imports import Imports
from torchlint.repair.layout import insert_above_comments, insert_after, merged
from torchlint.repair.names import has_same_value
from torchlint.syntax import ir

_ENDS_SET_UP = re.compile(r"parse_\w*args|seed|environ|import |^%|^!", re.MULTILINE)
_NUMPY_SEEDS = 2**32
_CALLS = {
    Rng.TORCH: ("torch", "manual_seed"),
    Rng.NUMPY: ("numpy", "random.seed"),
    Rng.PYTHON: ("random", "seed"),
}


class _SeedValue(NamedTuple):
    text: str
    is_integer: bool
    suits_numpy: bool
    may_be_none: bool


def seed_generators(run: Run, script: UnseededScript) -> Fix | None:
    first = script.draws[0]
    timely = [
        x for x in script.seeds if x.is_explicit and first.generator not in x.generators and _reaches(run, x, first)
    ]
    for seed in sorted(
        timely, key=lambda seed: (bool(seed.rounds), len(seed.guards), Rng.TORCH not in seed.generators)
    ):
        if fix := _extend(run, script, seed):
            return fix
    return _add(run, script)


def _reaches(run: Run, seed: Seed, draw: Draw) -> bool:
    """Whether it runs before the draw, in the same process."""
    is_in_parent = draw.spawn is not None and seed.order < draw.spawn.order
    return seed.order < draw.order and (not is_in_parent or happens_on_import(run.project, seed))


def _extend(run: Run, script: UnseededScript, seed: Seed) -> Fix | None:
    """Seed the other generators beside one that the program seeds, with the same value."""
    document = Document(run.project, seed.site.path)
    statement = document.statement(seed.site)
    value = _argument(document, seed)
    if value is None or any(draw.excludes(seed) for draw in script.draws):
        return None
    imports = Imports(document, statement)
    given = _as_given(document, value, seed)
    lines = _unless_none(given, _seeding(imports, [draw.generator for draw in script.draws], given))
    edits = imports.with_lines(lines, insert_after)
    risk = _risk_of_extending(run, script, seed, value)
    if imports.is_put_off:
        risk = risk or "the module that it seeds is imported only later or under a condition, and may be missing"
    return Fix(f"seed {_names(script)} with the same value", merged(edits), risk)


def _risk_of_extending(run: Run, script: UnseededScript, seed: Seed, value: ir.Expr) -> str | None:
    missing = {draw.generator for draw in script.draws}
    uses = run.everywhere(seed)
    if any(use.may_be_none for _, use in uses):
        return "the value may be one that the other generators refuse, such as a string"
    if any(other.events(RankSetup) for other, _ in uses) and not (isinstance(value, ir.BinOp) and not seed.is_known):
        return "every rank will draw the same numbers"
    if any(use.rounds for _, use in uses) or len({(id(other), use.root) for other, use in uses}) < len(uses):
        return "this line runs more than once, and the numbers will repeat each time"
    for other, use in uses:
        if any(x.is_certain and x.order < use.order and missing & set(x.generators) for x in other.events(Seed)):
            return "another script that runs this line has its own seed, which this would replace"
    return None


def _add(run: Run, script: UnseededScript) -> Fix | None:
    """Seed before the first draw, at a place that runs once in its process."""
    first = script.draws[0]
    steps = [x for x in first.shared_steps(script.step) if x[1].path == run.path]
    repeated = [round_.loop.frame.depth for round_ in first.rounds]
    for frame, _ in steps[1:]:
        draws = _draws_under(run, frame.function, frame.depth)
        if any(draw.frame.chain()[frame.depth] is not frame and not draw.excludes(first) for draw in draws):
            repeated.append(frame.depth - 1)
    start = first.spawn.frame.depth + 1 if first.spawn else 0
    steps = [x for x in steps if start <= x[0].depth <= max(start, min(repeated, default=x[0].depth))]
    steps = [x for x in steps if not (first.root and x[1] == first.root.site)]
    if not steps:
        return None
    frame, site = steps[-1]
    document = Document(run.project, run.path)
    statement = document.statement(site)
    if document.is_in_lambda(site):
        return None
    while statement.parent and not _is_start_of_program(statement.parent):
        statement = statement.parent

    means = first.means.get(frame.depth, SeedMeans())
    value = _own_seed(document, script, means, statement)
    helper = means.helper if means.helper and _is_bound(document, means.helper, statement) else None
    statement = _earliest(document, statement, f"{value.text} {helper or ''}")
    imports = Imports(document, statement)
    missing = [draw.generator for draw in script.draws]
    by_helper = [generator for generator in missing if helper and generator in means.helper_seeds]
    lines = _seeding(imports, [generator for generator in missing if generator not in by_helper], value)
    lines = _unless_none(value, [f"{helper}({value.text})", *lines] if by_helper else lines)
    edits = imports.with_lines(lines, insert_above_comments)
    shared = ", and every rank the same ones" if run.events(RankSetup) else ""
    return Fix(
        f"seed {_names(script)} with `{value.text}`", merged(edits), f"every run will draw the same numbers{shared}"
    )


def _earliest(document: Document, statement: Statement, value: str) -> Statement:
    """Go back to where the program's set-up ends: code that we cannot see may draw before the first draw we know."""
    needed = set(re.findall(r"\w+", value))
    while statement.position:
        previous = statement.block[statement.position - 1]
        text = document.source(previous)
        is_set_up = isinstance(previous, (ir.Import, ir.ImportFrom, ir.Function, ir.Class, ir.Declare))
        is_docstring = isinstance(previous, ir.Evaluate) and not isinstance(previous.value, ir.Call)
        if is_set_up or is_docstring or _ENDS_SET_UP.search(text) or needed & {x for x, _ in bindings([previous])}:
            break
        statement = Statement(previous, statement.block, statement.parent)
    return statement


def _draws_under(run: Run, function: ir.Function | None, depth: int) -> list[Draw]:
    return [x for x in run.events(Draw) if x.frame.depth >= depth and x.frame.chain()[depth].function is function]


def _is_start_of_program(holder: Statement) -> bool:
    match holder.node:
        case ir.Function() | ir.If(test=ir.Compare(left=ir.Name(id="__name__"))):
            return True
    return False


def _is_bound(document: Document, expression: str, statement: Statement) -> bool:
    name = ir.Name(statement.node.start, statement.node.start, expression.partition(".")[0])
    return has_same_value(document, name, statement, statement)


def _argument(document: Document, seed: Seed) -> ir.Expr | None:
    """The seed that a call is given, if the call is a statement of its own and the seed may be a number."""
    statement = document.statement(seed.site).node
    call = statement.value if isinstance(statement, ir.Evaluate) else None
    if not isinstance(call, ir.Call) or document.site(call) != seed.site or seed.is_no_number:
        return None
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    return given[0] if given and is_simple(given[0]) and not isinstance(given[0], ir.Starred) else None


def _as_given(document: Document, argument: ir.Expr, seed: Seed) -> _SeedValue:
    suits_numpy = seed.value is not None and 0 <= seed.value < _NUMPY_SEEDS
    return _SeedValue(as_operand(document, argument), seed.is_integer, suits_numpy, seed.may_be_none)


def _own_seed(document: Document, script: UnseededScript, means: SeedMeans, statement: Statement) -> _SeedValue:
    """The value that the program seeds with too late, else its option for a seed, else 0."""
    for seed in script.seeds:
        argument = _argument(document, seed) if seed.is_explicit and seed.site.path == document.path else None
        if argument and has_same_value(document, argument, document.statement(seed.site), statement):
            return _as_given(document, argument, seed)
    if means.option and _is_bound(document, means.option, statement):
        return _SeedValue(means.option, means.is_integer, suits_numpy=False, may_be_none=not means.is_integer)
    return _SeedValue("0", is_integer=True, suits_numpy=True, may_be_none=False)


def _seeding(imports: Imports, generators: Sequence[Rng], value: _SeedValue) -> list[str]:
    number = value.text if value.is_integer else f"int({value.text})"
    # torch takes seeds, such as -1, that NumPy refuses.
    arguments = {Rng.NUMPY: number if value.suits_numpy else f"{number} % 2**32"}
    return [
        f"{imports.spell(module)}.{function}({arguments.get(generator, number)})"
        for generator, (module, function) in _CALLS.items()
        if generator in generators
    ]


def _unless_none(value: _SeedValue, lines: list[str]) -> list[str]:
    return [f"if {value.text} is not None:", *(f"\t{line}" for line in lines)] if value.may_be_none else lines


def _names(script: UnseededScript) -> str:
    return " and ".join(draw.generator.value for draw in script.draws)
