"""How a model of format 1 set a likelihood's parameters, before there was a head."""

import math
from typing import Any

import torch
from darts.utils.likelihood_models.base import LikelihoodType as Kind
from torch import Tensor
from torch.nn.functional import softplus

from .._core.data.panel import Batch
from ._likelihoods import inverse_softplus

LOCATION_SCALE = {Kind.Gaussian, Kind.Laplace, Kind.Cauchy, Kind.Gumbel}


def raw_output(likelihood: Any, model: Any, batch: Batch) -> Tensor:
    """[batch, horizon, target, parameter] in float64, for a `Format1Model`."""
    output, window = model.outputs(batch)
    output, (level, deviation) = output.double(), model.target_scaler.statistics
    point = window.loc + window.scale * output[..., 0]
    floor = (0.1 * deviation).where(deviation > 0, 1e-6 * level.abs().clamp(min=1))
    scale = window.scale.where(window.scale > 0, floor)
    extra = output[..., -1]
    width = model.spec.ridge_error / math.log(2) * scale  # softplus(0) is log(2)
    spread = width * (softplus(extra) + 1e-3)
    if likelihood.type == Kind.Quantile:
        return quantiles(likelihood.quantiles, point, width, output[..., 1:]).transpose(1, 2)
    if likelihood.type in LOCATION_SCALE:
        return torch.stack([point, inverse_softplus(spread)], -1).transpose(1, 2)

    # The others need a mean above 0, or between 0 and 1. It must be able to leave a flat window.
    point = window.loc + scale * output[..., 0]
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
