"""The weights that come with the package, as plain arrays."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

FOLDER = Path(__file__).parent / "shipped"
# The layer for what only one task has, which starts at 0.
OF_ONE_TASK = "readout.from_task.weight"


def general_weights(model: nn.Module) -> dict[str, nn.Parameter]:
    return {name: w for name, w in model.named_parameters() if name != OF_ONE_TASK}


def read(path: Path) -> dict[str, Tensor]:
    with np.load(path, allow_pickle=False) as arrays:
        return {name: torch.from_numpy(arrays[name]).float() for name in arrays}


def write(model: nn.Module, path: Path) -> None:
    arrays = {name: w.detach().half().cpu().numpy() for name, w in general_weights(model).items()}
    np.savez_compressed(path, allow_pickle=False, **arrays)


@cache
def shipped(network: str) -> dict[str, Tensor]:
    return read(FOLDER / f"{network}.npz")


@torch.no_grad()
def start_from(model: nn.Module, weights: dict[str, Tensor]) -> None:
    """Give `model` the `weights`. A layer's inputs that only this task has come last, and start
    at 0. A time encoding that the weights lack keeps its own start."""
    for name, own in model.named_parameters():
        if name in weights:
            own.zero_()[tuple(map(slice, weights[name].shape))] = weights[name]
        elif name == OF_ONE_TASK:
            own.zero_()
        elif not name.startswith("time."):
            raise KeyError(f"The pretrained weights lack {name}.")
