"""Counts time. Every time stamp becomes an integer tick; every step is `step` ticks."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd

from .dates import slot
from .sessions import Sessions, local_time, open_time

HOUR = 3_600_000_000
DAY = 24 * HOUR
# Each unit's typical length, in microseconds.
UNITS = {
    "microsecond": 1,
    "day": DAY,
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
# The days since 1970 that bound a step and its neighbours. Each stop is the day after the last.
DAY_EDGES = ("previous start", "start", "stop", "next stop")
SUNDAY = 3  # in days since 1970, modulo 7


def as_datetimes(index: pd.Index) -> pd.DatetimeIndex:
    return index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index


def is_dated(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)


def wall_clock(index: pd.Index) -> np.ndarray:
    """Local time as datetime64[us]."""
    return as_datetimes(index).tz_localize(None).to_numpy().astype("M8[us]")


def ticks_per_day(unit: str) -> int:
    return int(DAY // UNITS[unit])


def local_count(index: pd.Index, unit: str) -> np.ndarray:
    """Whole days or microseconds of local time since 1970."""
    return wall_clock(index).view(np.int64) // int(UNITS[unit])


def count(index: pd.Index, unit: str) -> np.ndarray:
    """Whole `unit`s since 1970. Days and longer follow local time, so clock changes drop out."""
    if unit == "integer":
        return index.to_numpy(np.int64)
    if unit == "microsecond":
        return as_datetimes(index).as_unit("us").asi8
    days = wall_clock(index).astype("M8[D]")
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
    sessions: Sessions = ()  # if there are any, time runs only during them
    by_rule: bool = False  # not regular, but an offset says which step follows which

    def __str__(self) -> str:
        if self.unit == "microsecond":
            length = pd.Timedelta(np.timedelta64(self.step, "us"))
            return f"steps of {length}{' within opening hours' * bool(self.sessions)}"
        return f"steps of {self.step} {'business ' * bool(self.sessions)}{self.unit}(s)"

    @property
    def _week(self) -> int:
        return 7 * ticks_per_day(self.unit)

    @property
    def _open_share(self) -> float:
        open_ticks = sum(end - start for start, end in self.sessions)
        return open_ticks / self._week if self.sessions else 1.0

    def ticks(self, index: pd.Index) -> np.ndarray:
        if is_dated(index) == (self.unit == "integer"):
            raise ValueError(
                f"The model was fitted on a frequency with {self}, but got a "
                f"{type(index).__name__}. Use the kind of time index that it was fitted on."
            )
        if self.sessions:
            return open_time(self.sessions, local_count(index, self.unit), self._week)
        return count(index, self.unit)

    def is_open(self, index: pd.Index) -> np.ndarray:
        """Whether time runs at each stamp."""
        if not self.sessions:
            return np.ones(len(index), bool)
        reopens = local_time(self.sessions, self.ticks(index), self._week)
        return reopens == local_count(index, self.unit)

    def duration(self, steps: float) -> pd.Timedelta | float:
        """The average length of `steps` steps; for an integer index, in its own units."""
        if self.unit == "integer":
            return steps * self.step
        length = steps * self.step * UNITS[self.unit] / self._open_share
        return pd.Timedelta(np.timedelta64(round(length), "us"))

    def cycle_lengths(self) -> dict[str, float]:
        """The length in steps of each calendar cycle that spans at least two steps."""
        if self.unit == "integer":
            return {}
        sizes = {name: size / UNITS[self.unit] for name, size in CYCLES.items()}
        if self.sessions:
            midnights = np.arange(8) * ticks_per_day(self.unit)
            by_day = np.diff(open_time(self.sessions, midnights, self._week))
            sizes["day"] = float(np.median(by_day[by_day > 0]))
            for name in ("week", "month", "year"):
                sizes[name] = sizes[name] / self._week * int(by_day.sum())
        lengths = {name: size / self.step for name, size in sizes.items()}
        return {name: length for name, length in lengths.items() if length >= 2}

    def stamps(
        self, ticks: np.ndarray, kinds: tuple[str, ...], zone: tzinfo | None = None
    ) -> np.ndarray:
        """[stamp, ...]: the time in steps since the origin, then a row for each of `kinds`: the
        phase of a cycle, the slot of a kind of date, one of DAY_EDGES, or local time's "offset"
        in steps."""
        stamps = np.empty((1 + len(kinds), *ticks.shape))
        stamps[0] = (ticks - self.origin) / self.step
        if kinds:
            # The series of a panel mostly share their time stamps.
            codes, distinct = pd.factorize(ticks.ravel())
            local = self.wall_time(distinct, zone)
            edges = self.day_edges(distinct, zone) if DAY_EDGES[0] in kinds else None
            for row, kind in enumerate(kinds, 1):
                if edges is not None and kind in DAY_EDGES:
                    values = edges[DAY_EDGES.index(kind)]
                elif kind == "offset":
                    values = (local.view(np.int64) - distinct) / self.step
                else:
                    values = phase(local, kind) if kind in CYCLES else slot(local, kind)
                stamps[row] = values[codes].reshape(ticks.shape)
        return stamps

    def day_edges(self, ticks: np.ndarray, zone: tzinfo | None) -> np.ndarray:
        """The DAY_EDGES [4, tick] of the step at each of `ticks`. A part of a day has its day's."""

        def days(of: np.ndarray) -> np.ndarray:
            return self.wall_time(of, zone).astype("M8[D]").view(np.int64)

        if self.unit == "microsecond" or not self.regular:
            return days(ticks) + np.arange(-1, 3)[:, None]
        if self.step == 1 and self.sessions:  # closed days lie between the steps
            return np.stack([days(ticks - 1), days(ticks), days(ticks) + 1, days(ticks + 1) + 1])
        # As in pandas, a stamp at the end of a calendar week, quarter or year ends its step.
        if self.unit == "month" and 12 % self.step == 0:
            ticks = ticks - (self.step - 1) * (ticks % self.step == self.step - 1)
        elif self.unit == "day" and self.step == 7 and not self.sessions:
            ticks = ticks - 6 * (ticks % 7 == SUNDAY)
        return np.stack([days(ticks + n * self.step) for n in range(-1, 3)])

    def wall_time(self, ticks: np.ndarray, zone: tzinfo | None) -> np.ndarray:
        """The local time at which each tick begins, as datetime64[us]."""
        if self.sessions:
            local = local_time(self.sessions, ticks, self._week)
            return (local * int(UNITS[self.unit])).astype("M8[us]")
        if self.unit == "microsecond":
            instants = pd.DatetimeIndex(ticks.astype("M8[us]"))
            return wall_clock(instants.tz_localize("UTC").tz_convert(zone))
        if self.unit == "half month":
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
