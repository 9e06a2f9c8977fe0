"""Simple forecasts of a window, which the network weighs step by step.

A reference says what a step would be by its season alone. A level corrects it by a fading mean
of what it has lately missed, and trends come on top. Nothing here is learned, and no shape depends
on a length or a period, so that one set of weights serves every task.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ..networks.layers.dense import softmax
from .constants import constant
from .outliers import shifted
from .seasonal import REFERENCES, by_phase, latest_by_phase, references

# How fast an observation's weight in each level falls, per later observation.
LEVEL_RATES = (8.0, 0.6, 0.22, 0.07, 0.02, 0.005)
LAST, QUICK, RECENT, MEDIUM, SLOW, LONG = range(len(LEVEL_RATES))
# The rates that have a second level, in which a value counts half at this many mean errors.
STEADY, STEADY_REACH = slice(MEDIUM, None, LONG - MEDIUM), 1.5
LONGEST = slice(LONG, None)
# The steps after which each trend has faded to 1 / e: three of mean changes, two of fitted lines.
TREND_REACH = (10.0, 40.0, 400.0, 40.0, 400.0)
# How far a unit of its gate adds each of `Guide.extras`.
EXTRA_GAINS = (0.2, 0.2, 0.1, 0.5, 0.5, 0.5)
GATES = (len(REFERENCES), len(LEVEL_RATES) + 3, len(TREND_REACH), len(EXTRA_GAINS))
# From this many scales above zero, a series is read like one that has no bound.
HEIGHT = 30.0
# No error is taken to be smaller than this share of the scale.
FINEST = 1e-3

SHORT_LAST, SHORT_SHAPE, SLOW_SHAPE, LONG_SHAPE = map(
    REFERENCES.index, ("short last", "short shape", "short slow shape", "long shape")
)
SHAPES = slice(SHORT_SHAPE, LONG_SHAPE + 1, LONG_SHAPE - SHORT_SHAPE)  # one for each season


class Guide(NamedTuple):
    """What gates make a forecast from, in units of the window's scale."""

    references: Tensor  # [..., horizon, reference]
    usable: Tensor  # [..., horizon, reference]: 0, or very negative where there is none
    levels: Tensor  # [..., reference, level]: the fading means, the two steady ones, and 0
    ages: Tensor  # [..., level, 1]: how far each level lags behind the cutoff
    slopes: Tensor  # [..., 1, trend]
    extras: Tensor  # [..., horizon, extra]: season, effect, height, 1, and two kinds of growth


class Reading(NamedTuple):
    """A window as the network and its read-out see it."""

    channels: Tensor  # [sequence, channel, context]
    statistics: Tensor  # [sequence, statistic]
    steps: Tensor  # [sequence, horizon, feature]
    noise: Tensor  # [sequence, 1]: the size of a typical error


class Fading:
    """Means over a context at each of LEVEL_RATES. Gaps do not age what precedes them."""

    def __init__(self, observed: Tensor) -> None:
        later = observed.sum(1, keepdim=True) - observed.cumsum(1)
        logs = -later[:, None] * constant(LEVEL_RATES, observed)[:, None]
        self.weights = logs.clamp(min=-30).exp() * observed[:, None]  # [sequence, rate, context]

    def __call__(self, values: Tensor, mask: Tensor, rates: slice = slice(None)) -> Tensor:
        """[sequence, row, rate], of values [sequence, row, context] that are 0 where mask is."""
        return self.sums(values, rates) / self.sums(mask, rates).clamp(min=1e-12)

    def sums(self, values: Tensor, rates: slice) -> Tensor:
        """`values` may lack the oldest steps."""
        return values @ self.weights[:, rates, self.weights.shape[2] - values.shape[2] :].mT


def squash(x: Tensor) -> Tensor:
    """Linear near 0 and logarithmic far from it."""
    return x.sign() * x.abs().log1p()


def softly_within(x: Tensor, bound: Tensor) -> Tensor:
    return bound * (x / bound).tanh()


def compounding(slope: Tensor, height: Tensor, steps: Tensor) -> Tensor:
    """What growth at a constant rate adds to a line, from [sequence, 1] to [sequence, horizon]."""
    run = TREND_REACH[0] * (1 - (-steps / TREND_REACH[0]).exp())
    return slope * run * (slope * run / (height.clamp(min=0) + 0.1)).tanh()


def step_position(steps: Tensor) -> list[Tensor]:
    """Two features of how far ahead each of `steps` lies."""
    return [steps.log() / 2 - 1, 1 / steps]


