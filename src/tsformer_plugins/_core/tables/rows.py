"""Observations in long form: a series number and a tick for each row."""

from typing import NamedTuple

import numpy as np
import pandas as pd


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

    def merge(self, new: "Rows") -> "Rows":
        """Add `new`, which may be unsorted. Its values win, except where they are NaN."""
        both = Rows(*(np.concatenate(pair, axis=-1) for pair in zip(self, new, strict=True)))
        both = both.take(np.lexsort((both.ticks, both.series)))
        repeated = np.flatnonzero((np.diff(both.series) == 0) & (np.diff(both.ticks) == 0))
        old, fresh = both.values[:, repeated], both.values[:, repeated + 1]
        both.values[:, repeated] = np.where(np.isnan(fresh), old, fresh)
        return both.take(np.delete(np.arange(len(both.ticks)), repeated + 1))

    def find(self, series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """The row of each (series, tick), or -1."""
        own = pd.MultiIndex.from_arrays([self.series, self.ticks])
        return own.get_indexer(pd.MultiIndex.from_arrays([series, ticks]))


def last_of_each(series: np.ndarray) -> np.ndarray:
    """The last row of each run in sorted `series`."""
    return np.flatnonzero(np.diff(series, append=-1))
