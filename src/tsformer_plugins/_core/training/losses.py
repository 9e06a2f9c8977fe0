"""The training loss, on errors in units of each series' own variation."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.windows import Example
from ..model.head import Forecast, Frame, distribution_loss, explicit_loss

# A window's noise counts as at most this many of its series' units, so that none drowns the rest.
LOUDEST = 3.0


def error_size(frame: Frame, unit: Tensor) -> Tensor:
    """What a scaled error of 1 counts as [batch, target, 1], given the series' `unit`."""
    size = (frame.scale / unit.where(unit > 0, torch.inf)).to(frame.noise.dtype)
    return size.minimum(LOUDEST / frame.noise) * frame.varies


def weighted_mean(losses: Tensor, weight: Tensor) -> Tensor:
    return (losses * weight).sum() / weight.sum().clamp(min=1e-12)


@dataclass(frozen=True)
class Loss:
    """The quantiles' pinball loss, and beside it the loss `name` of the `point` forecast.

    The `paper` recipe takes that one alone, in the units that the model scales to.
    """

    name: str | None = None
    point: str = "mean"
    paper: bool = False

    def __call__(self, forecast: Forecast, example: Example) -> Tensor:
        knots, frame = forecast
        target = frame.scaled(example.target).nan_to_num(0, 1e6, -1e6)
        size = frame.varies.to(knots.dtype) if self.paper else error_size(frame, example.unit)
        parts = []
        if self.name is not None:
            parts.append(explicit_loss(self.name, forecast, self.point, target, size))
        if self.name is None or not self.paper:
            parts.append(distribution_loss(forecast, target) * size)
        return weighted_mean(sum(parts[1:], parts[0]), example.weight)
