"""The head: from the read-out's outputs to a distribution, and the losses that train it."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor
from torch.nn import functional as F

from ..networks.layers.dense import eager_cpu
from .constants import constant
from .distribution import LEVELS, MEDIAN, TAILS, Distribution, mean_of, moments, variance_of
from .fitted import Calibration

# The logarithm of a spread, then the gap between each two knots.
N_OUTPUTS = len(LEVELS)
NORMAL = ndtri(LEVELS)
NORMAL_GAPS = np.diff(NORMAL).tolist()
# A far quantile's pinball loss is small, so it is raised to be learned about as fast as the median.
LEVEL_WEIGHTS = np.exp(NORMAL**2 / 4) / np.exp(NORMAL**2 / 4).sum()
# The Huber loss is quadratic up to this many typical changes, and linear beyond.
HUBER_DELTA = 0.5
# The weight of the mean's squared error near the floor, and the lumps up to which it is squared.
MEAN_WEIGHT, MEAN_REACH = 1.0, 6.0


def point_for(loss: str | None, paper: bool = False) -> str:
    """The point forecast that `loss` asks for. The papers' loss trains the centre alone."""
    if loss == "mae" or (loss and paper):
        return "median"
    return "huber" if loss == "huber" else "mean"


class Frame(NamedTuple):
    """What turns a window's scaled values back into the user's. All are [batch, target, 1]."""

    loc: Tensor  # float64
    scale: Tensor  # float64
    floor: Tensor  # float64: 0 where nothing may be negative, else minus infinity
    varies: Tensor  # false for a series that has never changed, whose scale is only a guess
    noise: Tensor  # the size of a typical error, in units of the scale
    lump: Tensor  # likewise, of a leap from the floor; 0 unless the window often lies on it

    def scaled(self, values: Tensor) -> Tensor:
        return ((values - self.loc) / self.scale).to(self.noise.dtype)


class Forecast(NamedTuple):
    """Scaled quantiles, before calibration and before they are cut at the floor."""

    knots: Tensor  # [batch, target, horizon, knot]
    frame: Frame

    @property
    def median(self) -> Tensor:
        return self.knots[..., MEDIAN]


def from_median(gaps: Tensor) -> Tensor:
    """The knots' distances [..., knot] from the median, given the gaps [..., gap] between them."""
    rising = F.pad(gaps.cumsum(-1), (1, 0))
    return rising - rising[..., MEDIAN, None]


def forecast_from(centre: Tensor, outputs: Tensor, frame: Frame) -> Forecast:
    """Knots around centre [batch, target, horizon], from outputs [..., N_OUTPUTS].

    Outputs of 0 give a normal distribution about as wide as the noise. A series that has never
    changed gets that one, around its value.
    """
    outputs = outputs * frame.varies[..., None]
    spread = frame.noise[..., None] * (outputs[..., :1] + 0.3).clamp(-12, 12).exp()
    gaps = constant(NORMAL_GAPS, outputs) * F.softplus(outputs[..., 1:] + 0.54)
    offsets = spread * from_median(gaps)
    return Forecast((centre * frame.varies)[..., None] + offsets, frame)


def point_of(knots: Tensor, kind: str) -> Tensor:
    """The mean, the median or the Huber centre [...] of knots [..., knot]."""
    if kind == "mean":
        return mean_of(knots)
    centre = knots[..., MEDIAN]
    if kind == "huber":
        masses = constant(moments(TAILS)[0], knots).clamp(min=0)
        # A change is the difference of two draws, and so root two times a deviation.
        delta = HUBER_DELTA * 2**0.5 * ((knots - centre[..., None]).abs() @ masses)[..., None]
        for _ in range(4):
            errors = knots - centre[..., None]
            weights = (masses / errors.abs().maximum(delta + 1e-30)).detach()
            centre = centre + (errors * weights).sum(-1) / weights.sum(-1)
    return centre


def trainable_point(forecast: Forecast, kind: str, target: Tensor) -> Tensor:
    """The point forecast [batch, target, horizon] that is scored against `target`, both scaled."""
    floor = forecast.frame.scaled(forecast.frame.floor)
    point = point_of(forecast.knots.maximum(floor[..., None]), kind)
    # A median that is cut at the floor would have no gradient to leave it by.
    return forecast.median.where(target > floor, point) if kind == "median" else point


def calibrated(forecast: Forecast, calibration: Calibration, kind: str) -> Distribution:
    """The distribution [batch, target, horizon] that a user is given."""
    knots, frame = forecast
    gaps = knots.diff() * constant(calibration.stretch, knots)
    widths = constant(calibration.widths_for(*knots.shape[1:3]).tolist(), knots)
    knots = forecast.median[..., None] + widths[..., None] * from_median(gaps)
    knots = (frame.loc[..., None] + frame.scale[..., None] * knots).maximum(frame.floor[..., None])
    point = point_of(knots, kind).where(frame.varies, frame.loc).maximum(frame.floor)
    return Distribution(point, knots, frame.floor.expand_as(point), calibration.tails)


def pinball(knots: Tensor, target: Tensor, floor: Tensor) -> Tensor:
    """The loss [...] of knots [..., knot] for target [...], which cannot go below `floor`.

    A knot below the floor is right about a target on it, and is still drawn up by one above it.
    """
    errors = target[..., None] - knots
    under = errors > 0
    slopes = constant(LEVELS, knots) - (~under).to(knots.dtype)
    slopes = slopes * ~(under & (target <= floor)[..., None])
    return (errors * slopes) @ constant(LEVEL_WEIGHTS.tolist(), knots)


def distribution_loss(forecast: Forecast, target: Tensor) -> Tensor:
    """The loss [batch, target, horizon] that trains the knots, for a scaled target.

    Where demand leaps from the floor, the pinball loss hardly minds where between two knots the
    leap lies, but the mean depends on it. So there the mean's error counts too.
    """
    knots, frame = forecast
    loss = pinball(knots, target, frame.scaled(frame.floor))
    if eager_cpu(knots) and not frame.lump.any():
        return loss
    error = trainable_point(forecast, "mean", target) - target
    error = error / frame.lump.where(frame.lump > 0, torch.inf)
    squared = F.huber_loss(error, torch.zeros_like(error), reduction="none", delta=MEAN_REACH)
    return loss + MEAN_WEIGHT * frame.lump * squared


def explicit_loss(name: str, forecast: Forecast, kind: str, target: Tensor, size: Tensor) -> Tensor:
    """The loss [batch, target, horizon] of the point forecast, on errors times `size`."""
    error = (trainable_point(forecast, kind, target) - target) * size
    if name == "gaussian":
        variance = variance_of(forecast.knots) * size.square() + 1e-6
        return (error.square() / variance + variance.log()) / 2
    if name == "huber":
        return F.smooth_l1_loss(error, torch.zeros_like(error), reduction="none", beta=HUBER_DELTA)
    return error.square() if name == "mse" else error.abs()
