"""Everything that is derived from the data's size, frequency and horizon."""

import math

import numpy as np

from ..data.series import SeriesSet
from ..data.spectrum import spectral_peaks
from ..data.task import Task
from .settings import ModelSettings

MAX_SEASON = 512
TOKENS = 16
WIDE_FROM = 500_000  # target values


def season_of(data: SeriesSet) -> int:
    """The main cycle in steps: by the calendar, or by the spectrum for an integer index."""
    if data.clock is not None and not data.clock.regular:
        return 1
    if data.clock is not None and data.clock.unit != "integer":
        lengths = data.clock.cycle_lengths()
        for name in ("day", "hour", "minute", "week", "year"):
            if lengths.get(name, math.inf) <= MAX_SEASON:
                return round(lengths[name])
        return 1
    periods = 1 / spectral_peaks(data, 3)
    # The strongest peak may be a harmonic of the season.
    multiples = [p for p in periods if abs(p / periods[0] - round(p / periods[0])) < 0.02]
    return round(max((p for p in multiples if p <= MAX_SEASON), default=1))


def default_horizon(data: SeriesSet, reach: int | None) -> int:
    """`reach` is how far ahead forecasts are wanted, if that is known."""
    length = int(np.median(data.lengths))
    if reach is not None and reach > 0:
        return max(min(reach, length // 2, 2048), 1)
    # A search refits its winner without the fh that it scored. A long horizon serves short ones
    # better than feeding forecasts back serves long ones.
    return max(min(max(7 * season_of(data), 96), MAX_SEASON, length // 5), 1)


def default_context(data: SeriesSet, horizon: int, season: int) -> int:
    """A few seasons and horizons, as far as the series leave enough windows to learn from."""
    length = float(np.median(data.lengths))
    wanted = max(3 * horizon, 4 * season, min(length / 12, 512), 48)
    room = length / 3 if len(data.lengths) < 10 else length
    context = max(int(min(wanted, room, max(1024, 2 * horizon))), 1)
    if season <= length / 2:
        context = max(context // season, 1) * season
    return context


def fill_lag(data: SeriesSet, season: int) -> int:
    """`season` if a missing value is best guessed from a season before, else 1."""

    def changes(lag: int) -> np.ndarray:
        return np.abs(data.target[:, lag:] - data.target[:, :-lag])

    if not 1 < season < len(data.ticks):
        return 1
    near = max(season // 4, 1)
    margin = changes(near)[:, season - near :] - changes(season)
    return season if (margin > 0).sum() > (margin < 0).sum() else 1


def make_task(
    data: SeriesSet,
    settings: ModelSettings,
    context_length: int | None,
    horizon: int,
    shift: int = 0,
    n_outputs: int = 1,
) -> Task:
    clock, season = data.clock, season_of(data)
    context_length = context_length or default_context(data, horizon, season)
    season = season if season <= context_length else 1
    cycles: tuple[str, ...] = ()
    span = 1.0
    if clock is not None:
        span = max(float(data.ticks.max() - clock.origin) / clock.step, 1.0)
        if settings.time_encoding == "calendar":
            # A cycle seen once or twice would only let the network memorise the date.
            cycles = tuple(
                name
                for name, length in clock.cycle_lengths().items()
                if span >= (24 if name == "month" else 3) * length
            )
    return Task(
        context_length=context_length,
        horizon=horizon,
        shift=shift,
        n_targets=len(data.target),
        n_past=data.n_past,
        n_future=len(data.covariates) - data.n_past,
        n_static=data.n_static,
        n_outputs=n_outputs,
        season=season,
        fill_lag=fill_lag(data, season),
        clock=clock,
        cycles=cycles,
        span=span,
    )


def default_patch(task: Task) -> int:
    """About TOKENS tokens, or more in a long context, in patches aligned with the season."""
    if task.clock is not None and not task.clock.regular:
        return 1
    tokens = max(TOKENS, math.sqrt(task.context_length) / 2)
    ideal = max(task.context_length / tokens, task.horizon / (2 * tokens), 1)
    divisors = [n for n in range(1, task.season + 1) if task.season % n == 0]
    candidates = [*divisors, max(round(ideal / task.season), 1) * task.season]
    best = min(candidates, key=lambda n: abs(math.log(n / ideal)))
    return min(best if 0.5 <= best / ideal <= 2 else round(ideal), 4096)


def default_width(n_values: int) -> int:
    """`d_model` for training data of `n_values` target values."""
    return 64 if n_values >= WIDE_FROM else 32
