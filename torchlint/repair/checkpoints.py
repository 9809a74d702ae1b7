"""Edits to the calls that take, load and rename a state."""

from __future__ import annotations

from torchlint.findings import Edit, Fix, Site
from torchlint.flow.record import Run
from torchlint.flow.topics.checkpoint_events import Load
from torchlint.program.document import Document
from torchlint.repair.arguments import set_argument
from torchlint.repair.expressions import mentions, quotes_around
from torchlint.repair.imports import Imports
from torchlint.repair.layout import merged
from torchlint.syntax import ir


def load_on_cpu(run: Run, load: Load) -> Fix | None:
    edits = set_argument(run, load.site, "map_location", '"cpu"', position=1)
    document = Document(run.project, load.site.path)
    receiver = _receiver(document, load.site)
    is_only_copied = load.restores and all(x.site == receiver and not x.shares_tensors for x in load.restores)
    risk = None if is_only_copied else "a tensor that is taken from the checkpoint and not copied is then on the CPU"
    return Fix('Load with `map_location="cpu"`', edits, risk) if edits else None


def _receiver(document: Document, site: Site) -> Site | None:
    """The expression that is given a value, or an entry of it."""
    for node in reversed(document.nodes_around(site)):
        is_lookup = node.start == site.start and isinstance(node, (ir.Attribute, ir.Subscript, ir.Call))
        if not is_lookup and not isinstance(node, ir.Keyword):
            return document.site(node)
    return None


def set_weights_only(run: Run, load: Load, is_on: bool) -> Fix | None:
    edits = set_argument(run, load.site, "weights_only", str(is_on))
    risk = "a file that holds other objects than tensors is refused" if is_on else "the file can then run any code"
    return Fix(f"Load with `weights_only={is_on}`", edits, risk) if edits else None


def copy_state(run: Run, sites: list[Site]) -> Fix:
    document = Document(run.project, sites[0].path)
    imports = Imports(document, document.statement(sites[0]))
    module = imports.spell("copy")
    edits = imports.with_lines()
    for state in (x for site in sites for x in _states_in(document.nodes_around(site)[-1])):
        edits.append(Edit(document.site(state), f"{module}.deepcopy({document.source(state)})"))
    return Fix("Keep a deep copy", merged(edits))


def _states_in(node: ir.Node) -> list[ir.Node]:
    """Leaves out what is kept beside a state: `deepcopy` refuses a loss that has a graph, or an open file."""
    match node:
        case ir.Display(items=parts) | ir.Dict(values=parts):
            pass
        case ir.Call(func=ir.Name(id="dict" | "OrderedDict") | ir.Attribute(name="OrderedDict"), keywords=[_, *_]):
            parts = [*node.args, *(x.value for x in node.keywords)]
        case ir.Call(func=ir.Attribute(name="copy"), args=[ir.Dict() | ir.Display() as only]):
            parts = [only]
        case _:
            return [node]
    return [state for part in parts if mentions(part, "state_dict") for state in _states_in(part)]


def remove_prefix(run: Run, site: Site, key: str, prefix: str) -> Fix | None:
    taken = quotes_around(Document(run.project, site.path), site)
    quote = next((x for x in "'\"" if x not in taken), None)
    if quote is None:
        return None
    edit = Edit(site, f"{key}.removeprefix({quote}{prefix}{quote})")
    return Fix("Remove the prefix only where it is", [edit], "it needs Python 3.9, and leaves any other prefix on")
