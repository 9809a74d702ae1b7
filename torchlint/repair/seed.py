"""Seeds the generators that a training script draws from."""

from __future__ import annotations

from collections.abc import Sequence

from torchlint.evidence.randomness import UnseededScript
from torchlint.findings import Fix
from torchlint.flow.events import Draw, RankSetup, Rng, Seed
from torchlint.flow.record import Run
from torchlint.repair.document import Document, Statement, is_simple
from torchlint.repair.scopes import Imports, has_same_value, merged
from torchlint.syntax import ir

_NUMPY_SEEDS = 2**32
_CALLS = {
    Rng.TORCH: ("torch", "manual_seed"),
    Rng.NUMPY: ("numpy", "random.seed"),
    Rng.PYTHON: ("random", "seed"),
}


def seed_generators(run: Run, script: UnseededScript) -> Fix | None:
    timely = [seed for seed in script.seeds if seed.is_explicit and seed.order < script.draws[0].order]
    for seed in sorted(
        timely, key=lambda seed: (bool(seed.rounds), len(seed.guards), Rng.TORCH not in seed.generators)
    ):
        if fix := _extend(run, script, seed):
            return fix
    return _add(run, script)


def _extend(run: Run, script: UnseededScript, seed: Seed) -> Fix | None:
    """Seed the other generators beside one that the program seeds, with the same value."""
    document = Document(run.project, seed.site.path)
    statement = document.statement(seed.site)
    value = _argument(document, seed)
    if value is None or not isinstance(statement.node, ir.Evaluate) or document.is_in_lambda(seed.site):
        return None
    if any(draw.excludes(seed) for draw in script.draws):
        return None
    imports = Imports(document, statement)
    lines = _seeding(imports, script.draws, _operand(document, value), seed)
    if seed.may_be_none:
        lines = [f"if {_operand(document, value)} is not None:", *(f"\t{line}" for line in lines)]
    edits = [*imports.edits, *document.insert_after(statement, [*imports.inline, *lines])]
    return Fix(
        f"seed {_names(script)} with the same value", merged(edits), _risk_of_extending(run, script, seed, value)
    )


def _risk_of_extending(run: Run, script: UnseededScript, seed: Seed, value: ir.Expr) -> str | None:
    missing = {draw.generator for draw in script.draws}
    uses = run.everywhere(seed)
    if any(other.events(RankSetup) for other, _ in uses) and not (isinstance(value, ir.BinOp) and not seed.is_known):
        return "every rank will draw the same numbers"
    if any(use.rounds for _, use in uses) or len({(id(other), use.root) for other, use in uses}) < len(uses):
        return "this line runs more than once, and the numbers will repeat each time"
    for other, use in uses:
        if any(x.is_certain and x.order < use.order and missing & set(x.generators) for x in other.events(Seed)):
            return "another script that runs this line has its own seed, which this would replace"
    return None


def _add(run: Run, script: UnseededScript) -> Fix | None:
    """Seed before the first draw, at a place that runs once."""
    first = script.draws[0]
    steps = [x for x in first.shared_steps(script.step) if x[1].path == run.path]
    repeated = [round_.loop.frame.depth for round_ in first.rounds]
    for frame, _ in steps[1:]:
        if len({draw.frame.chain()[frame.depth] for draw in _draws_under(run, frame.function, frame.depth)}) > 1:
            repeated.append(frame.depth - 1)
    steps = [x for x in steps if x[0].depth <= min(repeated, default=x[0].depth)]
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

    imports = Imports(document, statement)
    own = first.seed_options.get(frame.depth)
    late = next((x for x in script.seeds if x.is_explicit and _can_borrow(document, x, statement)), None)
    value, may_be_none = "0", False
    if late and (argument := _argument(document, late)):
        value, may_be_none = _operand(document, argument), late.may_be_none
    elif own and _is_bound(document, own.expression, statement):
        value, may_be_none = own.expression, own.may_be_none
    lines = _seeding(imports, script.draws, value, late if late and value != "0" else None)
    if may_be_none:
        lines = [f"if {value} is not None:", *(f"\t{line}" for line in lines)]
    edits = [*imports.edits, *document.insert_before(statement, [*imports.inline, *lines])]
    shared = ", and every rank the same ones" if run.events(RankSetup) else ""
    return Fix(f"seed {_names(script)} with `{value}`", merged(edits), f"every run will draw the same numbers{shared}")


def _draws_under(run: Run, function: ir.Function | None, depth: int) -> list[Draw]:
    return [x for x in run.events(Draw) if x.frame.depth >= depth and x.frame.chain()[depth].function is function]


def _is_start_of_program(holder: Statement) -> bool:
    match holder.node:
        case ir.Function() | ir.If(test=ir.Compare(left=ir.Name(id="__name__"))):
            return True
    return False


def _can_borrow(document: Document, seed: Seed, statement: Statement) -> bool:
    if seed.site.path != document.path or (value := _argument(document, seed)) is None:
        return False
    return has_same_value(document, value, document.statement(seed.site), statement)


def _is_bound(document: Document, expression: str, statement: Statement) -> bool:
    name = ir.Name(statement.node.start, statement.node.start, expression.partition(".")[0])
    return has_same_value(document, name, statement, statement)


def _argument(document: Document, seed: Seed) -> ir.Expr | None:
    call = document.node_at(seed.site, ir.Call)
    given = [*call.args, *(keyword.value for keyword in call.keywords)] if call else []
    return given[0] if given and is_simple(given[0]) and not isinstance(given[0], ir.Starred) else None


def _operand(document: Document, value: ir.Expr) -> str:
    is_primary = isinstance(value, (ir.Name, ir.Attribute, ir.Subscript, ir.Call, ir.Constant))
    return document.source(value) if is_primary else f"({document.source(value)})"


def _seeding(imports: Imports, draws: Sequence[Draw], value: str, like: Seed | None) -> list[str]:
    lines = []
    is_accepted = value == "0" or bool(like and like.value is not None and 0 <= like.value < _NUMPY_SEEDS)
    for generator in (generator for generator in _CALLS if any(draw.generator is generator for draw in draws)):
        module, function = _CALLS[generator]
        argument = value[1:-1] if value.startswith("(") and "\n" not in value and value.count("(") == 1 else value
        if not is_accepted and not (like and like.is_integer):
            argument = value = f"int({argument})" if not value.startswith("int(") else value
        if generator is Rng.NUMPY and not is_accepted:
            argument = f"{value} % 2**32"  # torch takes seeds, such as -1, that NumPy refuses
        lines.append(f"{imports.spell(module)}.{function}({argument})")
    return lines


def _names(script: UnseededScript) -> str:
    return " and ".join(draw.generator.value for draw in script.draws)
