"""The one kind of forecast distribution: a quantile function through a few knots.

Between and beyond the knots it is linear in the quantiles of Student's t, which gives it tails.
So quantiles cannot cross, and the mean and the variance have closed forms.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from scipy import special
from torch import Tensor

from .constants import constant

LEVELS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99)
MEDIAN = LEVELS.index(0.5)
TAILS = 12.0  # degrees of freedom: at first, these go on as an exponential tail would


def t_density(t: np.ndarray, tails: float) -> np.ndarray:
    return (1 + t**2 / tails) ** -((tails + 1) / 2) / tails**0.5 / special.beta(0.5, tails / 2)


@cache
def moments(tails: float) -> tuple[list, list]:
    """The weights [knot] that give the mean, and those [knot, knot] that give the mean square."""
    knots = special.stdtrit(tails, LEVELS)
    inner = knots[1:-1]
    below = special.stdtr(tails, inner)
    first = -(tails + inner**2) / (tails - 1) * t_density(inner, tails)
    second = (tails * below + (tails - 1) * inner * first) / (tails - 2)
    # The integrals of 1, t and t squared over each piece; the outer two pieces have no end.
    ends = ((below, 1), (first, 0), (second, tails / (tails - 2)))
    m0, m1, m2 = (np.diff(np.r_[0, partial, total]) for partial, total in ends)
    slope = np.diff(np.eye(len(knots)), axis=0) / np.diff(knots)[:, None]  # [piece, knot]
    start = np.eye(len(knots))[:-1] - knots[:-1, None] * slope
    cross = start.T @ (m1[:, None] * slope)
    square = start.T @ (m0[:, None] * start) + cross + cross.T + slope.T @ (m2[:, None] * slope)
    return (m0 @ start + m1 @ slope).tolist(), square.tolist()


def mean_of(knots: Tensor, tails: float = TAILS) -> Tensor:
    """[..., knot] to [...]."""
    median = knots[..., MEDIAN]
    return median + (knots - median[..., None]) @ constant(moments(tails)[0], knots)


def variance_of(knots: Tensor, tails: float = TAILS) -> Tensor:
    """[..., knot] to [...]."""
    centred = knots - mean_of(knots, tails)[..., None]
    return (centred @ constant(moments(tails)[1], knots) * centred).sum(-1)


class Distribution(NamedTuple):
    """Forecasts in the user's units, in float64."""

    point: Tensor  # [...]
    knots: Tensor  # [..., knot]: the quantiles at LEVELS, none below the floor
    floor: Tensor  # [...]: 0 or minus infinity
    tails: float = TAILS

    def mean(self) -> Tensor:
        return mean_of(self.knots, self.tails).maximum(self.floor)

    def variance(self) -> Tensor:
        return variance_of(self.knots, self.tails)

    def quantiles(self, levels: np.ndarray) -> Tensor:
        """[..., level], for levels [level] or [..., level]. 0 and 1 give far, finite values."""
        wanted = special.stdtrit(self.tails, np.clip(levels, 1e-12, 1 - 1e-12))
        at = special.stdtrit(self.tails, LEVELS)
        piece = np.searchsorted(at[1:-1], wanted)
        share = torch.from_numpy((wanted - at[piece]) / np.diff(at)[piece]).to(self.knots.device)
        index = torch.from_numpy(piece).to(share.device).expand(*self.point.shape, -1)
        values = self.knots.gather(-1, index).lerp(self.knots.gather(-1, index + 1), share)
        return values.maximum(self.floor[..., None])

    def _as_t(self, values: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """The t variable [...] that `values` [...] stand for, and its slope there."""
        piece = (self.knots[..., 1:-1] <= values[..., None]).sum(-1, keepdim=True)
        low, high = (self.knots.gather(-1, piece + side)[..., 0] for side in (0, 1))
        at = self.knots.new_tensor(special.stdtrit(self.tails, LEVELS))
        slope = at.diff()[piece[..., 0]] / (high - low)
        t = (at[piece[..., 0]] + slope * (values - low)).nan_to_num(
            torch.inf, torch.inf, -torch.inf
        )
        return t.masked_fill(
            values < self.floor, -torch.inf
        ).cpu().numpy(), slope.nan_to_num().cpu().numpy()

    def probability_below(self, values: Tensor) -> np.ndarray:
        """The chance [...] of at most `values` [...]."""
        return special.stdtr(self.tails, self._as_t(values)[0])

    def density(self, values: Tensor) -> np.ndarray:
        """[...], leaving out the chance of the floor itself."""
        t, slope = self._as_t(values)
        return t_density(t, self.tails) * slope

    def select(self, index: tuple) -> "Distribution":
        """Index the leading axes."""
        return Distribution(self.point[index], self.knots[index], self.floor[index], self.tails)