def track_record(
    misses: Tensor, seen: Tensor, distances: Tensor, fading: Fading
) -> tuple[Tensor, Tensor]:
    """Each reference's errors [sequence, reference, 5], and how many steps [sequence, reference, 1]
    they rest on.

    Four are mean errors, lately and for long: from the last level, and the `distances` from a
    slower one. The last is a root mean square, which tells whether it caught a rare peak.
    """
    paired = seen[..., 1:] * seen[..., :-1]
    changes, n_pairs = misses.diff().mul_(paired), fading.sums(paired, STEADY).clamp(min=1e-12)
    near = fading.sums(changes.abs(), STEADY) / n_pairs
    squared = fading.sums(changes.square(), LONGEST) / n_pairs[..., -1:]
    far = fading(distances * seen, seen, STEADY)
    errors = torch.cat([near, far, (squared + FINEST**2).sqrt()], 2)
    checks = paired.sum(2, keepdim=True)
    # A reference that was hardly checked is taken to be as good as having none.
    return errors[:, :1].lerp(errors, checks / (checks + 2)) + FINEST, checks


def steady_levels(
    misses: Tensor, seen: Tensor, distances: Tensor, error: Tensor, fading: Fading
) -> Tensor:
    """Levels [sequence, reference, 2] that neither a spike nor an earlier regime moves."""
    weights = seen / distances.square().add_((STEADY_REACH * error).square())
    return fading(misses * weights, weights, STEADY)


def trends(adjusted: Tensor, observed: Tensor, fading: Fading) -> tuple[Tensor, Tensor, Tensor]:
    """The slopes [sequence, trend] of a series without its season, and its levels and their ages
    [sequence, rate]."""
    age = torch.arange(adjusted.shape[1], device=adjusted.device).flip(0).to(adjusted.dtype)
    moments = torch.stack([adjusted, age * observed, age * adjusted, age * age * observed], 1)
    levels, ages, products, squares = fading(moments, observed[:, None]).unbind(1)
    lines = (levels * ages - products) / (squares - ages * ages).clamp(min=0.25)
    paired = (observed * shifted(observed, 1))[:, None]
    drifts = fading((adjusted - shifted(adjusted, 1))[:, None] * paired, paired)[:, 0]
    slopes = drifts[:, QUICK], drifts[:, RECENT], drifts[:, LONG], lines[:, RECENT], lines[:, SLOW]
    return torch.stack(slopes, 1), levels, ages


def scatter_by_phase(
    surprises: Tensor, seen: Tensor, seasons: tuple[int, ...], steps: Tensor, fading: Fading
) -> Tensor:
    """For each season, how surprising each step's phase has been, as logarithms of its share
    [sequence, horizon, 2]. `surprises` and `seen` are [sequence, 2, context]."""
    sizes = surprises.abs()
    typical = fading(sizes, seen, LONGEST) + FINEST
    logs = [torch.zeros_like(steps, dtype=sizes.dtype)] * 2
    for row, period in enumerate(seasons):
        mean, weight = latest_by_phase(sizes[:, row], seen[:, row], period, 0.9, steps)
        share = mean / typical[:, row]
        logs[row] = ((share * weight + 0.3) / (weight + 0.3)).log()
    return torch.stack(logs, 2)


