"""What a history refuses: time stamps off its steps, and gaps too large to fill."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.clock import DAY, HOUR, wall_clock
from ..data.frequency import Stamps, measure, other_frequency
from ..limits import MAX_FILLER_VALUES
from .history import History
from .rows import Rows

# Gaps are alike if they differ no more than months do.
ALIKE = 1.12


def even_spacings(rows: Rows, at_least: int) -> np.ndarray:
    """The gap [series] that each series keeps to, or 0 if it has fewer than `at_least` alike.

    A few sparse rows are gaps; evenly sparse ones are a frequency.
    """
    inside = np.diff(rows.series) == 0
    gaps, owners = np.diff(rows.ticks)[inside], rows.series[1:][inside]
    n_series = rows.series.max(initial=0) + 1
    least = np.full(n_series, np.iinfo(np.int64).max)
    np.minimum.at(least, owners, gaps)
    alike = np.bincount(owners, gaps < ALIKE * least[owners], n_series)
    return least * ((alike >= at_least) & (alike >= 0.75 * np.bincount(owners, None, n_series)))


def check_one_frequency(history: History) -> None:
    """Refuse a panel in which one series steps otherwise than another."""
    if len(history.cutoffs) == 1:
        return
    clock, spacings = history.clock, even_spacings(history.target, at_least=4)
    finest = clock.step if clock.regular else spacings.min(where=spacings > 0, initial=2**62)
    if spacings.max() > ALIKE * finest:
        raise ValueError(
            f"The panel mixes frequencies: the rows{history.name(int(spacings.argmax()))} have "
            f"{replace(clock, step=int(spacings.max()))}, and others have "
            f"{replace(clock, step=int(finest))}. Fit one model for each frequency, or resample. "
            "If the rows between are only missing, add them as NaN."
        )
    if clock.unit == "month" and type(history.frequency) is pd.DateOffset:
        days = history.cutoffs.day
        if np.ptp(days) > 9:
            raise ValueError(
                f"The panel mixes frequencies: the rows{history.name(days.argmin())} begin their "
                f"months, and those{history.name(days.argmax())} end them. Use .to_period()."
            )


def check_regular(history: History) -> None:
    if not history.has_steps:
        check_one_frequency(history)
        raise ValueError(
            "The time stamps of y are irregular: they lie on no common frequency. Resample "
            "them, drop any stray ones, or use time_encoding='time2vec', which reads real time."
        )


def check_not_coarser(history: History, rows: Rows) -> None:
    clock = history.clock
    if clock.regular and (spacing := int(even_spacings(rows, at_least=3).max())) > clock.step:
        raise other_frequency(clock, replace(clock, step=spacing))


def check_rows(history: History, rows: Rows, stamps: Stamps, where: str) -> None:
    """Refuse `rows` that are finer than the history's steps, or lie between them."""
    clock = history.clock
    if not clock.is_open(stamps.distinct).all():
        check_on_grid(history, rows.series[:0], rows.ticks[:0], stamps.distinct, where)
    gaps = np.diff(rows.ticks)[np.diff(rows.series) == 0]
    if not gaps.all() or (clock.regular and (gaps % clock.step).any()):
        raise other_frequency(clock, measure(stamps))
    known = rows.series < len(history.cutoffs)
    check_on_grid(history, rows.series[known], rows.ticks[known], stamps.distinct, where)


def check_on_grid(
    history: History, series: np.ndarray, ticks: np.ndarray, stamps: pd.Index, where: str
) -> None:
    """Refuse time stamps that fall between the steps of their series."""
    clock = history.clock
    if not (is_open := clock.is_open(stamps)).all():
        raise ValueError(
            f"{where} has the time stamp {stamps[is_open.argmin()]}, at a time of the week that "
            f"the fitted frequency ({clock}) leaves out. Drop it, or fit again on data with a row "
            "for every step, as .asfreq(...) gives."
        )
    off = clock.regular and ((ticks - history.ends[series]) % clock.step).any()
    if off or (isinstance(stamps, pd.DatetimeIndex) and off_within_tick(history, stamps)):
        raise ValueError(
            f"{where} has time stamps between the steps of the fitted frequency ({clock}, "
            f"counted from the cutoff {history.cutoffs[0]}). Use time stamps on those steps."
        )


def off_within_tick(history: History, stamps: pd.DatetimeIndex) -> bool:
    """Calendar ticks are whole days or months, so the rest of a stamp is checked here."""
    clock, frequency = history.clock, history.frequency
    anchored = frequency is not None and type(frequency) is not pd.DateOffset
    by_anchor = anchored and ("month" in clock.unit or not clock.regular)
    if by_anchor and not all(map(frequency.is_on_offset, stamps)):
        return True
    if clock.unit == "microsecond" or not clock.regular:
        return False
    local = np.concatenate([wall_clock(stamps), wall_clock(history.cutoffs)])
    if clock.unit == "month" and not anchored:
        day = (local - local.astype("M8[M]")) // np.timedelta64(1, "D")
        new, own = day[: len(stamps)], np.unique(day[len(stamps) :])
        if (np.abs(new[:, None] - own).min(1) > 6).any():
            return True
    return bool(np.ptp(local.view(np.int64) % DAY) > HOUR)


def check_gaps(history: History) -> None:
    """Refuse a history whose gaps would take too much memory to fill."""
    rows, step = history.target, history.clock.step
    if not history.clock.regular:
        gaps = np.diff(rows.ticks)[np.diff(rows.series) == 0]
        # Mostly even stamps with a stray one are a broken grid, not an irregular series.
        if history.frequency is not None or 2 * (gaps == step).sum() < len(gaps):
            return
        step = int(np.gcd.reduce(gaps))
    starts, stops = rows.bounds(len(history.cutoffs))
    n_steps = (rows.ticks[stops - 1] - rows.ticks[starts]).sum(dtype=float) / step
    n_variables = len(rows.values) + history.columns.width(history.columns.covariates) + 3
    if (n_steps - len(rows.ticks)) * n_variables > MAX_FILLER_VALUES:
        gaps = np.where(np.diff(rows.series) == 0, np.diff(rows.ticks), np.iinfo(np.int64).max)
        raise ValueError(
            f"The closest time stamps{history.name(rows.series[gaps.argmin()])} of y imply "
            f"{replace(history.clock, step=step)}, and so {n_steps:,.0f} steps for "
            f"{len(rows.ticks):,} rows. That is past the limit of {MAX_FILLER_VALUES:,} missing "
            "values. Drop the stray time stamps, or resample."
        )
