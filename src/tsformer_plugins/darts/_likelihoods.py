"""darts' likelihoods on a model that scales its input.

A likelihood reads raw outputs, to which it applies a softplus or a sigmoid. These functions turn
the model's standardised outputs into the raw ones that mean the same in the user's units.
"""

import math
from typing import Any, NamedTuple

import torch
from darts.utils.likelihood_models.base import LikelihoodType as Kind
from torch import Tensor
from torch.nn.functional import softplus

from .._core.data.windows import Example
from .._core.model.whole import Forecast

LOCATION_SCALE = {Kind.Gaussian, Kind.Laplace, Kind.Cauchy, Kind.Gumbel}


class Sizes(NamedTuple):
    """What a predicted spread is measured against."""

    floor: Tensor  # [target, 1]: the scale where a window is flat
    start: float  # an untrained model's spread, as a share of the window's scale


def inverse_softplus(x: Tensor) -> Tensor:
    x = x.clamp(min=1e-100)
    return x + torch.log(-torch.expm1(-x))


def raw_output(likelihood: Any, forecast: Forecast, sizes: Sizes) -> Tensor:
    """[batch, horizon, target, parameter] in float64."""
    output, point = forecast.output.double(), forecast.point
    scale = forecast.scale.where(forecast.scale > 0, sizes.floor)
    extra = output[..., -1]
    width = sizes.start / math.log(2) * scale  # softplus(0) is log(2)
    spread = width * (softplus(extra) + 1e-3)
    if likelihood.type == Kind.Quantile:
        return quantiles(likelihood.quantiles, point, width, output[..., 1:]).transpose(1, 2)
    if likelihood.type in LOCATION_SCALE:
        return torch.stack([point, inverse_softplus(spread)], -1).transpose(1, 2)

    # The others need a mean above 0, or between 0 and 1. It must be able to leave a flat window.
    point = forecast.loc + scale * output[..., 0]
    mean = 0.1 * scale * softplus(point / (0.1 * scale)) + 1e-6 * scale
    share = (mean / (mean + 0.1 * scale * softplus((1 - point) / (0.1 * scale)))).clamp(
        1e-6, 1 - 1e-6
    )
    variation = spread / mean
    match likelihood.type:
        case Kind.Poisson:
            positive = [mean]
        case Kind.NegativeBinomial:
            positive = [mean, 0.3 * softplus(extra) + 1e-6]
        case Kind.Exponential:
            positive = [1 / mean]
        case Kind.HalfNormal:
            positive = [mean * math.sqrt(math.pi / 2)]
        case Kind.Gamma:
            shape = 1 + variation**-2 * softplus(-extra) - torch.sigmoid(extra)
            positive = [shape, shape / mean]
        case Kind.Weibull:
            positive = [mean, (1 / variation).clamp(0.2, 50)]
        case Kind.Beta:
            count = share * (1 - share) / spread**2 + 0.5
            positive = [share * count, (1 - share) * count]
        case Kind.LogNormal:
            sigma = variation.square().log1p().sqrt()
            return torch.stack([mean.log() - sigma**2 / 2, inverse_softplus(sigma)], -1).transpose(
                1, 2
            )
        case Kind.Geometric | Kind.Dirichlet:
            sign = -1 if likelihood.type == Kind.Geometric else 1
            return (sign * mean.log())[..., None].transpose(1, 2)
        case Kind.Bernoulli | Kind.ContinuousBernoulli:
            return share.logit()[..., None].transpose(1, 2)
        case _:
            raise ValueError(f"The likelihood {type(likelihood).__name__} is not supported.")
    return inverse_softplus(torch.stack(positive, -1)).transpose(1, 2)


def quantiles(levels: list[float], median: Tensor, scale: Tensor, gaps: Tensor) -> Tensor:
    """Quantiles [batch, target, horizon, level] that cannot cross, starting from a normal's."""
    normal = torch.special.ndtri(median.new_tensor(levels).clamp(1e-6, 1 - 1e-6)).diff()
    rising = torch.nn.functional.pad((normal * softplus(gaps)).cumsum(-1), (1, 0))
    offsets = rising - rising[..., levels.index(0.5), None]
    return median[..., None] + scale[..., None] * offsets


def likelihood_loss(likelihood: Any, forecast: Forecast, example: Example, sizes: Sizes) -> Tensor:
    """darts' own loss for the likelihood, without the missing targets."""
    target, weight = example.target, example.weight.double()
    has_prior = any(prior is not None for prior in likelihood._prior_params or ())
    if likelihood.type == Kind.Quantile or (likelihood.type in LOCATION_SCALE and not has_prior):
        # In the series' own units, no series outweighs another and darts' epsilons are harmless.
        unit = example.unit.where(example.unit > 0, sizes.floor)
        target = ((target - forecast.loc) / unit).nan_to_num()
        forecast = Forecast(forecast.output, torch.zeros_like(unit), forecast.scale / unit)
        sizes = sizes._replace(floor=sizes.floor / unit)
    elif likelihood.type == Kind.Dirichlet:
        weight = weight.amin(1, keepdim=True)
        target = target.where(weight > 0, 1 / target.shape[1])
    else:
        whole_numbers = (Kind.Poisson, Kind.NegativeBinomial, Kind.Geometric, Kind.Bernoulli)
        target = target.nan_to_num(0 if likelihood.type in whole_numbers else 0.5)
    weight = (weight / weight.mean().clamp(min=1e-12)).mT
    if likelihood.type == Kind.Dirichlet:
        weight = weight[..., 0]
    return likelihood.compute_loss(raw_output(likelihood, forecast, sizes), target.mT, weight)
