"""Lets Lightning and transformers' Trainer run here, and leads them to their evaluation."""

from __future__ import annotations

import copy
import sys
import weakref
from typing import Any

from .ledger import LEDGER
from .outcome import cannot_tell
from .patching import Function, around, on_import, returning
from .progress import PROGRESS

ENOUGH_ACCUMULATION = 2  # from the second batch on, each finds the gradients of the one before
_validated: weakref.WeakSet[Any] = weakref.WeakSet()
_with_evaluation_data: weakref.WeakSet[Any] = weakref.WeakSet()


def install() -> None:
    @on_import("torchmetrics")
    def trust_metric_inputs(_: Any) -> None:
        """Its checks list the distinct predictions, which are not known."""
        for module in [module for name, module in sys.modules.items() if name.startswith("torchmetrics.")]:
            for name in [name for name in vars(module) if name.endswith("_tensor_validation")]:
                setattr(module, name, returning(None))

    @on_import("lightning.pytorch.trainer.trainer", "pytorch_lightning.trainer.trainer")
    def adapt_lightning(module: Any) -> None:
        @around(module.Trainer, "__init__")
        def initialize(original: Function, *args: Any, **kwargs: Any) -> None:
            devices = kwargs.get("devices", 1)
            count = len(devices) if isinstance(devices, (list, tuple)) else devices if type(devices) is int else 1
            if max(count, 1) * kwargs.get("num_nodes", 1) > 1:
                cannot_tell("multi-process", "a multi-process launch: Lightning's Trainer is given several devices")
            if kwargs.get("accumulate_grad_batches", 1) > ENOUGH_ACCUMULATION:
                kwargs["accumulate_grad_batches"] = ENOUGH_ACCUMULATION
            original(*args, **kwargs)

    @on_import("lightning.pytorch.loops.training_epoch_loop", "pytorch_lightning.loops.training_epoch_loop")
    def reach_validation(module: Any) -> None:
        """Lightning validates after the last batch, which a loader that is cut short never serves."""

        @around(module._TrainingEpochLoop, "_should_check_val_fx")
        def should_validate(original: Function, loop: Any, *args: Any, **kwargs: Any) -> Any:
            trainer = loop.trainer
            ends_before = 0 <= (trainer.max_epochs or -1) < (trainer.check_val_every_n_epoch or 1)
            if PROGRESS.has_trained and trainer.enable_validation and not ends_before and loop not in _validated:
                _validated.add(loop)
                return True
            return original(loop, *args, **kwargs)

    @on_import("transformers.trainer")
    def adapt_trainer(module: Any) -> None:
        module.Trainer.push_to_hub = returning(None)

        @around(module.Trainer, "__init__")
        def initialize(
            original: Function, trainer: Any, model: Any = None, args: Any = None, *rest: Any, **kw: Any
        ) -> None:
            if args is not None:
                args.push_to_hub = False
                args.gradient_accumulation_steps = min(args.gradient_accumulation_steps, ENOUGH_ACCUMULATION)
            original(trainer, model, args, *rest, **kw)
            if trainer.eval_dataset is not None:
                _with_evaluation_data.add(trainer.model)

        @around(module.DefaultFlowCallback, "on_step_end")
        def reach_evaluation(original: Function, flow: Any, args: Any, state: Any, control: Any, **kw: Any) -> Any:
            control = original(flow, args, state, control, **kw)
            strategy = getattr(args, "eval_strategy", None) or args.evaluation_strategy
            is_evaluated = strategy != "no" or args.do_eval or kw["model"] in _with_evaluation_data
            if is_evaluated and PROGRESS.has_trained and not control.should_training_stop:
                LEDGER.note("Once the peak had settled, Trainer skipped to the end of training, to reach evaluation.")
                if strategy == "steps":
                    last_step = copy.copy(state)
                    last_step.global_step = state.max_steps
                    # Some versions evaluate after the last step, even if training is shorter than `eval_steps`.
                    at_the_end = original(flow, args, last_step, copy.copy(control), **kw)
                    control.should_evaluate |= at_the_end.should_evaluate or state.eval_steps <= state.max_steps
                elif strategy == "epoch":  # without a delay, the end of this epoch brings it
                    control.should_evaluate |= 0 < args.eval_delay <= state.num_train_epochs
                control.should_training_stop = True
            return control
