"""Masked standardisation. Statistics are taken in float64, before any cast."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..data.statistics import FLAT
from ..networks.layers.dense import eager_cpu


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


class FixedScaler(nn.Module):
    """Standardises [batch, variable, time] with the statistics of the training data."""

    bits: Tensor

    def __init__(self, n_variables: int) -> None:
        super().__init__()
        # Kept as the bits of float64 numbers, which `Module.float()` would otherwise round.
        statistics = torch.ones(2, n_variables, 1, dtype=torch.float64)
        self.register_buffer("bits", statistics.view(torch.int64))

    @property
    def statistics(self) -> Tensor:
        """The locations and the scales, [2, variable, 1]."""
        return self.bits.view(torch.float64)

    def fit(self, values: Tensor) -> None:
        """Take the statistics of values [variable, row]."""
        scaled = standardise(values)
        self.bits.copy_(torch.stack([scaled.loc, scaled.scale]).view(torch.int64))

    def forward(self, values: Tensor) -> Scaled:
        """`values` may hold just the last variables."""
        loc, scale = self.statistics[:, self.bits.shape[1] - values.shape[1] :]
        normalised = ((values - loc) * scale.reciprocal().where(scale > 0, 0)).nan_to_num_()
        shape = (values.shape[0], -1, 1)
        return Scaled(normalised, values == values, loc.expand(shape), scale.expand(shape))


def nearest_observed(observed: Tensor) -> tuple[Tensor, Tensor]:
    """The positions [..., time] of the observations at or before, and at or after, each step.

    Where one side has none the other stands in, and where both have none, the last position.
    """
    last = observed.shape[-1] - 1
    position = torch.arange(last + 1, device=observed.device)
    before = position.where(observed, -1).cummax(-1).values
    after = position.where(observed, last + 1).flip(-1).cummin(-1).values.flip(-1)
    before = before.where(before >= 0, after).clamp(max=last)
    return before, after.where(after <= last, before)


def fill_gaps(values: Tensor, observed: Tensor, lag: int = 1) -> Tensor:
    """Guess what is missing in [..., time], since the linear path needs a value for each step.

    Short holes are interpolated. Others take the value a multiple of `lag` away, if there is one.
    """
    if eager_cpu(values) and observed.all():  # on a GPU, asking would cost more than filling
        return values
    before, after = nearest_observed(observed)
    position, width = torch.arange(values.shape[-1], device=values.device), after - before
    share = ((position - before) / width.clamp(min=1)).to(values.dtype)
    interpolated = values.gather(-1, before).lerp(values.gather(-1, after), share)
    if lag == 1:
        return interpolated
    pad = (-values.shape[-1] % lag, 0)
    table, known = (F.pad(x, pad).unflatten(-1, (-1, lag)).mT for x in (values, observed))
    source, _ = nearest_observed(known)
    seasonal, found = (x.gather(-1, source).mT.flatten(-2)[..., pad[0] :] for x in (table, known))
    return seasonal.where(found & ((width == 0) | (width > lag / 6)), interpolated)