def read(
    values: Tensor,
    observed: Tensor,
    zero: Tensor,
    effect: Tensor,
    seasons: tuple[int, ...],
    steps: Tensor,
) -> tuple[Reading, Guide]:
    """Read scaled `values` [sequence, context], which are 0 where `observed` is.

    `zero` [sequence, 1] is their bound below, `effect` [sequence, horizon] what covariates add, and
    `steps` [sequence, horizon] how far each step lies from the cutoff. The factors on the features
    only bring them to a size of about 1.
    """
    zero, fading, mask = zero.clamp(-HEIGHT, 0), Fading(observed), observed[:, None]
    short, long = (*seasons, 0, 0)[:2]
    found, adjusted = references(values, observed, zero, seasons, steps)
    seen = found.past_weight.detach().sign().mul_(mask)
    misses = (values[:, None] - found.past).mul_(seen)
    levels = fading(misses, seen)
    distances = (misses - levels[..., MEDIUM, None]).abs()
    errors, checks = track_record(misses, seen, distances, fading)
    noise = errors[..., :4].amin(1).log().mean(1, keepdim=True).exp()
    noise = noise + 0.5 / (1 + checks[:, 0]) ** 2
    steady = steady_levels(misses, seen, distances, errors[..., 2:3], fading)
    levels = torch.cat([levels, steady], 2)
    slopes, adjusted_levels, ages = trends(adjusted, observed, fading)

    # What a season's shape missed, beyond what it had just been missing.
    lately = by_phase(misses[:, SHAPES], seen[:, SHAPES], 1, (0.7, 0.7), steps[:, :1])
    surprises = (misses[:, SHAPES] - lately.past) * seen[:, SHAPES]
    changes = (values - shifted(values, 1)) * observed * shifted(observed, 1)
    in_noise = torch.cat([changes[:, None], surprises], 1) / noise[..., None]
    channels = torch.cat([squash(values)[:, None], mask, squash(in_noise)], 1)

    def centred(x: Tensor) -> Tensor:
        return x - x.mean(1, keepdim=True)

    offsets = centred(levels[:, 0]), centred(adjusted_levels), levels[:, SHORT_LAST, : LONG + 1]
    n_observed = observed.sum(1, keepdim=True)
    at_zero = ((values - zero).abs() < 1e-4) * observed
    statistics = [
        (errors / noise[..., None]).log().flatten(1),
        squash(torch.cat(offsets, 1) / noise),
        4 * fading(channels[:, 2:].abs(), mask, LONGEST)[..., 0] - 2,  # low with heavy tails
        squash(slopes / noise * constant((2, 4, 16, 4, 16), slopes)),
        noise.log() / 2 + 0.5,
        n_observed.log1p() / 2 - 2,
        (1 - zero).log() / 2 - 1,
        ages[:, LAST, None].log1p(),
        2 * fading(at_zero[:, None], mask, STEADY)[:, 0],
        checks[:, LONG_SHAPE].log1p() / 4,
        torch.full_like(noise, math.log1p(short) / 3),
        torch.full_like(noise, math.log1p(long) / 5),
    ]

    future, known = found.future.mT, (found.future_weight.mT > 0).to(values.dtype)
    candidates = future + levels[:, None, :, RECENT]
    consensus = (candidates * known).sum(2) / known.sum(2)
    swing, height = future[..., SLOW_SHAPE], (consensus + effect - zero).clamp(min=0) / noise
    ahead = steps.clamp(min=1).to(values.dtype)
    whole_cycles = ((ahead - 1) / (short or math.inf)).floor()
    sizes = swing, effect / noise, (consensus - adjusted_levels[:, LAST, None]) / noise, consensus
    one_each = [
        2 / (1 + height),
        *step_position(ahead),
        (ahead / n_observed.clamp(min=1)).log1p(),
        (ahead / (short or math.inf)).log1p(),
        whole_cycles.log1p(),
    ]
    step_features = [
        squash((candidates - consensus[..., None]) / noise[..., None]) * known,
        found.future_weight[:, SHAPES].mT.log1p(),
        scatter_by_phase(surprises, seen[:, SHAPES], seasons, steps, fading),
        squash(torch.stack(sizes, 2)),
        torch.stack(one_each, 2),
    ]

    growth = levels[:, SHORT_LAST, MEDIUM, None] * 4 * (whole_cycles / 4).tanh()
    extras = [
        swing,
        softly_within(effect, 30 * noise),  # a flat window says nothing against an effect
        softly_within(height * noise, 10 * noise),
        noise.expand_as(effect),
        growth,
        compounding(slopes[:, :1], adjusted_levels[:, QUICK, None] - zero, ahead),
    ]
    guide = Guide(
        references=future,
        usable=(known - 1) * 1e4,
        levels=F.pad(levels, (0, 1)),
        ages=torch.cat([ages, ages[:, STEADY], ages[:, -1:]], 1)[..., None],
        slopes=slopes[:, None],
        extras=torch.stack(extras, 2),
    )
    return Reading(channels, torch.cat(statistics, 1), torch.cat(step_features, 2), noise), guide


def follow(guide: Guide, gates: Tensor, steps: Tensor) -> Tensor:
    """The forecast [..., horizon] that gates [..., horizon, gate] choose for `steps` [horizon]."""
    references, levels, trends, extras = gates.split(GATES, -1)
    references, levels = softmax(2 * references + guide.usable), softmax(2 * levels)
    season = (references * guide.references).sum(-1)
    level = ((references @ guide.levels) * levels).sum(-1)
    # A trend starts where its level was measured, and fades.
    reach, distance = constant(TREND_REACH, gates), steps[:, None] + levels.detach() @ guide.ages
    run = reach * (1 - (-distance / reach).exp())
    trend = (F.softplus(2 * trends - 3) * guide.slopes * run).sum(-1)
    return season + level + trend + (extras * guide.extras) @ constant(EXTRA_GAINS, gates)
