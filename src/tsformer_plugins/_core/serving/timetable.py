"""The calendar of an exported model: its stamps, worked out in advance and looked up by time."""

import math
from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..data.clock import UNITS, Clock, count
from ..data.task import Task

# By default a timetable reaches this far beyond the data, unless that takes more rows than these.
DEFAULT_REACH = 3653 * UNITS["day"]
DEFAULT_ROWS = 2**19
MAX_ROWS = 2**24


class Timeline(NamedTuple):
    """What an adapter knows about the time of its series, and the model does not."""

    ends: np.ndarray | None = None  # [series]: the latest ticks; by default, that of the training
    zone: tzinfo | None = None


class Timetable(nn.Module):
    """Maps cutoffs [batch] to the stamps [batch, stamp, context + horizon] of their windows.

    A cutoff is in microseconds since 1970, or a value of an integer index. One that the table
    lacks indexes `guard` out of bounds, which is the only way in which a graph can refuse.
    """

    starts: Tensor  # [block, row]: when each row begins, in order
    stamps: Tensor  # [row, stamp]
    offsets: Tensor  # [context + horizon]: the rows of a window, from that of its cutoff
    guard: Tensor

    def __init__(self, task: Task, timeline: Timeline, cutoffs: tuple[Any, Any]) -> None:
        """`cutoffs` are the first and the last to serve, either of which may be None."""
        super().__init__()
        assert task.clock is not None
        clock, zone = task.clock, timeline.zone
        ends = timeline.ends
        if ends is None:
            ends = np.array([clock.origin + round(task.span) * clock.step])
        # A day or a month has a row for all its times. Finer stamps must lie on the series' grid.
        self.exact = clock.unit in ("integer", "microsecond")
        grain = int(np.gcd.reduce(np.r_[clock.step, ends - clock.origin])) if self.exact else 1
        first, last = tick_range(clock, zone, int(ends.max()), grain, cutoffs)
        offsets = window_steps(task) * (clock.step // grain)
        served = np.arange(first, last + 2 * grain, grain)  # and one more, at which they end
        ticks = first + grain * np.arange(offsets[0], len(served) + offsets[-1])
        starts = start_times(clock, served, zone)
        self.first, self.last, self.n_rows = int(starts[0]), int(starts[-2]), len(served) - 1

        # A search through blocks, then through one block, spares a pass over every row.
        width = math.isqrt(len(starts)) + 1
        starts = np.pad(starts, (0, -len(starts) % width), "edge").reshape(-1, width)
        stamps = clock.stamps(ticks, task.stamps, zone).T.copy()
        self.register_buffer("starts", torch.from_numpy(starts))
        self.register_buffer("stamps", torch.from_numpy(stamps))
        self.register_buffer("offsets", torch.from_numpy(offsets - offsets[0]))
        self.register_buffer("guard", torch.zeros(1, dtype=torch.int64))

    def forward(self, cutoff: Tensor) -> Tensor:
        cutoff = cutoff[:, None]
        block = ((self.starts[:, 0] <= cutoff).sum(1) - 1).clamp(min=0)
        starts = self.starts.index_select(0, block)
        row = block * starts.shape[1] + (starts <= cutoff).sum(1) - 1
        unknown = (row < 0) | (row >= self.n_rows)
        if self.exact:
            unknown = unknown | ((starts == cutoff).sum(1) == 0)
        row = row + self.guard[unknown.long()]
        return self.stamps[row[:, None] + self.offsets].mT


class Counter(nn.Module):
    """Stands in for a `Timetable` where a stamp is an integer index and no more. It has no end."""

    steps: Tensor
    first = last = None

    def __init__(self, task: Task) -> None:
        super().__init__()
        assert task.clock is not None
        self.origin, self.step = task.clock.origin, task.clock.step
        self.register_buffer("steps", torch.from_numpy(window_steps(task)).double())

    def forward(self, cutoff: Tensor) -> Tensor:
        return (cutoff - self.origin).double()[:, None, None] / self.step + self.steps


def stamps_for(task: Task, timeline: Timeline, cutoffs: Any) -> Timetable | Counter | None:
    """What gives a task's stamps in a graph: nothing, if its data came without time."""
    if not isinstance(cutoffs, tuple | list) or len(cutoffs) != 2:
        raise ValueError(
            f"cutoffs={cutoffs!r} is not a pair. Give (first, last); either may be None."
        )
    if task.clock is None:
        return None
    if not task.clock.regular:
        raise ValueError(
            "The model was fitted on irregular time stamps, which an exported file cannot work "
            "out from a cutoff. Resample the data to a regular frequency, and fit again."
        )
    if task.clock.unit == "integer" and not task.stamps:
        return Counter(task)
    return Timetable(task, timeline, (cutoffs[0], cutoffs[1]))


def window_steps(task: Task) -> np.ndarray:
    """How many steps [context + horizon] after the cutoff each of a window's lies."""
    return np.r_[1 - task.context_length : 1, task.shift + 1 : task.shift + task.horizon + 1]


def tick_range(
    clock: Clock, zone: tzinfo | None, end: int, grain: int, cutoffs: tuple[Any, Any]
) -> tuple[int, int]:
    """The first and the last tick to serve. By default they take in the data, which run up to
    tick `end`, and the time that follows."""
    first, last = (None if c is None else tick_of(clock, zone, c) for c in cutoffs)
    reach = (DEFAULT_ROWS - 1) * grain
    if clock.unit != "integer":
        steps = DEFAULT_REACH / (pd.Timedelta(clock.duration(1)).total_seconds() * 1e6)
        reach = min(reach, math.ceil(steps) * clock.step)
    if last is None:
        last = max(end, end if first is None else first) + reach
    if first is None:
        first = min(max(clock.origin, end - DEFAULT_ROWS // 8 * grain), last)
    first -= (first - clock.origin) % grain
    if not 0 < (n_rows := (last - first) // grain + 1) <= MAX_ROWS:
        raise ValueError(
            f"cutoffs={cutoffs} spans {max(n_rows, 0):,} time stamps, but a file holds from 1 to "
            f"{MAX_ROWS:,}. Give the first and then the last cutoff, no further apart than that."
        )
    return first, last


def tick_of(clock: Clock, zone: tzinfo | None, cutoff: Any) -> int:
    """A cutoff without a time zone is in that of the data."""
    if isinstance(cutoff, int | np.integer) != (clock.unit == "integer"):
        kind = "integers" if clock.unit == "integer" else "time stamps, such as '2040-01-01'"
        raise ValueError(f"cutoffs has {cutoff!r}, but the model has {clock}. Give {kind}.")
    if clock.unit == "integer":
        return int(cutoff)
    index = pd.Index([cutoff]) if isinstance(cutoff, pd.Period) else pd.DatetimeIndex([cutoff])
    if isinstance(index, pd.DatetimeIndex):
        index = in_zone(index, zone) if index.tz is None else index.tz_convert(zone)
    return int(clock.ticks(index)[0])


def in_zone(local: pd.DatetimeIndex, zone: tzinfo | None) -> pd.DatetimeIndex:
    return local.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")


def start_times(clock: Clock, ticks: np.ndarray, zone: tzinfo | None) -> np.ndarray:
    """The earliest cutoff that counts as each of `ticks`."""
    if clock.unit == "integer" or (clock.unit == "microsecond" and not clock.sessions):
        return ticks
    local = pd.DatetimeIndex(clock.wall_time(ticks, zone))
    if clock.unit == "half month":  # which takes in the days on either side of its own
        days = pd.date_range(local[0] - pd.Timedelta(days=15), local[-1], unit="us")
        local = days[np.searchsorted(clock.ticks(days), ticks)]
    return count(in_zone(local, zone), "microsecond")
