"""Tells bad values, such as sentinels, from the bulk of a series."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..networks.layers.dense import eager_cpu

# One in this many changes of value may be due to a bad one.
TRIMMED = 50
# A value is far when it lies outside the bulk by this many times the bulk's range.
FAR = 3


def shifted(values: Tensor, lag: int) -> Tensor:
    """[..., time] moved `lag` steps later (earlier, if negative), with zeros for what is new."""
    length = values.shape[-1]
    later, earlier = min(max(lag, 0), length), min(max(-lag, 0), length)
    return F.pad(values[..., earlier : length - later], (later, earlier))


def bulk(values: Tensor) -> tuple[Tensor, Tensor]:
    """The bounds [..., 1] of values [..., time] without their few most extreme; NaN if none.

    How few follows the changes of value, so that a rare event in a flat window is kept.
    """
    length, observed = values.shape[-1], values == values
    n_changes = (values.diff().abs() > 0).sum(-1, keepdim=True)
    rank = (n_changes >= 6) + n_changes // TRIMMED
    deepest = min(2 + length // TRIMMED, length)
    low = values.where(observed, torch.inf).topk(deepest, largest=False).values.gather(-1, rank)
    high = values.where(observed, -torch.inf).topk(deepest).values.gather(-1, rank)
    return low.where(low <= high, torch.nan), high.where(low <= high, torch.nan)


def without_outliers(
    values: Tensor, low: Tensor, high: Tensor, seasons: tuple[int, ...] = ()
) -> Tensor:
    """[..., time] with NaN for values far from the bulk, unless they form a run or recur with a
    season."""
    margin = (FAR * (high - low)).where(high > low, torch.inf)
    above, below = values > high + margin, values < low - margin
    if eager_cpu(values) and not (above | below).any():
        return values
    side = above.to(torch.int8) - below.to(torch.int8)
    witnesses = ((1, 1), (2, 1), *((season, 2) for season in seasons))
    votes = sum(count * (shifted(side, lag) + shifted(side, -lag)) for lag, count in witnesses)
    return values.masked_fill((side != 0) & (side * votes < 2), torch.nan)
