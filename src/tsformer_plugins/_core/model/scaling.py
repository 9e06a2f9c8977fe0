"""Masked scaling. Statistics are taken in float64, before any cast."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..data.statistics import FLAT
from ..data.windows import evenly_spread
from ..networks.layers.dense import eager_cpu
from .outliers import bulk, without_outliers

# A window's scale is at least this share of its series' typical change.
SCALE_FLOOR = 0.05
# Scaled values are clipped here, so that none can overflow float32.
RANGE = 1e3
# The rows from which the bulk of a covariate is found.
BULK_ROWS = 2**16


class Scaled(NamedTuple):
    """values = loc + scale * normalised, along the last axis."""

    normalised: Tensor  # [..., time], 0 where missing
    observed: Tensor  # [..., time], bool
    loc: Tensor  # [..., 1]
    scale: Tensor  # [..., 1], 0 for a flat window


def standardise(values: Tensor) -> Scaled:
    """Standardise [..., time] by its own observed values."""
    observed = values == values
    n_observed = observed.sum(-1, keepdim=True).clamp(min=1)
    loc = values.nansum(-1, keepdim=True) / n_observed
    centred = (values - loc).nan_to_num_()
    scale = torch.linalg.vector_norm(centred, dim=-1, keepdim=True) / n_observed.double().sqrt()
    varies = scale > FLAT * loc.abs()
    return Scaled(centred / scale.where(varies, torch.inf), observed, loc, scale * varies)


def scale_robustly(values: Tensor, change: Tensor, seasons: tuple[int, ...]) -> Scaled:
    """Scale [..., time] by the bulk of its observed values, and mask its outliers.

    `change` [..., 1] is the series' typical change, which gives a flat window a scale. That is 0
    only if the series has never changed.
    """
    low, high = bulk(values)
    values = without_outliers(values, low, high, seasons)
    trimmed = values.clamp(low, high)
    loc = low + (trimmed - low).nanmean(-1, keepdim=True)  # exact for a constant
    deviation = 1.25 * (trimmed - loc).abs().nanmean(-1, keepdim=True)  # a normal's, that is
    # The fewer the observations, the less a small deviation among them means.
    floor = (
        (values == values)
        .sum(-1, keepdim=True)
        .clamp(min=1)
        .double()
        .pow(-2)
        .clamp(min=SCALE_FLOOR)
    )
    loc, scale = loc.nan_to_num(), deviation.nan_to_num().detach().maximum(floor * change)
    varies = scale > FLAT * loc.abs()
    normalised = ((values - loc) / scale.where(varies, torch.inf)).nan_to_num()
    return Scaled(normalised, values == values, loc, scale * varies)


class FixedScaler(nn.Module):
    """Standardises [batch, variable, time] with the statistics of the training data."""

    bits: Tensor

    def __init__(self, n_variables: int, n_statistics: int = 2) -> None:
        super().__init__()
        # Kept as the bits of float64 numbers, which `Module.float()` would otherwise round.
        statistics = torch.ones(n_statistics, n_variables, 1, dtype=torch.float64)
        self.register_buffer("bits", statistics.view(torch.int64))

    @property
    def statistics(self) -> Tensor:
        """[statistic, variable, 1], of which the first two are the location and the scale."""
        return self.bits.view(torch.float64)

    def fit(self, values: Tensor) -> None:
        """Take the statistics of values [variable, row]."""
        scaled = standardise(values)
        self.bits.copy_(torch.stack([scaled.loc, scaled.scale]).view(torch.int64))

    def forward(self, values: Tensor) -> Scaled:
        loc, scale = self.statistics[:2]
        normalised = ((values - loc) * scale.reciprocal().where(scale > 0, 0)).nan_to_num_()
        shape = (values.shape[0], -1, 1)
        return Scaled(normalised, values == values, loc.expand(shape), scale.expand(shape))


class CovariateScaler(FixedScaler):
    """A `FixedScaler` that masks outliers. Where a covariate's unit differs from series to series,
    as a price's does, it is first divided by its level in the window."""

    def __init__(self, n_variables: int) -> None:
        super().__init__(n_variables, n_statistics=5)

    def fit_to(self, values: Tensor, relative: Tensor) -> None:
        """`values` [variable, row] are already divided by their level where `relative` is true."""
        low, high = bulk(values[:, evenly_spread(values.shape[1], BULK_ROWS)])
        scaled = standardise(without_outliers(values, low, high))
        statistics = [scaled.loc, scaled.scale, low, high, relative[:, None].double()]
        self.bits.copy_(torch.stack(statistics).view(torch.int64))

    def forward(self, values: Tensor) -> Scaled:
        relative = self.statistics[4] > 0
        if not eager_cpu(values) or relative.any():
            values = values / positive_level(values).where(relative, 1)
        return self.in_own_units(values)

    def in_own_units(self, values: Tensor) -> Scaled:
        """Scale values that need no more dividing."""
        return super().forward(without_outliers(values, *self.statistics[2:4]))


def positive_level(values: Tensor) -> Tensor:
    """The geometric mean [..., 1] of what is above 0 in [..., time], or 1 if nothing is."""
    positive = values > 0
    logs = values.detach().where(positive, 1).log().sum(-1, keepdim=True)
    return (logs / positive.sum(-1, keepdim=True).clamp(min=1)).exp()


def narrowed(scaled: Scaled, dtype: torch.dtype) -> Scaled:
    """`scaled` with its values in the weights' number format."""
    return scaled._replace(normalised=scaled.normalised.clamp(-RANGE, RANGE).to(dtype))
