"""Finds the clock of a time index, which may have gaps and no declared frequency."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from .clock import DAY, HOUR, Clock, count, is_dated, local_count, ticks_per_day, wall_clock
from .offsets import following, probe, widened
from .sessions import Sessions, find_sessions, on_days, sessions_of

BUSINESS = pd.offsets.BusinessDay | pd.offsets.BusinessHour
# Dates written as one number, by their count of digits.
DATE_CODES = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


class Stamps(NamedTuple):
    """The time stamps of rows that are sorted by series, then by time."""

    distinct: pd.Index
    codes: np.ndarray  # [row]: the position in `distinct`
    series: np.ndarray  # [row]

    @classmethod
    def of(cls, index: pd.Index) -> "Stamps":
        return cls(index, np.arange(len(index)), np.zeros(len(index), np.int64))

    def declared(self) -> Any:
        """The frequency that the index carries, unless it may be only that of a whole panel."""
        own = isinstance(self.distinct, pd.PeriodIndex) or self.series[-1] == 0
        return getattr(self.distinct, "freq", None) if own else None

    def gaps(self, ticks: np.ndarray) -> np.ndarray:
        """The distances between consecutive rows of the same series, given `ticks` [distinct]."""
        return np.diff(ticks[self.codes])[np.diff(self.series) == 0]


def find_clock(stamps: Stamps) -> tuple[Clock, Any]:
    """The clock, and the pandas frequency that continues the stamps, if there is one."""
    index = stamps.distinct
    refuse_coded_dates(index)
    if (frequency := declared_frequency(index)) is not None:
        clock = clock_of(index, frequency)
        gaps = stamps.gaps(clock.ticks(index))
        # The stamps of a whole panel can have a finer frequency than any of its series.
        too_fine = stamps.series[-1] > 0 and len(gaps) > 0 and gaps.min() > clock.step
        if isinstance(index, pd.PeriodIndex) or not too_fine:
            return clock, frequency
    clock = measure(stamps)
    return clock, implied_frequency(clock, index) if clock.regular else None


def refuse_coded_dates(index: pd.Index) -> None:
    """Refuse integers such as 202312, since adding 1 does not give the next date."""
    if is_dated(index) or len(index) < 2:
        return
    first, last = str(index[0]), str(index[-1])
    if len(first) != len(last) or not "1800" <= first[:4] <= last[:4] <= "2200":
        return
    # Quarters and weeks look like a plain count until the year changes.
    parts = {5: 4, 6: 53}.get(len(first), 0)
    part = index.to_numpy() % 10 ** max(len(first) - 4, 0)
    coded = first[:4] < last[:4] and part.min() >= 1 and part.max() <= parts
    code = DATE_CODES.get(len(first))
    if code and part.max() // 10 ** (len(first) - 6) <= 12:
        coded |= pd.to_datetime(index.astype(str), format=code, errors="coerce").notna().all()
    if coded:
        raise ValueError(
            f"The integer index, from {first} to {last}, holds dates written as numbers, which "
            "cannot be counted on. Convert it to a PeriodIndex, or with pd.to_datetime(index, "
            "format=...). If it is a plain count, start it at 0."
        )


def declared_frequency(index: pd.Index) -> Any:
    """The index's own frequency, or the one that pandas infers, or None."""
    if isinstance(index, pd.RangeIndex):
        return index.step
    frequency = getattr(index, "freq", None)
    if frequency is None and isinstance(index, pd.DatetimeIndex) and len(index) > 2:
        with warnings.catch_warnings():
            # pandas 3.1 warns that the answer will become an offset; either kind serves here.
            warnings.filterwarnings("ignore", "A future version of pandas will return a BaseOffset")
            frequency = to_offset(pd.infer_freq(index))
        # pandas takes any eight hours a day for nine to five, and last Fridays for fourth ones.
        if frequency and (following(widened(index[:1]), frequency, len(index) - 1) != index).any():
            return None
    return frequency


