"""Masked standardisation. Statistics are taken in float64, before any cast."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .data.statistics import FLAT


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
        shape = (len(values), -1, 1)
        return Scaled(normalised, values == values, loc.expand(shape), scale.expand(shape))


def fill_gaps(values: Tensor, observed: Tensor, lag: int = 1) -> Tensor:
    """Replace what is missing in [..., time] by the nearest value a multiple of `lag` before it,
    or failing that after it. The linear path has no mask, so it needs a value for each step."""
    if values.is_cpu and observed.all():  # on a GPU, asking would cost more than filling
        return values
    pad = (-values.shape[-1] % lag, 0)
    table, known = (F.pad(x, pad).unflatten(-1, (-1, lag)).mT for x in (values, observed))
    position = torch.arange(table.shape[-1], device=values.device)
    earlier = position.where(known, -1).cummax(-1).values
    first = (earlier < 0).sum(-1, keepdim=True).clamp(max=len(position) - 1)
    return table.gather(-1, earlier.where(earlier >= 0, first)).mT.flatten(-2)[..., pad[0] :]
