"""Finds the clock of a time index, which may have gaps and no declared frequency."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from .clock import DAY, HOUR, Clock, as_datetimes, count, is_dated, wall_clock

PROBE_LENGTH = 40
MONTH_ANCHORS = (
    pd.offsets.MonthBegin,
    pd.offsets.MonthEnd,
    pd.offsets.BusinessMonthBegin,
    pd.offsets.BusinessMonthEnd,
)


class Stamps(NamedTuple):
    """The time stamps of rows that are sorted by series, then by time."""

    distinct: pd.Index
    codes: np.ndarray  # [row]: the position in `distinct`
    series: np.ndarray  # [row]

    @classmethod
    def of(cls, index: pd.Index) -> "Stamps":
        return cls(index, np.arange(len(index)), np.zeros(len(index), np.int64))

    def gaps(self, unit: str) -> np.ndarray:
        """The distances between consecutive rows of the same series."""
        return np.diff(count(self.distinct, unit)[self.codes])[np.diff(self.series) == 0]


def coarsest_unit(stamps: Stamps) -> str:
    """The largest calendar unit in which the stamps are evenly placed."""
    if not is_dated(stamps.distinct):
        return "integer"
    local = wall_clock(stamps.distinct)
    wobble = np.ptp(local.view(np.int64) % DAY)
    if wobble:
        # Daily stamps may be moved by an hour where a clock change skips their time of day.
        elapsed = stamps.gaps("microsecond")
        if wobble > HOUR or (elapsed < DAY - HOUR).any() or not (elapsed % DAY).any():
            return "microsecond"
    gaps = stamps.gaps("day")
    if not len(gaps):
        return "day"
    dates = pd.DatetimeIndex(local)
    day, left = dates.day.to_numpy(), (dates.days_in_month - dates.day).to_numpy()
    anchored = np.ptp(day) <= 6 or (np.minimum(day - 1, left) <= 4).all()
    if gaps.min() >= 25 and anchored:
        return "month"
    if gaps.min() >= 13 and (np.isin(day, (1, 15)).all() or ((day == 15) | (left == 0)).all()):
        return "half month"
    if (
        gaps.min() == 1
        and (dates.day_of_week < 5).all()
        and (stamps.gaps("business day") < gaps).any()
    ):
        return "business day"
    return "day"


def measure(stamps: Stamps) -> Clock:
    """The clock that the stamps alone suggest. It is regular if its step is a usual gap."""
    unit = coarsest_unit(stamps)
    origin = int(count(stamps.distinct, unit).min())
    gaps = stamps.gaps(unit)
    if not len(gaps):
        return Clock(unit, 1, origin)
    step = max(int(np.gcd.reduce(gaps)), 1)
    single, commonest = (gaps == step).sum(), np.unique(gaps, return_counts=True)[1].max()
    if 2 * single >= commonest and 10 * single >= len(gaps):
        return Clock(unit, step, origin)
    return Clock(unit, max(int(np.median(gaps)), 1), origin, regular=False)


def probe(index: pd.Index, frequency: Any) -> pd.Index:
    """Enough stamps of `frequency`, from the start of `index`, to show its pattern."""
    if isinstance(index, pd.PeriodIndex):
        return pd.period_range(index[0], periods=PROBE_LENGTH, freq=frequency)
    if isinstance(index, pd.DatetimeIndex):
        return following(index[:1], frequency, PROBE_LENGTH - 1)
    return pd.RangeIndex(index[0], index[0] + PROBE_LENGTH * frequency, frequency)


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
    return frequency


def find_clock(stamps: Stamps) -> tuple[Clock, Any]:
    """The clock, and the pandas frequency that continues the stamps (None if irregular)."""
    index = stamps.distinct
    frequency = declared_frequency(index)
    many = stamps.series[-1] > 0 and len(stamps.codes) > stamps.series[-1] + 1
    if frequency is not None:
        pattern = measure(Stamps.of(probe(index, frequency)))
        # The stamps of a whole panel can have a finer frequency than any of its series.
        if (
            isinstance(index, pd.PeriodIndex)
            or not many
            or stamps.gaps(pattern.unit).min() <= pattern.step
        ):
            # Nights are no gaps in business hours, so their steps differ in length.
            regular = not isinstance(frequency, pd.offsets.BusinessHour)
            origin = int(count(index, pattern.unit).min())
            return Clock(pattern.unit, pattern.step, origin, regular), frequency
    clock = measure(stamps)
    return clock, implied_frequency(clock, index) if clock.regular else None


def implied_frequency(clock: Clock, index: pd.Index) -> Any:
    if clock.unit == "integer":
        return clock.step
    if clock.unit == "microsecond":
        return to_offset(clock.duration(1))
    if clock.unit == "day":
        return pd.offsets.Day(clock.step)
    if clock.unit == "business day":
        return pd.offsets.BusinessDay(clock.step)
    if clock.unit == "half month":
        starts = (index.day == 1).any()
        return (pd.offsets.SemiMonthBegin if starts else pd.offsets.SemiMonthEnd)(clock.step)
    anchors = (anchor(clock.step) for anchor in MONTH_ANCHORS)
    fitting = (anchor for anchor in anchors if all(map(anchor.is_on_offset, index)))
    return next(fitting, pd.DateOffset(months=clock.step))


def following(start: pd.Index, frequency: Any, n_steps: int) -> pd.Index:
    """The one stamp in `start` and `n_steps` more, in order; earlier ones if negative."""
    side = {"start" if n_steps >= 0 else "end": start[0]}
    if isinstance(start, pd.PeriodIndex):
        return pd.period_range(**side, periods=abs(n_steps) + 1, freq=frequency)
    if not isinstance(start, pd.DatetimeIndex):
        low = start[0] + min(n_steps, 0) * frequency
        return pd.RangeIndex(low, low + (abs(n_steps) + 1) * frequency, frequency)
    zone: dict[str, Any] = {}
    elapses = isinstance(frequency, pd.offsets.Tick) and not isinstance(frequency, pd.offsets.Day)
    if start.tz is not None and not elapses:
        side = {name: stamp.tz_localize(None) for name, stamp in side.items()}
        zone = {"tz": start.tz, "nonexistent": "shift_forward", "ambiguous": True}
    return pd.date_range(**side, **zone, periods=abs(n_steps) + 1, freq=frequency, unit=start.unit)


def check_frequency(clock: Clock, stamps: Stamps) -> None:
    """Refuse stamps that are evidently finer or coarser than a regular `clock`."""
    clock.ticks(stamps.distinct[:1])
    if not clock.regular:
        return
    index = stamps.distinct
    own = getattr(index, "freq", None)
    declared = own is not None and (isinstance(index, pd.PeriodIndex) or stamps.series[-1] == 0)
    if declared:
        stamps = Stamps.of(probe(index, own))
    gaps = stamps.gaps(clock.unit)
    if not len(gaps):
        return
    # A few sparse rows are gaps; evenly sparse ones are another frequency.
    coarser = len(gaps) >= 3 and clock.step < gaps.min() and gaps.max() < 1.25 * gaps.min()
    weekend = clock.unit == "business day" and (as_datetimes(index).day_of_week >= 5).any()
    if coarser or weekend or (gaps < clock.step).any() or (gaps % clock.step).any():
        raise ValueError(
            f"The model was fitted on a frequency with {clock}, but the new data have "
            f"{measure(stamps)}. Resample them to the fitted frequency, or fit a new model."
        )