def clock_of(index: pd.Index, frequency: Any) -> Clock:
    """The clock of stamps that follow `frequency`: regular if any unit counts its steps evenly."""
    sample = probe(index, frequency)
    if isinstance(frequency, BUSINESS) and isinstance(index, pd.DatetimeIndex):
        clock = business_clock(frequency)
        ticks = clock.ticks(index)
        if clock.is_open(index).all() and not (np.diff(ticks) % clock.step).any():
            return replace(clock, origin=int(ticks[0]))
    for unit in (coarsest_unit(Stamps.of(sample)), "day", "month", "half month", "microsecond"):
        gaps = np.diff(count(sample, unit))
        if gaps.min() == gaps.max() > 0:
            return Clock(unit, int(gaps[0]), int(count(index[:1], unit)[0]))
    return Clock(
        unit, int(gaps.mean()), int(count(index[:1], unit)[0]), regular=False, by_rule=True
    )


def business_clock(frequency: Any) -> Clock:
    """Holidays stay on the clock, as gaps, so that the week keeps its length."""
    weekmask = (frequency.calendar or np.busdaycalendar()).weekmask
    if isinstance(frequency, pd.offsets.BusinessDay):
        days = on_days(weekmask, np.zeros(1, np.int64), 1).ravel()
        return Clock("day", frequency.n, 0, sessions=sessions_of(days, 1, 7))
    opens, closes = (
        np.array([time.hour * HOUR + time.minute * HOUR // 60 for time in times])
        for times in (frequency.start, frequency.end)
    )
    lengths = np.tile((closes - opens) % DAY, weekmask.sum())
    sessions = sessions_of(on_days(weekmask, opens, DAY).ravel(), lengths, 7 * DAY)
    return Clock("microsecond", frequency.n * HOUR, 0, sessions=sessions)


def measure(stamps: Stamps) -> Clock:
    """The clock that the stamps alone suggest: with sessions, if those explain some gaps."""
    unit = coarsest_unit(stamps)
    plain, n_steps = spaced(stamps, unit)
    if unit not in ("day", "microsecond") or (plain.regular and n_steps < len(stamps.codes)):
        return plain
    local = local_count(stamps.distinct, unit)
    # Local time repeats itself when the clocks go back, which they do on a weekend's night.
    index = stamps.distinct
    zoned = unit == "microsecond" and getattr(index, "tz", None) is not None
    if zoned and ((index.day_of_week == 6) & index.hour.isin([1, 2])).any():
        return plain
    clock, n_open_steps = spaced(stamps, unit, find_sessions(np.unique(local), ticks_per_day(unit)))
    return clock if clock.regular and (n_open_steps < n_steps or not plain.regular) else plain


def spaced(stamps: Stamps, unit: str, sessions: Sessions = ()) -> tuple[Clock, float]:
    """A clock, which is regular if its step is a usual gap, and the steps that the series span."""
    ticks = Clock(unit, 1, 0, sessions=sessions).ticks(stamps.distinct)
    gaps = stamps.gaps(ticks)
    step = max(int(np.gcd.reduce(gaps)), 1)
    single = (gaps == step).sum()
    commonest = np.unique(gaps, return_counts=True)[1].max(initial=0)
    regular = bool(2 * single >= commonest and 10 * single >= len(gaps))
    step = step if regular else max(int(np.median(gaps)), 1)
    return Clock(unit, step, int(ticks.min()), regular, sessions), gaps.sum(dtype=float) / step


def coarsest_unit(stamps: Stamps) -> str:
    """The largest calendar unit in which the stamps are evenly placed."""
    if not is_dated(stamps.distinct):
        return "integer"
    local = wall_clock(stamps.distinct)
    wobble = np.ptp(local.view(np.int64) % DAY)
    if wobble:
        # Daily stamps may be moved by an hour where a clock change skips their time of day.
        elapsed = stamps.gaps(count(stamps.distinct, "microsecond"))
        if wobble > HOUR or (elapsed < DAY - HOUR).any() or not (elapsed % DAY).any():
            return "microsecond"
    gaps = stamps.gaps(count(stamps.distinct, "day"))
    if not len(gaps) or gaps.min() < 5:
        return "day"
    dates = pd.DatetimeIndex(local)
    day, left = dates.day.to_numpy(), (dates.days_in_month - dates.day).to_numpy()
    anchored = np.ptp(day) <= 6 or left.max() <= 6 or (np.minimum(day - 1, left) <= 4).all()
    if gaps.min() >= 25 and anchored:
        return "month"
    if len(gaps) >= 3 or gaps.min() >= 13:
        return "day" if semi_month(dates) is None else "half month"
    return "day"


def semi_month(dates: pd.DatetimeIndex) -> Any:
    """The offset of dates that fall on one day in mid-month, and on the first or the last."""
    for offset, at_edge in (
        (pd.offsets.SemiMonthBegin, dates.day == 1),
        (pd.offsets.SemiMonthEnd, dates.day == dates.days_in_month),
    ):
        middle = np.unique(dates.day[~at_edge])
        if len(middle) == 1 and 9 <= middle[0] <= 23 and (middle[0] == 15 or len(dates) > 3):
            return offset(day_of_month=int(middle[0]))
    return None


def implied_frequency(clock: Clock, index: pd.Index) -> Any:
    """None for opening hours, which no offset describes, and which the clock itself continues."""
    if clock.unit == "integer":
        return clock.step
    if clock.unit == "microsecond":
        return None if clock.sessions else to_offset(clock.duration(1))
    if clock.unit == "day":
        weekmask = clock.is_open(pd.date_range("2024-01-01", periods=7)).tolist()
        if all(weekmask):
            return pd.offsets.Day(clock.step)
        if weekmask == [True] * 5 + [False] * 2:
            return pd.offsets.BusinessDay(clock.step)
        return pd.offsets.CustomBusinessDay(clock.step, weekmask="".join("01"[d] for d in weekmask))
    if clock.unit == "half month":
        return clock.step * semi_month(index)
    first, day = index[0], int(index.day.max())
    anchors = [
        pd.offsets.MonthBegin(clock.step),
        pd.offsets.MonthEnd(clock.step),
        pd.offsets.BusinessMonthBegin(clock.step),
        pd.offsets.BusinessMonthEnd(clock.step),
    ]
    if (index.day == np.minimum(day, index.days_in_month)).all():
        # Without its day, an offset would stay on the 28th after February.
        same_day = pd.DateOffset(months=clock.step, **({"day": day} if day > 28 else {}))
        return next((a for a in anchors[:2] if all(map(a.is_on_offset, index))), same_day)
    week, weekday = min(first.day - 1, 21) // 7, first.weekday()
    anchors += [
        pd.offsets.WeekOfMonth(clock.step, week=week, weekday=weekday),
        pd.offsets.LastWeekOfMonth(clock.step, weekday=weekday),
    ]
    fitting = (anchor for anchor in anchors if all(map(anchor.is_on_offset, index)))
    return next(fitting, pd.DateOffset(months=clock.step))


def check_frequency(clock: Clock, start: pd.Index, frequency: Any, may_close: bool = False) -> None:
    """Refuse a `frequency` from `start` that is not the clock's.

    With `may_close`, it may run on into closed times, as that of one session's rows does.
    """
    sample = probe(start, frequency)
    is_open = clock.is_open(sample)
    gaps = np.diff(clock.ticks(sample)[is_open])
    if clock.regular:
        fits = (may_close or is_open.all()) and len(gaps) and gaps.min() == clock.step
        fits = fits and not (gaps % clock.step).any()
    else:  # the step is the mean gap, or in format 1 the median
        fits = any(0.9 < gap / clock.step < 1.1 for gap in (gaps.mean(), np.median(gaps)))
    if not fits:
        raise other_frequency(clock, clock_of(start, frequency))


def other_frequency(clock: Clock, found: Clock) -> ValueError:
    return ValueError(
        f"The model was fitted on a frequency with {clock}, but the new data have {found}. "
        "Resample them to the fitted frequency, or fit a new model."
    )
