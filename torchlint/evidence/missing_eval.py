"""Which passes evaluate a model in train mode, and are not meant to."""

from __future__ import annotations

from collections.abc import Iterator

from torchlint.evidence.graphs import serves_training
from torchlint.evidence.modes import History, WrongMode, candidates, mode_set_by, stands_without_tests, trains
from torchlint.evidence.surroundings import attribute_names, place
from torchlint.findings import Site
from torchlint.flow.context import Frame, Round
from torchlint.flow.events import Backward, Event, Step
from torchlint.flow.record import Run
from torchlint.flow.topics.mode_events import ModalPass, ModeSwitch
from torchlint.flow.topics.sensitivity import BATCH_NORM
from torchlint.flow.values import Object
from torchlint.knowledge.ecosystem import HOOKS
from torchlint.syntax import ir
from torchlint.syntax.walk import walk


def evaluations_in_train_mode(run: Run) -> Iterator[WrongMode]:
    seen: set[object] = set()
    for use in candidates(run):
        if not _only_evaluates(run, use) or use.is_dropped or _probes_shapes(use):
            continue
        history = run.remember(History)
        is_trained = any(trains(x) and x.order < use.order for x in history.passes[use.modules])
        if use.has_noise or not (use.has_real_input or is_trained):
            continue
        if _serves_a_step(history, use) or not _is_grad_mode_known(use):
            continue
        if any(is_meant(history, use) for is_meant in (_is_generator, _shows_progress, _collects_statistics)):
            continue
        wrong = _in_train_mode(history, use)
        if wrong is None or (wrong.switch is None and _is_in_evaluation_hook(use)):
            continue
        if any(_gives_more_in_train_mode(run, code) for code in use.code):
            continue
        if stands_without_tests(run, use) and (call := _evaluating_call(run, wrong)):
            frame, wrong.site = call
            key = frame.function or next((x.loop.site for x in use.rounds), wrong.site)
            if key not in seen:
                seen.add(key)
                yield wrong


def _only_evaluates(run: Run, use: ModalPass) -> bool:
    if use.has_grad is False:
        return True
    forward = use.forward.top
    if not (use.has_grad and use.forward.layer) or forward.is_differentiated or forward.escapes:
        return False
    return not forward.may_be_needed or _is_beside_training(run.remember(History), use)


def _is_beside_training(history: History, use: ModalPass) -> bool:
    """Whether it has a loop to itself, next to one that trains. An unknown criterion there only measures."""
    if not use.rounds or use.rounds[-1] in history.training_rounds or use.forward.has_input_that_wants_grad:
        return False
    others = (x for x in history.passes[use.modules] if trains(x) and x.root == use.root)
    return use.forward.top.is_read and any(x.rounds and x.rounds[-1] not in use.rounds for x in others)


def _is_in_evaluation_hook(use: ModalPass) -> bool:
    """A framework that turns grad off for a hook sets eval mode too."""
    names = [x.function.name for x in use.frame.chain() if x.function]
    return use.is_in_method and any(hooks.get(name) is False for hooks in HOOKS.values() for name in names)


def _probes_shapes(use: ModalPass) -> bool:
    return use.frame.function is not None and use.frame.function.name == "__init__"


def _serves_a_step(history: History, use: ModalPass) -> bool:
    """Whether it may give targets, labels or samples to the backward pass that follows in the same round."""
    innermost = next((x for x in reversed(use.rounds) if x.item is None and not x.loop.is_comprehension), None)
    if not use.effect and any(history.training_rounds.get(x, 0) > use.order for x in use.rounds[-2:]):
        return True
    if innermost and _is_in_every_step(history, use):
        return True
    if innermost:
        return history.training_rounds.get(innermost, 0) > use.order or _prepares_every_step(history, use, innermost)
    return any(x.frame in use.frame.chain()[1:] for x in history.backward_passes_after(use))


def _prepares_every_step(history: History, use: ModalPass, round_: Round) -> bool:
    """Whether a loop over agents, views or the like always runs before its function's backward pass."""
    outer = use.rounds[: use.rounds.index(round_)]
    following = (x for x in history.backward_passes_after(use) if x.frame is round_.loop.frame and x.rounds == outer)
    own_guards = [x for x in use.guards if not isinstance(x.subject, Object)]
    return not round_.loop.may_block and any(all(guard in x.guards for guard in own_guards) for x in following)


def _is_in_every_step(history: History, use: ModalPass) -> bool:
    """Whether each training step calls a helper that loops over scales or the like, before its backward pass."""
    for backward in history.backward_passes_after(use):
        depth = len(backward.rounds)
        inner = use.rounds[depth:]
        if not depth or use.rounds[:depth] != backward.rounds or any(x.loop.may_block for x in inner):
            continue
        loop = backward.rounds[-1].loop
        call = next((site for frame, site in use.steps() if frame is loop.frame), None)
        if call and all(x.loop.frame is not loop.frame for x in inner):
            return not any(x.start > loop.site.start for x in place(history.run, call).choices)
    return False


