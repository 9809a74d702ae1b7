"""Which passes train a model that has been left in eval mode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from torchlint.evidence.modes import History, WrongMode, candidates, mode_set_by, stands_without_tests, trains
from torchlint.evidence.surroundings import place
from torchlint.findings import Site
from torchlint.flow.context import Frame, Round
from torchlint.flow.events import Step
from torchlint.flow.record import Run
from torchlint.flow.topics.mode_events import ModalPass, ModeSwitch
from torchlint.flow.values import Object
from torchlint.syntax import ir
from torchlint.syntax.walk import walk


def training_in_eval_mode(run: Run) -> Iterator[WrongMode]:
    seen: set[object] = set()
    for use in candidates(run):
        if not trains(use):
            continue
        history = run.remember(History)
        wrong = _left_in_eval_mode(history, use) or _returns_in_eval_mode(history, use)
        if wrong and not _is_on_another_model(wrong) and _is_updated(history, wrong) and stands_without_tests(run, use):
            key = wrong.switch.frame.function or wrong.switch.site if wrong.switch else use.layer
            if key not in seen:
                seen.add(key)
                if outside := wrong.call_of_model():
                    wrong.site = outside[1]
                yield wrong


def _is_on_another_model(wrong: WrongMode) -> bool:
    """Whether an option picks what is evaluated, and by default picks something else, such as an averaged copy."""
    guards = wrong.switch.guards if wrong.switch else ()
    others = (x for x in guards if isinstance(x.subject, Object) and x.subject.net and not x.is_default)
    return any(x.origin and x.origin.option and x not in wrong.use.guards for x in others)


def _is_updated(history: History, wrong: WrongMode) -> bool:
    """Whether the pass is there to train the weights, unlike an attack or a saliency map."""
    use = wrong.use
    switches = history.switches(use)
    step = next((x for x in history.run.events(Step) if x.order > use.order and not x.excludes(use)), None)
    if step and step.root == use.root and not set(step.rounds).isdisjoint(use.rounds):
        if step.updates_inputs or any(use.order < x.order < step.order and x.is_training is not None for x in switches):
            return False
        # Nobody means a model to change its mode after the first round, whichever weights the step updates.
        if _is_switched_in_loop(wrong) or (use.is_optimised and not use.forward.has_input_that_wants_grad):
            return True
    # The optimizer may be one that we do not know, but the function itself has asked for train mode.
    return bool(use.rounds) and any(
        mode_set_by(x, use) and x.frame is use.frame and x.order < use.order for x in switches
    )


def _is_switched_in_loop(wrong: WrongMode) -> bool:
    """Whether an earlier round has set the mode."""
    loops = {x.loop for x in wrong.use.rounds if x.item is None}
    rounds = wrong.switch.rounds if wrong.switch else ()
    return wrong.is_from_last_round or any(x.loop in loops and x not in wrong.use.rounds for x in rounds)


def _but_freezing(switches: list[ModeSwitch], use: ModalPass) -> list[ModeSwitch]:
    """Without those that put only a part in eval mode, or perhaps another model."""
    return [x for x in switches if x.is_training is not False or mode_set_by(x, use) is False]


def _left_in_eval_mode(history: History, use: ModalPass) -> WrongMode | None:
    earlier = _but_freezing(history.earlier(use), use)
    if not earlier:
        is_pretrained = use.first_mode is False and use.effect and not use.is_older_than_root
        return WrongMode(use, use.site, None) if is_pretrained and use.layer in use.modules else None
    switch = earlier[0]
    if mode_set_by(switch, use) is not False or switch.root != use.root or not _goes_on(history.run, switch, use):
        return None
    # Eval mode is also chosen for training, to freeze batch norm. It is left over if it served an evaluation.
    evaluations = [x for x in history.uses(switch) if x.order < use.order and not x.forward.top.is_differentiated]
    loops = {x.loop.site for x in use.rounds}
    has_own_loop = any(x.item is None and x.loop.site not in loops for other in evaluations for x in other.rounds)
    is_apart = switch.frame not in use.frame.chain() and any(switch.frame in x.frame.chain() for x in evaluations)
    was_training = any(mode_set_by(x, use) for x in earlier) or len(earlier) == 1
    return WrongMode(use, use.site, switch) if (has_own_loop or is_apart) and was_training else None


def _returns_in_eval_mode(history: History, use: ModalPass) -> WrongMode | None:
    earlier = _but_freezing(history.earlier(use), use)
    if earlier and earlier[0].is_training is False:
        return None  # even the first round runs so
    for round_ in reversed(use.rounds):
        if round_.loop in use.outer_loops or (earlier and round_ in earlier[0].rounds):
            return None
        later = [x for x in _but_freezing(history.switches(use), use) if x.order > use.order and round_ in x.rounds]
        if later and round_.item is None:
            switch = later[-1]
            is_wrong = mode_set_by(switch, use) is False and not switch.excludes(use)
            is_wrong = is_wrong and _goes_on(history.run, switch, use, round_)
            if is_wrong or switch.is_training is None:
                return WrongMode(use, use.site, switch, is_from_last_round=True) if is_wrong else None
    return None


def _goes_on(run: Run, switch: ModeSwitch, use: ModalPass, round_: Round | None = None) -> bool:
    """Whether training can follow a switch, which is not so if its branch leaves the loop or is for the last round."""
    for frame, site in switch.shared_steps(use):
        start = round_.loop.site.start if round_ and round_.loop.frame is frame else 0
        if round_ is None or frame.depth >= round_.loop.frame.depth:
            for node in place(run, site).nodes:
                if isinstance(node, ir.If) and node.start > start and _is_final(node, site, round_, frame, use):
                    return False
    return True


def _is_final(branch: ir.If, site: Site, round_: Round | None, frame: Frame, use: ModalPass) -> bool:
    if any(x.path == site.path and branch.start <= x.start < branch.end for _, x in use.steps()):
        return False
    is_in_body = site.start < branch.body[-1].end
    block: Sequence[ir.Stmt] = branch.body if is_in_body else branch.orelse
    match block[-1]:
        case ir.Break() | ir.Raise():
            return True
        case ir.Return():
            return round_ is None or round_.loop.frame is frame
        case ir.Evaluate(value=ir.Call(func=ir.Name(id="exit" | "quit") | ir.Attribute(name="exit"))):
            return True
    is_periodic = any(isinstance(x, ir.BinOp) and x.op == "%" for x in walk(branch.test))
    is_for_one_round = isinstance(branch.test, ir.Compare) and branch.test.ops == ["=="] and not is_periodic
    return bool(round_ and is_in_body and is_for_one_round and _may_test_last_round(branch.test))


def _may_test_last_round(test: ir.Expr) -> bool:
    """Whether a comparison may be with the number of the last round."""
    return isinstance(test, ir.Compare) and not isinstance(test.comparators[0], ir.Constant)
