"""Puts the pretended GPU in place."""

from __future__ import annotations

import contextlib
import random
from typing import Any

import torch
import torch.utils.model_zoo

from . import (
    autocast,
    checkpoints,
    cuda,
    eager,
    hub,
    kernels,
    legacy,
    loaders,
    parallel,
    placeholders,
    pretrained,
    reads,
    shortcuts,
    tensors,
    trackers,
    trainers,
    training,
    variants,
)
from .outcome import FACTS


def install(order: dict[str, Any]) -> None:
    FACTS["torch_version"] = str(torch.__version__)
    torch.set_num_threads(1)  # the host's work is small, and several runs share the machine
    # Repeated runs must see the same data, or a difference between them would mean nothing.
    random.seed(0)
    torch.default_generator.manual_seed(0)
    with contextlib.suppress(ImportError):
        import numpy

        numpy.random.seed(0)
    placeholders.shift = order["changes"].get("shift", 0)
    cuda.hide_real_gpus()
    cuda.install(order["card"])
    autocast.install()
    kernels.install(order["card"]["capability"])
    variants.install(order["changes"])
    hub.install(order["allow_network"])
    for part in (pretrained, checkpoints, eager, legacy, trackers, trainers, loaders, parallel, reads, shortcuts):
        part.install()
    training.install()
    tensors.install()  # from here on, every operator is observed
