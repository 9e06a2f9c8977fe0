"""darts' likelihoods, as views of the head's distribution.

Quantile regression reads its quantiles off the distribution. Each other family takes the member
with the distribution's mean and, if it has a second parameter, its spread.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from darts.utils.likelihood_models.base import LikelihoodType as Kind
from scipy import special, stats
from torch import Tensor

from .._core.model.distribution import Distribution

TINY = 1e-100
Parameters = tuple[np.ndarray, ...]


def inverse_softplus(x: Tensor) -> Tensor:
    x = x.clamp(min=TINY)
    return x + torch.log(-torch.expm1(-x))


def unchanged(x: Tensor) -> Tensor:
    return x


class Family(NamedTuple):
    fit: Callable[[Distribution], Parameters]  # each [..., 1], as darts' likelihood has them
    quantile: Callable[..., np.ndarray]  # of levels, then those parameters
    links: tuple[Callable[[Tensor], Tensor], ...]  # from each parameter to darts' raw output


def location_scale(standard: Any, low: float = 0.05) -> Family:
    """The family of a scipy distribution, as wide as the forecast from level `low` to 1 - low."""

    def fit(distribution: Distribution) -> Parameters:
        levels = np.array([low, 0.5, 1 - low])
        bottom, median, top = np.split(distribution.quantiles(levels).cpu().numpy(), 3, -1)
        scale = ((top - bottom) / np.ptp(standard.ppf(levels))).clip(min=TINY)
        if np.isnan(standard.mean()):
            return median, scale
        return distribution.point[..., None].cpu().numpy() - scale * standard.mean(), scale

    return Family(fit, standard.ppf, (unchanged, inverse_softplus))


def by_moments(match: Callable[..., Parameters], below_one: bool = False) -> Callable:
    """A `Family.fit` from a function of the mean and of the variance over the squared mean."""

    def fit(distribution: Distribution) -> Parameters:
        if below_one:
            distribution = distribution._replace(knots=distribution.knots.clamp(0, 1))
        mean, variance = (
            x[..., None].cpu().numpy() for x in (distribution.point, distribution.variance())
        )
        mean = (
            mean.clip(1e-6, 1 - 1e-6) if below_one else mean.clip(min=1e-6 * variance**0.5 + TINY)
        )
        return match(mean, (variance / mean**2).clip(1e-12, 1e6))

    return fit


def beta(mean: np.ndarray, variation: np.ndarray) -> Parameters:
    count = ((1 - mean) / (mean * variation) - 1).clip(min=0.1)
    return mean * count, (1 - mean) * count


def log_normal(mean: np.ndarray, variation: np.ndarray) -> Parameters:
    return np.log(mean) - np.log1p(variation) / 2, np.log1p(variation) ** 0.5


def weibull(mean: np.ndarray, variation: np.ndarray) -> Parameters:
    shape = (variation**-0.543).clip(0.2, 1e4)  # a close fit to a relation with no closed form
    return mean / special.gamma(1 + 1 / shape), shape


def continuous_bernoulli(mean: np.ndarray, _: np.ndarray) -> Parameters:
    logits = np.linspace(-30, 30, 600)
    return (special.expit(np.interp(mean, -1 / np.expm1(-logits) - 1 / logits, logits)),)


def continuous_bernoulli_quantile(levels: np.ndarray, share: np.ndarray) -> np.ndarray:
    logit = special.logit(share) + 1e-9
    return np.log1p(levels * np.expm1(logit)) / logit


def dirichlet_sample(levels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    parts = stats.gamma.ppf(levels, alpha).clip(min=1e-300)
    return parts / parts.sum(1, keepdims=True)


POSITIVE, SHARE = (inverse_softplus,), (torch.logit,)
FAMILIES = {
    Kind.Gaussian: location_scale(stats.norm),
    Kind.Laplace: location_scale(stats.laplace),
    Kind.Gumbel: location_scale(stats.gumbel_r),
    Kind.Cauchy: location_scale(stats.cauchy, low=0.25),
    Kind.Poisson: Family(by_moments(lambda mean, _: (mean,)), stats.poisson.ppf, POSITIVE),
    Kind.NegativeBinomial: Family(
        by_moments(lambda mean, variation: (mean, (variation - 1 / mean).clip(min=1e-6))),
        lambda levels, mean, alpha: stats.nbinom.ppf(levels, 1 / alpha, 1 / (1 + alpha * mean)),
        POSITIVE * 2,
    ),
    Kind.Geometric: Family(
        by_moments(lambda mean, _: (1 / (1 + mean + 1e-12),)),
        lambda levels, share: stats.geom.ppf(levels, share, -1),
        SHARE,
    ),
    Kind.Bernoulli: Family(by_moments(lambda mean, _: (mean,), True), stats.bernoulli.ppf, SHARE),
    Kind.ContinuousBernoulli: Family(
        by_moments(continuous_bernoulli, True), continuous_bernoulli_quantile, SHARE
    ),
    Kind.Beta: Family(by_moments(beta, True), stats.beta.ppf, POSITIVE * 2),
    Kind.Dirichlet: Family(
        by_moments(lambda mean, _: (mean / mean.sum(1, keepdims=True),), True),
        dirichlet_sample,
        (torch.log,),
    ),
    Kind.Exponential: Family(
        by_moments(lambda mean, _: (1 / mean,)),
        lambda levels, rate: stats.expon.ppf(levels) / rate,
        POSITIVE,
    ),
    Kind.HalfNormal: Family(
        by_moments(lambda mean, _: (mean / stats.halfnorm.mean(),)),
        lambda levels, scale: stats.halfnorm.ppf(levels) * scale,
        POSITIVE,
    ),
    Kind.Gamma: Family(
        by_moments(lambda mean, variation: (1 / variation, 1 / (variation * mean))),
        lambda levels, shape, rate: stats.gamma.ppf(levels, shape) / rate,
        POSITIVE * 2,
    ),
    Kind.LogNormal: Family(
        by_moments(log_normal),
        lambda levels, mu, sigma: np.exp(stats.norm.ppf(levels, mu, sigma)),
        (unchanged, inverse_softplus),
    ),
    Kind.Weibull: Family(
        by_moments(weibull),
        lambda levels, scale, shape: stats.weibull_min.ppf(levels, shape) * scale,
        POSITIVE * 2,
    ),
}


def parameters(likelihood: Any, distribution: Distribution) -> Parameters:
    """Each [batch, target, step, 1]. A prior counts `prior_strength` times as much as the data."""
    if likelihood.type not in FAMILIES:
        raise ValueError(f"The likelihood {type(likelihood).__name__} is not supported.")
    found = FAMILIES[likelihood.type].fit(distribution)
    priors, strength = likelihood._prior_params or [None] * len(found), likelihood.prior_strength
    return tuple(
        own if prior is None else (own + strength * np.reshape(prior, (-1, 1, 1))) / (1 + strength)
        for own, prior in zip(found, priors, strict=True)
    )


def raw_output(likelihood: Any, distribution: Distribution) -> Tensor:
    """What darts' likelihood reads its parameters from: [batch, target, step, parameter]."""
    distribution = distribution._replace(
        point=distribution.point.detach(), knots=distribution.knots.detach()
    )
    if likelihood.type == Kind.Quantile:
        return distribution.quantiles(np.array(likelihood.quantiles))
    found = map(torch.from_numpy, parameters(likelihood, distribution))
    raw = [link(x) for link, x in zip(FAMILIES[likelihood.type].links, found, strict=True)]
    return torch.cat(raw, -1).to(distribution.point.device)


def sample(likelihood: Any, distribution: Distribution, levels: np.ndarray) -> Tensor:
    """The values at `levels` [batch, target, step, sample]."""
    if likelihood.type == Kind.Quantile:
        return distribution.quantiles(levels)
    found = parameters(likelihood, distribution)
    values = FAMILIES[likelihood.type].quantile(levels.clip(1e-12, 1 - 1e-12), *found)
    return torch.from_numpy(values).to(distribution.floor).maximum(distribution.floor[..., None])
