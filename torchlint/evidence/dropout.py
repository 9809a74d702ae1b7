"""Which functional dropout stays on in eval mode."""

from __future__ import annotations

import re
from collections.abc import Iterator

from torchlint.evidence.reportable import may_stand, once_each
from torchlint.evidence.surroundings import attribute_names, last_name, place
from torchlint.findings import Site
from torchlint.flow.record import Run
from torchlint.flow.topics.slips import ModelessDropout
from torchlint.knowledge.layers import DROPOUT_TRAINS_SINCE, PASS_METHODS
from torchlint.syntax import ir
from torchlint.syntax.walk import walk

# A name is no evidence of a fault, but it is reason enough for doubt.
_MAY_MEAN_MODE = r"(?i)train|test|eval|infer|valid|mode|phase|mc|monte|bayes|sampl|stoch|always|nois"
_PRINT_STATEMENT = r"""(?m)^\s*print +["']"""


def dropout_in_every_mode(run: Run) -> Iterator[ModelessDropout]:
    for dropout in once_each(run, ModelessDropout):
        is_on = dropout.is_attention or not _may_be_off_by_default(run, dropout.site.path)
        if is_on and may_stand(run, dropout) and not _may_follow_mode(run, dropout):
            yield dropout


def _may_be_off_by_default(run: Run, path: str) -> bool:
    """Whether the torch is too old, or is not named and the file is imported from Python 2."""
    if not run.target.is_assumed:
        return run.target.torch < DROPOUT_TRAINS_SINCE
    return any(re.search(_PRINT_STATEMENT, run.project.text(x)) for x in run.project.importers(path))


def _may_follow_mode(run: Run, dropout: ModelessDropout) -> bool:
    """Whether the mode, or a flag that may stand for it, decides the rate or whether the call runs."""
    site, function = dropout.site, dropout.frame.function
    if function is None:
        return True
    flags = {parameter.name for parameter in function.parameters[1:]}
    rate = place(run, dropout.rate).nodes[-1]
    rate_names = {x.id for x in walk(rate) if isinstance(x, ir.Name)} if dropout.rate != site else set()
    if dropout.is_attention and (not isinstance(rate, (ir.Attribute, ir.Constant)) or rate_names & flags):
        return True
    for node in walk(function):
        if isinstance(node, (ir.If, ir.IfExp)) and node.start < site.end:
            is_around = site.end <= node.end
            decides = is_around or isinstance(node, ir.IfExp) or isinstance(node.body[-1], (ir.Return, ir.Assign))
            if "training" in attribute_names(node.test) and decides:
                return True
    if _is_under_flag(run, site, rate) or (isinstance(rate, ir.Attribute) and _setters(run, site, rate) - {"__init__"}):
        return True
    # A method other than `forward` may be one that only training calls.
    frames = dropout.frame.chain()
    if not any(x.function and x.function.name in PASS_METHODS for x in frames):
        return True
    return any(_is_under_mode(run, x.call) for x in frames[-2:] if x.call)


def _is_under_flag(run: Run, site: Site, rate: ir.Node) -> bool:
    """Whether dropout runs only under a condition that may stand for the mode."""
    return any(_is_flag(x.test, rate) and not _is_fixed_option(run, x.test, site) for x in place(run, site).choices)


def _is_fixed_option(run: Run, test: ir.Expr, site: Site) -> bool:
    """Whether a condition asks for an attribute that the module keeps from its constructor, in either mode."""
    if not (isinstance(test, ir.Attribute) and isinstance(test.value, ir.Name)):
        return False
    return _setters(run, site, test) == {"__init__"} and not re.search(_MAY_MEAN_MODE, test.name)


def _setters(run: Run, site: Site, attribute: ir.Attribute) -> set[str]:
    """The methods that assign an attribute, in the class around a place."""
    cls = place(run, site).innermost(ir.Class)
    return {
        method.name
        for method in (cls.body if cls else ())
        if isinstance(method, ir.Function)
        for node in walk(method)
        if isinstance(node, ir.Assign) and any(attribute.name in attribute_names(target) for target in node.targets)
    }


def _is_flag(test: ir.Expr, rate: ir.Node) -> bool:
    """Whether a condition does more than ask if there is a rate, or count layers."""
    if isinstance(test, ir.BoolOp):
        return _is_flag(test.left, rate) or _is_flag(test.right, rate)
    if isinstance(test, ir.Compare):
        return any(isinstance(x, ir.Constant) and isinstance(x.value, (str, bool)) for x in test.comparators)
    return not last_name(test) or last_name(test) != last_name(rate)


def _is_under_mode(run: Run, site: Site) -> bool:
    return any("training" in attribute_names(x.test) for x in place(run, site).choices)
