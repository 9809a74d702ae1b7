"""The calls that make, use and clear gradients."""

from __future__ import annotations

import re

from torchlint.knowledge import ecosystem, pytorch
from torchlint.knowledge.traits import Trait

OPTIMIZERS = f"{pytorch.TABLE[(Trait.MAKES_OPTIMIZER,)]} {ecosystem.TABLE[(Trait.MAKES_OPTIMIZER,)]}"
SCHEDULERS = """
    torch.optim.lr_scheduler.* transformers.{optimization.,}{get_*schedule*,*Schedule} diffusers.optimization.get_*
"""
SCHEDULER_PREFIX = "torch.optim.lr_scheduler."
SCHEDULER_FOLLOWS_OPTIMIZER_SINCE = (1, 1)
SCALERS = "torch.{cuda.amp.,amp.,}GradScaler"
UNSCALING_WORDS = ("unscale_", "unscale_gradients")
"""A project without any of these leaves gradients scaled until the step."""

CLIPPING_METHODS = "clip_grad_{norm,norm_,value_}"
CLIPPING_FUNCTIONS = f"""
    torch.nn.utils.{{clip_grad.,}}{CLIPPING_METHODS} timm.utils.{{dispatch_clip_grad,adaptive_clip_grad}}
"""
PLAIN_BACKWARD = "torch.{Tensor,autograd}.backward"
ACCELERATE_BACKWARD = "accelerate.Accelerator.backward"
"""It divides the loss by the number of accumulated batches, and leaves the rest to its caller."""
FABRIC_BACKWARD = "lightning.Fabric.backward"
"""It leaves everything else to its caller, unless its strategy is DeepSpeed."""
CLEARING_IN_PLACE = "{zero_,fill_}"
EDITING_IN_PLACE = "{add_,sub_,mul_,div_,copy_,clamp_,clip_}"

UNDERSTOOD_METHODS = frozenset({"zero_grad", "step", "scale", "unscale_", "zero_", "clip_grad_norm_"})
ONLY_LIST_WEIGHTS = frozenset({"apex.amp.master_params"})
MAY_DIFFERENTIATE = re.compile("grad|backward|jac|hess|vjp", re.IGNORECASE)
MAY_TOUCH_GRADIENTS = re.compile("zero_|grad|backward|optim|step|clip_|scaler|hook", re.IGNORECASE)
"""A name is no evidence of a fault, but code that we cannot see and that goes by such a name is reason for doubt."""

CUTS_GRAPH = frozenset({"detach", "argmax", "argmin", "argsort", "long", "int", "tensor", "Tensor", "FloatTensor"})
REWRAPS = "torch.autograd.Variable"
KEEPS_GRAPH = frozenset(
    {
        *("+", "-", "*", "/", "**", "mean", "sum", "clone", "float", "squeeze", "unsqueeze", "view", "reshape"),
        *("flatten", "abs", "sqrt", "exp", "log", "softmax", "log_softmax", "sigmoid", "div", "mul", "allreduce"),
    }
)
"""Operations whose result has the graph of their input. One that also gives indices, such as `max`, is not here."""
LOSS_ENDINGS = ("loss", "Loss", "cross_entropy", "kl_div")
DIVIDING = frozenset({"/", "div", "true_divide"})
WEIGHTING = DIVIDING | {"*", "mul", "sum"}
"""As the last operation on a loss, these show that its author chose its scale."""
SUMMING_METERS = "timm.utils.{metrics.,}AverageMeter"
"""Their `update` adds its argument to a total as it is, graph and all."""
