"""Lightning's trainer, made quiet and kept to the devices and number formats that work."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.accelerators import MPSAccelerator
from pytorch_lightning.callbacks import ProgressBar

# Lightning's advice on loaders and logging does not apply to windows gathered in memory.
IRRELEVANT = (
    ".*(many workers|LeafSpec|overridden `transfer_batch_to_device`|Total length of `list`"
    "|number of training batches|no `val_dataloader`|GPU available but not used)"
)
# Lightning would round the data too. The core's own `precision` narrows the network alone.
BFLOAT16 = ("bf16", "bf16-mixed", "bf16-true")


def with_defaults(params: dict[str, Any]) -> dict[str, Any]:
    """The user's `Trainer` parameters over ours, which write no files and print nothing."""
    defaults: dict[str, Any] = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": any(isinstance(c, ProgressBar) for c in params.get("callbacks", [])),
    }
    if "strategy" not in params:
        defaults["devices"] = 1
    chosen = defaults | params
    if chosen.get("accelerator", "auto") == "auto":  # Lightning would pick an Apple GPU
        chosen["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    if chosen.get("precision") in BFLOAT16:
        chosen["precision"] = "32-true"
    return chosen


def check_trainer(trainer: Trainer) -> None:
    if isinstance(trainer.accelerator, MPSAccelerator):
        raise ValueError(
            "The trainer's accelerator is Apple's GPU (mps), which lacks the float64 that scaling "
            'needs. Use accelerator="cpu".'
        )
    if trainer.precision in ("16-true", "bf16-true"):
        raise ValueError(
            f"The trainer's precision={trainer.precision!r} would round the series themselves. "
            'Leave it out, and give the model precision="bfloat16".'
        )


def on_one_device(params: dict[str, Any]) -> dict[str, Any] | None:
    """`params` without their parallelism, or None if they have none.

    With it, each process would get back only its own share of the forecasts.
    """
    devices = params.get("devices", 1)
    if "strategy" not in params and (
        devices == 1 or (isinstance(devices, list) and len(devices) == 1)
    ):
        return None
    return {k: v for k, v in params.items() if k not in ("strategy", "devices", "num_nodes")}


@contextmanager
def no_banner() -> Iterator[None]:
    """Hide Lightning's notices for the duration of a call; its real warnings still show."""

    def important(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO

    loggers = [
        logging.getLogger(name)
        for name in (
            "pytorch_lightning.utilities.rank_zero",
            "pytorch_lightning.accelerators.cuda",
            "lightning_fabric.utilities.rank_zero",
            "lightning_fabric.accelerators.cuda",
        )
    ]
    for logger in loggers:
        logger.addFilter(important)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", IRRELEVANT)
            yield
    finally:
        for logger in loggers:
            logger.removeFilter(important)
