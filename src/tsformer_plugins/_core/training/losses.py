"""Training losses, on errors in units of each series' own variation."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..data.windows import Example
from ..model.whole import Forecast

# The Huber loss is quadratic up to this error and linear beyond it.
HUBER_DELTA = 0.5


def relative(forecast: Forecast, example: Example) -> tuple[Tensor, Tensor]:
    """The target [batch, target, horizon] less the forecast's level, and the forecast's scale
    [batch, target, 1], both in the series' units. Missing targets become 0."""
    per_unit = example.unit.reciprocal().where(example.unit > 0, 0)
    target = ((example.target - forecast.loc) * per_unit).nan_to_num_()
    return target.to(forecast.output.dtype), (forecast.scale * per_unit).to(forecast.output.dtype)


def spread(output: Tensor, scale: Tensor, unit: Tensor | float) -> Tensor:
    """The standard deviation [..., horizon] of a 'gaussian' model's output [..., horizon, 2]."""
    return (scale + 0.1 * unit) * (F.softplus(output[..., 1]) + 1e-3)


def pointwise(name: str, error: Tensor) -> Tensor:
    if name == "mse":
        return error.square()
    if name == "mae":
        return error.abs()
    return F.smooth_l1_loss(error, torch.zeros_like(error), reduction="none", beta=HUBER_DELTA)


def loss(name: str, forecast: Forecast, example: Example, paper: bool = False) -> Tensor:
    """The weighted mean loss. Missing and held-out targets have weight 0.

    `paper` measures errors as the papers do, in the units that the model scales to.
    """
    if paper:
        example = example._replace(unit=forecast.scale)
    target, scale = relative(forecast, example)
    error = forecast.output[..., 0] * scale - target
    if name == "gaussian":
        sigma = spread(forecast.output, scale, 1.0)
        losses = (error / sigma).square() / 2 + sigma.log()
    else:
        losses = pointwise(name, error)
    return (losses * example.weight).sum() / example.weight.sum().clamp(min=1e-12)