def _collects_statistics(history: History, use: ModalPass) -> bool:
    """Whether it goes through the training data in a loop of its own, as for a memory bank or for batch norm."""
    same = [x for x in history.passes[use.modules] if use.loader is not None and x.loader == use.loader and trains(x)]
    return bool(same) and all(x.rounds[-1] not in use.rounds and use.rounds[-1] not in x.rounds for x in same)


def _gives_more_in_train_mode(run: Run, code: Site) -> bool:
    """Whether a `forward` has a result of another form in train mode. A caller that works is written for that form."""
    nodes = list(walk(place(run, code).nodes[-1]))
    has_several = any(isinstance(x, ir.Return) and isinstance(x.value, (ir.Display, ir.Dict)) for x in nodes)
    for node in nodes:
        if isinstance(node, ir.If) and "training" in attribute_names(node.test):
            match node.body[-1]:
                case ir.Return() if has_several:
                    return True
                case ir.Assign(targets=[ir.Subscript(value=ir.Name())]):
                    return True
    return False


def _is_generator(history: History, use: ModalPass) -> bool:
    """Whether the model is trained through a critic with a step of its own. Such models sample in train mode."""
    if _has_own_batches(history, use):
        return False
    for other in history.passes[use.modules]:
        if trains(other) and other.forward in history.feeding and other.rounds:
            backwards = [x for x in history.run.events(Backward) if other.rounds[-1] in x.rounds]
            if any(x.site != backwards[0].site and not x.excludes(backwards[0]) for x in backwards):
                steps = {x.site for x in history.run.events(Step) if other.rounds[-1] in x.rounds}
                return len(steps) > 1
    return False


def _has_own_batches(history: History, use: ModalPass) -> bool:
    """Whether it goes through a loader between epochs, and so is validated and not just sampled."""
    own = [x for x in use.rounds if x not in history.training_rounds]
    return use.effect == BATCH_NORM and len(use.rounds) == 2 and len(own) == 1 and own[0].loop.may_block


def _shows_progress(history: History, use: ModalPass) -> bool:
    """Whether it runs once more on the batch that has just been trained on."""
    same = (x for x in history.passes[use.modules] if x.data == use.data and x.rounds == use.rounds)
    return bool(use.rounds) and use.rounds[-1].loop.may_block and any(map(trains, same))


def _is_grad_mode_known(use: ModalPass) -> bool:
    """With grad on, a function that nothing calls may be a part of training."""
    return use.has_grad is False or use.root is None or use.forward.top.is_read


def _in_train_mode(history: History, use: ModalPass) -> WrongMode | None:
    undone: list[ModeSwitch] = []
    for switch in history.earlier(use):
        mode = mode_set_by(switch, use)
        if mode and _is_sure(switch, use):
            is_left_over = any(history.backward_passes_after(switch)) or _restores(history, switch, use)
            return WrongMode(use, use.site, switch) if is_left_over and not _is_chosen(history, switch, use) else None
        if mode:
            undone.append(switch)
        elif switch.is_training:
            return None  # a part is switched back, as for Monte Carlo dropout
        elif not any(_is_sure(later, switch) for later in undone):
            return None
    is_used = use.is_loaded or any(trains(x) and x.root == use.root for x in history.passes[use.modules])
    if not (use.first_mode and use.effect and is_used) or (use.is_older_than_root and _has_other_users(history, use)):
        return None
    return WrongMode(use, use.site, None)


def _is_sure(first: Event, second: Event) -> bool:
    """Whether the first happens whenever the second does, at least by default."""
    guards = (x for x in first.guards if not (isinstance(x.subject, Object) and x.subject.net))
    return all(guard.is_default or guard in second.guards for guard in guards)


def _restores(history: History, switch: ModeSwitch, use: ModalPass) -> bool:
    return any(
        x.is_training is False and x.frame is switch.frame and x.order < switch.order for x in history.switches(use)
    )


def _is_chosen(history: History, switch: ModeSwitch, use: ModalPass) -> bool:
    """Whether a function that does not train asks for train mode, just for this pass."""
    if switch.frame not in use.frame.chain():
        return False
    return not any(switch.frame in x.frame.chain() for x in history.backward_passes_after(switch))


def _has_other_users(history: History, use: ModalPass) -> bool:
    """Whether anything but a function that nothing calls may have set the mode of a model that it finds."""
    assert use.root
    if use.root.may_be_hook or not use.is_loaded or any(x.is_training is not True for x in history.switches(use)):
        return True
    around = place(history.run, use.root.site).nodes
    return any(isinstance(x, ir.Class) and any(getattr(b, "id", "") != "object" for b in x.bases) for x in around)


def _evaluating_call(run: Run, wrong: WrongMode) -> tuple[Frame, Site] | None:
    """The innermost call that only evaluates."""
    use, steps = wrong.use, wrong.steps()
    if (outside := wrong.call_of_model()) and not serves_training(run, outside[1]):
        return outside
    if use.has_grad and use.forward.top.may_be_needed:  # so even its own calls count as serving training
        training = {site for x in run.remember(History).passes[use.modules] if trains(x) for _, site in x.steps()}
        return next((step for step in reversed(steps) if step[1] not in training), None)
    return next((step for step in reversed(steps) if not serves_training(run, step[1])), None) or (
        steps[-1] if any(x.item is not None for x in use.rounds) else None
    )
