"""Counts time. Every time stamp becomes an integer tick; every step is `step` ticks."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd

HOUR = 3_600_000_000
DAY = 24 * HOUR
# Each unit's typical length, in microseconds.
UNITS = {
    "microsecond": 1,
    "day": DAY,
    "business day": 1.4 * DAY,
    "half month": 15.21875 * DAY,
    "month": 30.4375 * DAY,
}
CYCLES = {
    "minute": HOUR // 60,
    "hour": HOUR,
    "day": DAY,
    "week": 7 * DAY,
    "month": UNITS["month"],
    "year": 12 * UNITS["month"],
}
EPOCH = np.datetime64("1970-01-01")


def as_datetimes(index: pd.Index) -> pd.DatetimeIndex:
    return index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index


def is_dated(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)


def wall_clock(index: pd.Index) -> np.ndarray:
    """Local time as datetime64[us]."""
    return as_datetimes(index).tz_localize(None).to_numpy().astype("M8[us]")


def count(index: pd.Index, unit: str) -> np.ndarray:
    """Whole `unit`s since 1970. Days and longer follow local time, so clock changes drop out."""
    if unit == "integer":
        return index.to_numpy(np.int64)
    if unit == "microsecond":
        return as_datetimes(index).as_unit("us").asi8
    days = wall_clock(index).astype("M8[D]")
    if unit == "business day":
        return np.busday_count(EPOCH, days)
    if unit == "day":
        return days.view(np.int64)
    months = days.astype("M8[M]")
    if unit == "month":
        return months.view(np.int64)
    # Semi-months fall on the 1st and 15th, or on the 15th and the last day.
    return 2 * months.view(np.int64) + ((days - months).view(np.int64) + 7) // 15


@dataclass(frozen=True)
class Clock:
    """A model's time axis. It is saved with the model, so time runs on after training."""

    unit: str  # "integer", or one of UNITS
    step: int  # ticks per step; the typical spacing if not regular
    origin: int  # the first tick of the training data
    regular: bool = True

    def __str__(self) -> str:
        if self.unit == "microsecond":
            return f"steps of {self.duration(1)}"
        return f"steps of {self.step} {self.unit}(s)"

    def ticks(self, index: pd.Index) -> np.ndarray:
        if is_dated(index) == (self.unit == "integer"):
            raise ValueError(
                f"The model was fitted on a frequency with {self}, but got a "
                f"{type(index).__name__}. Use the kind of time index that it was fitted on."
            )
        return count(index, self.unit)

    def duration(self, steps: float) -> pd.Timedelta | float:
        """The length of `steps` steps; for an integer index, in its own units."""
        if self.unit == "integer":
            return steps * self.step
        return pd.Timedelta(np.timedelta64(round(steps * self.step * UNITS[self.unit]), "us"))

    def cycle_lengths(self) -> dict[str, float]:
        """The length in steps of each calendar cycle that spans at least two steps."""
        if self.unit == "integer":
            return {}
        lengths = {name: size / (self.step * UNITS[self.unit]) for name, size in CYCLES.items()}
        return {name: length for name, length in lengths.items() if length >= 2}

    def stamps(
        self, ticks: np.ndarray, cycles: tuple[str, ...], zone: tzinfo | None = None
    ) -> np.ndarray:
        """[stamp, ...]: the time in steps since the origin, then the phase of each cycle."""
        stamps = np.empty((1 + len(cycles), *ticks.shape))
        stamps[0] = (ticks - self.origin) / self.step
        if cycles:
            # The series of a panel mostly share their time stamps.
            codes, distinct = pd.factorize(ticks.ravel())
            local = self._local_time(distinct, zone)
            for row, cycle in enumerate(cycles, 1):
                stamps[row] = phase(local, cycle)[codes].reshape(ticks.shape)
        return stamps

    def _local_time(self, ticks: np.ndarray, zone: tzinfo | None) -> np.ndarray:
        if self.unit == "microsecond":
            instants = pd.DatetimeIndex(ticks.astype("M8[us]"))
            return wall_clock(instants.tz_localize("UTC").tz_convert(zone))
        if self.unit == "business day":
            days = np.busday_offset(EPOCH, ticks)
        elif self.unit == "half month":
            days = (ticks // 2).astype("M8[M]").astype("M8[D]") + 15 * (ticks % 2)
        else:
            days = ticks.astype("M8[M]" if self.unit == "month" else "M8[D]")
        return days.astype("M8[us]")


def phase(local: np.ndarray, cycle: str) -> np.ndarray:
    """How far through `cycle` each datetime64[us] is, from 0 to 1."""
    if cycle not in ("month", "year"):
        return local.view(np.int64) % CYCLES[cycle] / CYCLES[cycle]
    month = local.astype("M8[M]")
    within = (local - month) / ((month + 1).astype("M8[us]") - month)
    return within if cycle == "month" else (month.view(np.int64) % 12 + within) / 12
