"""Everything that is derived from the data's size, frequency and horizon."""

import math

import numpy as np

from ..data.dates import SLOTS
from ..data.series import SeriesSet
from ..data.task import Task
from .holidays import holidays_of
from .seasons import MAX_SEASON, choose_seasons, fill_lag, follows_local_time, waves_of
from .settings import ModelSettings

LONGEST_CONTEXT = 1024  # that the pretrained weights have seen
CYCLES_IN_CONTEXT = 3  # from which a window shows a season's shape by itself
TOKENS = 16
WIDE_FROM = 500_000  # target values


def default_horizon(
    data: SeriesSet, reach: int | None, season_length: float | tuple | list | None = None
) -> int:
    """`reach` is how far ahead forecasts are wanted, if that is known."""
    length = int(np.median(data.lengths))
    if reach is not None and reach > 0:
        return max(min(reach, length // 2, 2048), 1)
    # A search refits its winner without the fh that it scored. A long horizon serves short ones
    # better than feeding forecasts back serves long ones.
    season = max(choose_seasons(data, season_length)[:1], default=1)
    return max(min(max(7 * season, 96), MAX_SEASON, length // 5), 1)


def default_context(data: SeriesSet, horizon: int, season: int) -> int:
    """A few seasons and horizons, as far as the series leave enough windows to learn from."""
    length = float(np.median(data.lengths))
    wanted = max(3 * horizon, 4 * season, min(length / 12, 512), 48)
    room = length / 3 if len(data.lengths) < 10 else length
    context = max(int(min(wanted, room, max(1024, 2 * horizon))), 1)
    if season <= length / 2:
        context = max(context // season, 1) * season
    return context


def pretrained_context(data: SeriesSet) -> int:
    """All that most series have, with some room to grow: no windows are needed to learn from."""
    wanted = max(1.1 * float(np.quantile(data.lengths, 0.9)), 48)
    return min(16 * math.ceil(wanted / 16), LONGEST_CONTEXT)


def make_task(
    data: SeriesSet,
    settings: ModelSettings,
    context_length: int | None,
    horizon: int,
    shift: int = 0,
    point: str = "mean",
) -> Task:
    """`settings.pretrained` has been resolved."""
    clock, seasons = data.clock, choose_seasons(data, settings.season_length, context_length)
    season = max(seasons[:1], default=1)
    if context_length is None and settings.pretrained:
        context_length = pretrained_context(data)
    context_length = context_length or default_context(data, horizon, season)
    if settings.season_length is not None:  # the context is known only now
        seasons = choose_seasons(data, settings.season_length, context_length)
        season = max(seasons[:1], default=1)
    cycles: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    span, profile, clock_changes = 1.0, None, False
    if clock is not None:
        span = max(float(data.ticks.max() - clock.origin) / clock.step, 1.0)
        lengths, encoding = clock.cycle_lengths(), settings.time_encoding
        guided = settings.linear_path and clock.regular
        if encoding == "calendar" or (guided and encoding != "none"):
            # A cycle seen once or twice would only let the network memorise the date.
            cycles = tuple(
                name for name, n in lengths.items() if span >= (24 if name == "month" else 3) * n
            )
        if guided and encoding != "none" and "week" in lengths:
            dates = tuple(
                k for k, n in SLOTS.items() if span > 2 * lengths["month" if n <= 31 else "year"]
            )
        scarce = (name for name in cycles if context_length < CYCLES_IN_CONTEXT * lengths[name])
        in_season = (name for name in scarce if guided and round(lengths[name]) in seasons)
        profile = max(in_season, key=lengths.__getitem__, default=None)
        clock_changes = guided and follows_local_time(data, seasons)
        if data.zone is not None and lengths.get("week", 0) > 7 and not clock_changes:
            profile = None  # its phases are those of local time, which the data do not follow
    return Task(
        context_length=context_length,
        horizon=horizon,
        shift=shift,
        n_targets=len(data.target),
        n_past=data.n_past,
        n_future=len(data.covariates) - data.n_past,
        n_static=data.n_static,
        point=point,
        seasons=seasons,
        fill_lag=fill_lag(data, season) if season <= context_length else 1,
        clock=clock,
        cycles=cycles,
        span=span,
        dates=dates,
        profile=profile,
        clock_changes=clock_changes,
        holidays=holidays_of(data, settings.holidays),
        waves=waves_of(data, settings.season_length, seasons),
    )


def default_patch(task: Task) -> int:
    """About TOKENS tokens, or more in a long context, in patches aligned with the season."""
    if task.clock is not None and not task.clock.regular:
        return 1
    tokens = max(TOKENS, math.sqrt(task.context_length) / 2)
    ideal = max(task.context_length / tokens, task.horizon / (2 * tokens), 1)
    season = task.season if task.season <= task.context_length else 1
    divisors = [n for n in range(1, season + 1) if season % n == 0]
    candidates = [*divisors, max(round(ideal / season), 1) * season]
    best = min(candidates, key=lambda n: abs(math.log(n / ideal)))
    return min(best if 0.5 <= best / ideal <= 2 else round(ideal), 4096)


def default_width(n_values: int) -> int:
    """`d_model` for training data of `n_values` target values."""
    return 64 if n_values >= WIDE_FROM else 32
