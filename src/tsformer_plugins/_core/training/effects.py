"""What the training data show about covariates and dates, in closed form."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from ..data.dates import slot
from ..data.series import SeriesSet
from ..data.statistics import series_means
from ..data.task import Task
from ..model.effects import correctable
from ..model.outliers import bulk
from ..model.regression import changes, window_slopes
from ..model.seasonal import moving_level
from ..model.whole import ForecastModel

# Rows times targets times covariates in the regression.
MAX_VALUES = 2**22
# Standard errors by which a date's effect must stand out.
DATE_EVIDENCE = 3.0
# The share of a cycle's variance that its usual shape must explain.
PROFILE_SHARE = 0.5
# The share of the longest wave over which its changes are measured.
WAVE_LAG = 0.2


def by_series(values: np.ndarray, data: SeriesSet) -> np.ndarray:
    """The mean [variable, series] of values [variable, row]; NaN where there is none."""
    return series_means(torch.from_numpy(values), data.lengths).T.numpy()


def in_own_units(data: SeriesSet) -> tuple[np.ndarray, np.ndarray]:
    """The covariates [covariate, row], each divided by its level in its series where that makes
    the series vary more alike, and for which [covariate] it does."""
    values, relative = data.covariates, np.zeros(len(data.covariates), bool)
    amounts = ~(values < 0).any(1) & ((values > 0) & (values != 1)).any(1)
    if len(data.lengths) == 1 or not amounts.any():
        return values, relative
    with np.errstate(all="ignore"):
        own = values[amounts]
        levels = np.nan_to_num(by_series(np.log(np.where(own > 0, own, np.nan)), data))
        deviations = np.abs(own - by_series(own, data).repeat(data.lengths, 1))
        sizes = np.ma.masked_invalid(np.log(by_series(deviations, data)))
    sizes = np.ma.masked_less(sizes - levels, -20) + levels  # constant in that series
    alike = np.ma.filled((sizes - levels).std(1) < sizes.std(1) / 2, False)
    relative[amounts], values = alike, values.copy()
    values[relative] /= np.exp(levels[alike]).repeat(data.lengths, 1)
    return values, relative


def apart(values: Tensor, lengths: np.ndarray, gap: int) -> Tensor:
    """[variable, row] with `gap` missing rows before each series, so that no lag spans two."""
    rows = np.arange(lengths.sum()) + gap * np.arange(1, len(lengths) + 1).repeat(lengths)
    result = values.new_full((len(values), rows[-1] + 1), torch.nan)
    return result.index_copy(1, torch.from_numpy(rows), values)


def regressions(task: Task) -> Iterator[tuple[list[int], int]]:
    """Which known covariates are regressed in turn on what is left, and over how many steps."""
    rows, lag = list(range(task.n_known)), task.season
    if task.holidays and task.clock is not None:
        # Beside the day before, a holiday would be confused with the weekend.
        lag = math.lcm(lag, round(task.clock.cycle_lengths().get("week", 1)))
        # What holidays have in common comes first, so that one not yet met gets all of it.
        flags = rows[task.n_future : task.n_future + 3 * len(task.holidays)]
        named = set(flags) - set(flags[:: len(task.holidays)])
        yield [row for row in rows if row not in named], lag
    yield rows, lag
    if task.waves:
        # Over one season, a slow wave changes too little to stand out from the noise.
        yield rows[-2 * len(task.waves) :], lag * math.ceil(WAVE_LAG * max(task.waves) / lag)


def pooled_slopes(target: Tensor, known: Tensor, lengths: np.ndarray, lag: int) -> Tensor:
    """Slopes [target, known] of all series' changes over `lag` steps, from [variable, row]."""
    n_rows = max(MAX_VALUES // (len(target) * len(known)), 4096)
    y, x = (apart(values, lengths, lag)[None, :, -n_rows:] for values in (target, known))
    return window_slopes(y, x, lag)[0]


def daily_surprises(target: np.ndarray, data: SeriesSet) -> pd.Series:
    """By day, the mean distance of target [target, row] from the weeks around it."""
    assert data.clock is not None
    week = round(data.clock.cycle_lengths()["week"])
    position = np.arange(len(data.ticks)) - data.starts.repeat(data.lengths)
    inner = np.flatnonzero(
        (position >= 2 * week) & (position < data.lengths.repeat(data.lengths) - 2 * week)
    )
    around = np.stack([target[:, inner + k * week] for k in (-2, -1, 1, 2)])
    median = (around.sum(0) - around.max(0) - around.min(0)) / 2
    days = data.clock.wall_time(data.ticks[inner], data.zone).astype("M8[D]").view(np.int64)
    return pd.DataFrame((target[:, inner] - median).T).groupby(days).mean().mean(axis=1).dropna()


def date_effects(surprises: pd.Series, kinds: tuple[str, ...], n_slots: int) -> np.ndarray:
    """[kind, slot]: each date's mean surprise, as far as it stands out from its standard error.

    The kinds overlap, so the surest effect is taken out first, and then the next.
    """
    days, left = surprises.index.to_numpy().view("M8[D]"), surprises.to_numpy().copy()
    effects = np.zeros(len(kinds) * n_slots)
    if not len(days):
        return effects.reshape(len(kinds), n_slots)
    slots = np.stack([slot(days, kind) + row * n_slots for row, kind in enumerate(kinds)])
    counts = np.bincount(slots.ravel(), minlength=len(effects))

    def means_of(values: np.ndarray) -> np.ndarray:
        return np.bincount(slots.ravel(), np.tile(values, len(kinds)), len(effects)) / counts.clip(
            min=1
        )

    while True:
        usual = left.clip(*np.quantile(left, [0.01, 0.99]))
        left -= usual.mean()
        means = means_of(left)
        variances = (means_of(left**2) - means**2) * counts / (counts - 1).clip(min=1)
        evidence = (
            means**2
            * counts
            / variances.clip(min=usual.var() + 1e-12)
            * (counts > 1)
            * (effects == 0)
        )
        best = evidence.argmax()
        if not evidence[best] > DATE_EVIDENCE**2:
            return effects.reshape(len(kinds), n_slots)
        effects[best] = means[best] * (1 - (DATE_EVIDENCE**2 / evidence[best]) ** 2)
        left -= effects[best] * (slots == best).any(0)


def usual_shape(target: Tensor, phases: Tensor, period: int, lengths: np.ndarray) -> Tensor:
    """The mean distance [phase] of target [target, row] from its cycle's level, or zeros unless
    that of every other cycle explains most of those between."""
    spaced, phases = (apart(x, lengths, period) for x in (target, phases[None].double()))
    level = moving_level(spaced.nan_to_num(), (spaced == spaced).double(), period)
    known = (spaced == spaced).nonzero(as_tuple=True)
    distances = (spaced - level)[known]
    if not len(distances):  # every series is constant
        return target.new_zeros(period)
    distances, phases = distances.clamp(*bulk(distances)), phases[0, known[1]].long()

    def means(chosen: Tensor) -> Tensor:
        totals = phases[chosen].bincount(distances[chosen], period)
        return totals / phases[chosen].bincount(minlength=period).clamp(min=1)

    odd = known[1] // period % 2 == 1
    guesses = means(~odd)[phases].where(odd, means(odd)[phases])
    unexplained = (distances - guesses).square().sum() / distances.square().sum()
    return means(odd | ~odd) * (unexplained < 1 - PROFILE_SHARE)


def derived_covariates(model: ForecastModel, data: SeriesSet) -> Tensor:
    """[derived, row]."""
    task = model.spec.task
    if data.clock is None or not task.n_derived:
        return torch.empty(0, len(data.ticks), dtype=torch.float64)
    stamps = data.clock.stamps(data.ticks, task.stamps, data.zone)
    return model.derived(torch.from_numpy(stamps)[None])[0]


@torch.no_grad()
def start_covariates(model: ForecastModel, data: SeriesSet) -> None:
    """Set the covariates' scaling, and the effects of the known ones and of dates."""
    task, effects = model.spec.task, model.effects
    covariates, relative = map(torch.from_numpy, in_own_units(data))
    covariates = torch.cat([covariates, derived_covariates(model, data)])
    model.covariate_scaler.fit_to(covariates, F.pad(relative, (0, task.n_derived)))
    if effects is None or not (task.n_known or task.dates or task.profile):
        return
    unit = data.earlier("change", data.lengths.cumsum() - 1).repeat_interleave(
        torch.from_numpy(data.lengths), 1
    )
    target = torch.from_numpy(data.target) / unit.where(unit > 0, torch.nan)
    if task.n_known:
        scaled = model.covariate_scaler.in_own_units(covariates[None])
        known = scaled.normalised[0, task.n_past :].float()
        with_gaps = known.where(scaled.observed[0, task.n_past :], torch.nan)
        for rows, lag in regressions(task):
            left = target - effects.slopes @ known
            effects.slopes[:, rows] += pooled_slopes(left, with_gaps[rows], data.lengths, lag)
        # A slope of 0 may hide opposite effects on different series, so all that varies counts.
        motion = changes(with_gaps, 1).abs().nanmean(1).nan_to_num()
        places = correctable(task)
        importance = ((effects.slopes.abs().mean(0) + 1e-3) * motion)[places]
        chosen = places[importance.topk(len(effects.corrected)).indices]
        effects.corrected.copy_(chosen.sort().values)
        target = target - effects.slopes @ known
    if task.profile and data.clock is not None:
        phases = effects.phases(
            torch.from_numpy(data.clock.stamps(data.ticks, (task.profile,), data.zone)[1])
        )
        effects.profile.copy_(usual_shape(target, phases, len(effects.profile), data.lengths))
    if task.dates:
        surprises = daily_surprises(target.numpy(), data)
        effects.dates.copy_(
            torch.from_numpy(date_effects(surprises, task.dates, effects.dates.shape[1]))
        )
