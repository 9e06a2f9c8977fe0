"""Observations in long form: a series number and a tick for each row."""

from typing import NamedTuple

import numpy as np


class Rows(NamedTuple):
    """Sorted by series, then by tick."""

    series: np.ndarray  # [row]
    ticks: np.ndarray  # [row]
    values: np.ndarray  # [variable, row]

    @classmethod
    def empty(cls, n_variables: int) -> "Rows":
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((n_variables, 0)))

    def take(self, which: np.ndarray) -> "Rows":
        return Rows(self.series[which], self.ticks[which], self.values[:, which])

    def by_series(self) -> "Rows":
        """Sorts rows whose series are each in order, but follow each other in any order."""
        if (np.diff(self.series) >= 0).all():
            return self
        return self.take(np.argsort(self.series, kind="stable"))

    def bounds(self, n_series: int) -> tuple[np.ndarray, np.ndarray]:
        """The first row [series] of each series, and the row after its last."""
        edges = np.searchsorted(self.series, np.arange(n_series + 1))
        return edges[:-1], edges[1:]

    def search(self, series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """The first row at or after each (series, tick), by a bisection of all at once."""
        starts, stops = self.bounds(series.max(initial=0) + 1)
        if len(starts) == 1:
            return np.searchsorted(self.ticks[: stops[0]], ticks)
        low, high = starts[series], stops[series]
        for _ in range(int((high - low).max(initial=0)).bit_length()):
            middle = (low + high) // 2
            later = (middle < high) & (self.ticks.take(middle, mode="clip") < ticks)
            low, high = np.where(later, middle + 1, low), np.where(later, high, middle)
        return low

    def find(self, series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """The row of each (series, tick), or -1."""
        if not len(self.ticks):
            return np.full(len(ticks), -1)
        rows = self.search(series, ticks).clip(max=len(self.ticks) - 1)
        return np.where((self.series[rows] == series) & (self.ticks[rows] == ticks), rows, -1)

    def at(self, series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """The values [variable, query] at each (series, tick); NaN where there is no row."""
        rows = self.find(series, ticks)
        values = np.full((len(self.values), len(rows)), np.nan)
        values[:, rows >= 0] = self.values[:, rows[rows >= 0]]
        return values

    def between(self, first: np.ndarray, last: np.ndarray) -> "Rows":
        """The rows from tick `first` [series] to tick `last`, both included."""
        series = np.arange(len(first))
        starts = self.search(series, first)
        lengths = (self.search(series, last + 1) - starts).clip(min=0)
        if lengths.sum() == len(self.ticks):
            return self
        skipped = starts - (lengths.cumsum() - lengths)
        return self.take(np.arange(lengths.sum()) + skipped.repeat(lengths))

    def merge(self, new: "Rows") -> "Rows":
        """Add `new`, whose values replace any at the same series and tick."""
        if not len(self.ticks):
            return new
        found = self.find(new.series, new.ticks)
        added, revised = new.take(found < 0), new.take(found >= 0)
        places = self.search(added.series, added.ticks)
        merged = Rows(*(inserted(old, places, part) for old, part in zip(self, added, strict=True)))
        moved = found[found >= 0]
        merged.values[:, moved + np.searchsorted(places, moved, side="right")] = revised.values
        return merged


def inserted(old: np.ndarray, places: np.ndarray, new: np.ndarray) -> np.ndarray:
    """A copy of `old` [..., row] with `new` [..., place] before the sorted `places`."""
    if not old.size or (places == old.shape[-1]).all():
        return np.concatenate([old, new], axis=-1)
    if old.ndim == 1:
        return np.insert(old, places, new)
    # numpy inserts several times faster into one row at a time.
    return np.array([np.insert(row, places, part) for row, part in zip(old, new, strict=True)])


def last_of_each(series: np.ndarray) -> np.ndarray:
    """The last row of each run in sorted `series`."""
    return np.flatnonzero(np.diff(series, append=-1))
