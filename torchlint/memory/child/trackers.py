"""Switches experiment trackers off, so that calls to them succeed without a network."""

from __future__ import annotations

import os
from typing import Any
from unittest import mock

from .patching import around, on_import, returning

SWITCHES = {
    "WANDB_MODE": "disabled",
    "COMET_MODE": "DISABLED",
    "COMET_DISABLE_AUTO_LOGGING": "1",
    "NEPTUNE_MODE": "debug",
    "CLEARML_OFFLINE_MODE": "1",
    "SWANLAB_MODE": "disabled",
    "DVCLIVE_TEST": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DISABLE_MLFLOW_INTEGRATION": "TRUE",
    "TOKENIZERS_PARALLELISM": "false",
    "MPLBACKEND": "Agg",
}
MLFLOW_CALLS = ("set_", "log_", "start_run", "end_run", "autolog", "create_", "register_", "active_run")


def install() -> None:
    os.environ.update(SWITCHES)

    @on_import("wandb")
    def disable_wandb(wandb: Any) -> None:
        wandb.login = returning(True)
        around(wandb, "init")(lambda start, *args, **kwargs: start(*args, **{**kwargs, "mode": "disabled"}))

    @on_import("mlflow")
    def disable_mlflow(mlflow: Any) -> None:
        for name in [name for name in vars(mlflow) if name.startswith(MLFLOW_CALLS)]:
            setattr(mlflow, name, mock.MagicMock())
        mlflow.MlflowClient = mlflow.tracking.MlflowClient = mock.MagicMock()

    @on_import("torch.utils.tensorboard.writer", "tensorboardX.writer")
    def disable_tensorboard(module: Any) -> None:
        for name in [name for name in vars(module.SummaryWriter) if name.startswith("add_")]:
            setattr(module.SummaryWriter, name, returning(None))

    @on_import("visdom")
    def disable_visdom(visdom: Any) -> None:
        visdom.Visdom = mock.MagicMock()

    @on_import("transformers.trainer")
    def disable_trainers_reports(module: Any) -> None:
        module.get_reporting_integration_callbacks = lambda *args, **kwargs: []

    @on_import("accelerate.accelerator")
    def disable_accelerates_trackers(module: Any) -> None:
        module.filter_trackers = lambda *args, **kwargs: []
