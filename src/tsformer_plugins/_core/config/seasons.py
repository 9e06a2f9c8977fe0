"""Which periods a series repeats with, by its calendar and by its values."""

import math

import numpy as np

from ..data.clock import HOUR, Clock
from ..data.series import SeriesSet
from ..data.spectrum import spectral_peaks

MAX_SEASON = 512
MAX_LONG_SEASON = 1024
# Another period replaces the calendar's if values change by this share of it or less.
CLEARLY_LESS = 0.75
ABOUT_AS_MUCH = 1.1
# How many sines draw the shape of a period that no season carries.
HARMONICS = 8


def calendar_seasons(clock: Clock) -> tuple[int, ...]:
    """The day and the week, or the like. A year is counted in whole weeks where it has many."""
    lengths = clock.cycle_lengths()
    names = ("day", "hour", "minute", "week", "year")
    short = next((name for name in names if lengths.get(name, math.inf) <= MAX_SEASON), None)
    if short is None:
        return ()
    period = round(lengths[short])
    longer = {"minute": "hour", "hour": "day", "day": "week", "week": "year"}.get(short)
    cycles = round(lengths[longer] / lengths[short]) if longer else 1
    return (period, cycles * period) if period < cycles * period <= MAX_LONG_SEASON else (period,)


def changes(data: SeriesSet, lag: int) -> np.ndarray:
    """The absolute change [target, row - lag] over `lag` steps; NaN across two series."""
    owner = np.arange(len(data.lengths)).repeat(data.lengths)
    sizes = np.abs(data.target[:, lag:] - data.target[:, :-lag])
    return np.where(owner[lag:] == owner[:-lag], sizes, np.nan)


def change_ratio(data: SeriesSet, lag: int, other: int) -> float:
    """How much a typical series changes over `lag` steps, beside over `other`; NaN if unknown."""
    rows = np.minimum(data.starts, len(data.ticks) - max(lag, other) - 1).clip(min=0)

    def by_series(sizes: np.ndarray) -> np.ndarray:
        totals, counts = (
            np.add.reduceat(x, rows, 1, float) for x in (np.nan_to_num(sizes), sizes >= 0)
        )
        return totals / counts

    if max(lag, other) >= len(data.ticks):
        return math.nan
    with np.errstate(all="ignore"):
        first, second = (by_series(changes(data, n)) for n in (lag, other))
        ratios = (first / second)[first + second > 0]
    return float(np.median(ratios)) if len(ratios) else math.nan


def own_season(data: SeriesSet) -> int | None:
    """The shortest whole period that does about as well as any that the spectrum suggests."""
    periods = 1 / spectral_peaks(data, 3)
    # The strongest peak may be a harmonic, and only a few cycles together may fill whole steps.
    candidates = np.unique(np.round(np.r_[periods, np.outer(periods[:1], [2, 3, 4]).ravel()]))
    longest = min(MAX_SEASON, np.median(data.lengths) / 3)
    whole = [int(period) for period in candidates if period <= longest]
    if not whole:
        return None
    ratios = np.nan_to_num([change_ratio(data, period, whole[0]) for period in whole], nan=1)
    return whole[int(np.argmax(ratios <= ABOUT_AS_MUCH * ratios.min()))]


def seasons_of(data: SeriesSet, context_length: int | None = None) -> tuple[int, ...]:
    """A short and perhaps a long period in steps: the calendar's, unless another serves better."""
    if data.clock is not None and not data.clock.regular:
        return ()
    calendar = calendar_seasons(data.clock) if data.clock else ()
    own = own_season(data)
    if own is None or own in calendar:
        return calendar
    if not calendar:
        return (own,)
    # A smooth series changes less over any shorter lag, so half the period must do worse.
    if not change_ratio(data, own, own // 2) < CLEARLY_LESS:
        return calendar
    ratio = change_ratio(data, own, calendar[0])
    # A context that holds the calendar's season only once cannot show how well it repeats.
    cramped = own < calendar[0] and (context_length or math.inf) < 2 * calendar[0]
    return (own,) if ratio < (ABOUT_AS_MUCH if cramped else CLEARLY_LESS) else calendar


def given_periods(data: SeriesSet, season_length: float | tuple | list) -> list[float]:
    """The periods above 1 in `season_length`, the shortest first."""
    periods = sorted({float(period) for period in np.ravel(season_length)} - {1})
    ticks, step = data.ticks, data.clock.step if data.clock else 1
    span = (ticks[data.starts + data.lengths - 1] - ticks[data.starts]).max() / step + 1
    if periods and periods[-1] > span:
        raise ValueError(
            f"season_length has the period {periods[-1]:g}, but the longest series spans only "
            f"{span:g} steps. Count the period in steps of the data, or leave it out."
        )
    return periods


def choose_seasons(
    data: SeriesSet, season_length: float | tuple | list | None, context_length: int | None = None
) -> tuple[int, ...]:
    """The two shortest whole periods of `season_length` that the context holds, if it is given."""
    if season_length is None:
        return seasons_of(data, context_length)
    if data.clock is not None and not data.clock.regular:
        return ()
    whole = (int(period) for period in given_periods(data, season_length) if period.is_integer())
    return tuple(period for period in whole if period <= (context_length or MAX_LONG_SEASON))[:2]


def waves_of(
    data: SeriesSet, season_length: float | tuple | list | None, seasons: tuple[int, ...]
) -> tuple[float, ...]:
    """The harmonics of each period of `season_length` that is not among the `seasons`."""
    periods = [] if season_length is None else given_periods(data, season_length)
    others = [period for period in periods if period not in seasons]
    if others and data.clock is None:
        raise ValueError(
            f"season_length has the period {others[0]:g}, which needs time stamps, but these "
            "samples lack them. Pass the series to fit(), or use whole periods within the context."
        )
    harmonics = {period / n for period in others for n in range(1, HARMONICS + 1)}
    # What repeats within a season is part of that season's shape.
    new = (wave for wave in harmonics if all(round(season / wave, 9) % 1 for season in seasons))
    return tuple(sorted((wave for wave in new if wave >= 2), reverse=True))


def follows_local_time(data: SeriesSet, seasons: tuple[int, ...]) -> bool:
    """Whether a clock change moves the seasons, as it does for people but not for the sun.

    It is taken to, unless a clock change in the data clearly shows otherwise.
    """
    clock = data.clock
    if clock is None or data.zone is None or clock.unit != "microsecond" or clock.sessions:
        return False
    if clock.step > HOUR or seasons != calendar_seasons(clock) or not seasons:
        return False
    offsets, season = clock.stamps(data.ticks, ("offset",), data.zone)[1], seasons[0]
    rows = np.arange(season, len(offsets))
    moved = np.round(offsets[rows] - offsets[rows - season]).astype(int)
    same_series = data.ticks[rows] - data.ticks[rows - season] == season * clock.step
    rows, moved = (x[same_series & (moved != 0)] for x in (rows, moved))
    elapsed, local = (
        np.abs(data.target[:, rows] - data.target[:, (rows - season + shift).clip(0, rows)])
        for shift in (0, moved)
    )
    known = ~np.isnan(elapsed + local)
    return not elapsed[known].sum() < CLEARLY_LESS * local[known].sum()


def fill_lag(data: SeriesSet, season: int) -> int:
    """`season` if a missing value is best guessed from a season before, else 1."""
    if not 1 < season < len(data.ticks):
        return 1
    near = max(season // 4, 1)
    margin = changes(data, near)[:, season - near :] - changes(data, season)
    return season if (margin > 0).sum() > (margin < 0).sum() else 1
