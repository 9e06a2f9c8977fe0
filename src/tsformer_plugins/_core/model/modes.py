"""The switches around a forward pass that is not a training step."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .whole import Model

# Threads take turns on a GPU: cuDNN's switches are global, and graph capture is easily upset.
GPU_LOCK = threading.RLock()


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Do without cuDNN, which would round float32 to TensorFloat-32."""
    if device.type != "cuda":
        yield
        return
    with GPU_LOCK, torch.backends.cudnn.flags(enabled=False):
        yield


@contextmanager
def evaluating(model: Model) -> Iterator[None]:
    """Run `model` as for a forecast, and then put it back in the mode that it was in."""
    was_training = model.training
    try:
        with full_precision(model.eval().device):
            yield
    finally:
        model.train(was_training)
