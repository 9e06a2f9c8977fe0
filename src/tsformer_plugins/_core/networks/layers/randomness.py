"""Random numbers that never touch torch's global generator, so that threads cannot interfere."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode


class InitialiseFrom(TorchFunctionMode):
    """Within this context, and in this thread only, `torch.nn.init` draws from `generator`."""

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.generator = generator

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if "generator" in kwargs:
            kwargs["generator"] = self.generator
        return func(*args, **kwargs)


class Stochastic(nn.Module):
    """A module that draws in training: from `generator` when set, else from torch's own."""

    generator: torch.Generator | None = None


def draw_from(model: nn.Module, generator: torch.Generator | None) -> None:
    for module in model.modules():
        if isinstance(module, Stochastic):
            module.generator = generator
