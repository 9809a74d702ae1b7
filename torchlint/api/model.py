"""What the rules about models, their modes and their arithmetic may import."""

from torchlint.evidence.activations import repeated_activations, unstable_logarithms
from torchlint.evidence.assembly import hidden_weights, passing_layers, unready_modules
from torchlint.evidence.dropout import dropout_in_every_mode
from torchlint.evidence.grad_switches import idle_grad_switches
from torchlint.evidence.missing_eval import evaluations_in_train_mode
from torchlint.evidence.missing_train import training_in_eval_mode
from torchlint.evidence.reportable import once_each
from torchlint.flow.topics.assembly import DirectForward
from torchlint.flow.topics.slips import IdleWrite
from torchlint.repair.assembly import call_base_constructor, call_module, register
from torchlint.repair.modes import set_eval_mode, set_train_mode
from torchlint.repair.slips import (
    enter_grad_switch,
    fuse_logarithm,
    pass_mode,
    respell,
)

__all__ = [
    "DirectForward",
    "IdleWrite",
    "call_base_constructor",
    "call_module",
    "dropout_in_every_mode",
    "enter_grad_switch",
    "evaluations_in_train_mode",
    "fuse_logarithm",
    "hidden_weights",
    "idle_grad_switches",
    "once_each",
    "pass_mode",
    "passing_layers",
    "register",
    "repeated_activations",
    "respell",
    "set_eval_mode",
    "set_train_mode",
    "training_in_eval_mode",
    "unready_modules",
    "unstable_logarithms",
]
