"""The optimiser and its learning rate."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from ..model.whole import Model
from . import recipe


def schedule(step: int, total: float, paper: bool = False, passes: int = 0) -> float:
    """The share of the peak learning rate: a short warm-up, then a cosine decay.

    The papers instead halve it with each of the `passes` over the data.
    """
    if paper:
        return 0.5**passes
    if not 0 < total < math.inf:
        return 1.0
    warm_up = min((step + 1) / max(0.05 * total, 1), 1)
    cosine = (1 + math.cos(math.pi * min(step / total, 1))) / 2
    return warm_up * (recipe.FINAL_RATE + (1 - recipe.FINAL_RATE) * cosine)


def rate_of(name: str, pretrained: bool) -> float:
    """A weight's share of the learning rate: low if it starts near its best, and high if new."""
    if name == "linear_path.weight":  # of format 1
        return recipe.LINEAR_PATH_RATE
    if pretrained and name.startswith("network"):
        return recipe.PRETRAINED_NETWORK_RATE
    return recipe.NEW_LAYER_RATE if name == "readout.from_task.weight" else 1.0


def make_optimizer(
    model: Model,
    learning_rate: float,
    share: Callable[[int], float],
    paper: bool,
    capturable: bool = False,
) -> tuple[torch.optim.Optimizer, LambdaLR]:
    """AdamW, and the scheduler that gives each step its `share` of the learning rate."""
    pretrained = model.spec.settings.pretrained
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, weights in model.named_parameters():
        decays = not (paper or pretrained) and name.startswith(("network", "readout"))
        decay = recipe.WEIGHT_DECAY * (decays and weights.ndim > 1)
        groups.setdefault((rate_of(name, bool(pretrained)), decay), []).append(weights)
    peak: Any = torch.tensor(learning_rate, device=model.device) if capturable else learning_rate
    optimizer = torch.optim.AdamW(
        [
            {"params": params, "lr": peak * part, "share": part, "weight_decay": decay}
            for (part, decay), params in sorted(groups.items(), reverse=True)
        ],
        fused=True,
        capturable=capturable,
    )
    return optimizer, LambdaLR(optimizer, share)


def clip_gradients(optimizer: torch.optim.Optimizer) -> None:
    weights = [w for group in optimizer.param_groups for w in group["params"]]
    torch.nn.utils.clip_grad_norm_(weights, recipe.MAX_GRADIENT_NORM, foreach=True)
