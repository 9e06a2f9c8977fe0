"""Observations in long form: a series number and a tick for each row."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.frequency import Stamps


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


def split_index(index: pd.Index, where: str) -> tuple[pd.Index | None, Stamps, np.ndarray]:
    """The series' keys (None for a single one), the stamps, and the order that sorts the rows."""
    keys, series = None, np.zeros(len(index), np.int64)
    if isinstance(index, pd.MultiIndex):
        for level, codes in zip(index.levels[:-1], index.codes[:-1], strict=True):
            series = pd.factorize(series * (len(level) + 1) + codes)[0]
        first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(series), prepend=-1))
        keys = index[first_rows].droplevel(-1)
        level, codes = index.levels[-1], index.codes[-1]
        used = np.flatnonzero(np.bincount(codes[codes >= 0], minlength=len(level)))
        has_missing = (codes < 0).any()
        distinct = level
        if len(used) < len(level) or not level.is_monotonic_increasing:
            used = used[level[used].argsort()]
            rank = np.zeros(len(level), np.int64)
            rank[used] = np.arange(len(used))
            distinct, codes = level[used], rank[codes]
    elif index.is_monotonic_increasing and index.is_unique:
        distinct, codes, has_missing = index, np.arange(len(index)), index.hasnans
    else:
        codes, distinct = index.factorize(sort=True)
        has_missing = index.hasnans
    if isinstance(distinct, pd.TimedeltaIndex):
        raise TypeError(f"{where} is indexed by durations. Add a start: pd.Timestamp(0) + index.")
    if has_missing:
        raise ValueError(f"The index of {where} has a missing time stamp. Drop that row.")
    if (
        isinstance(distinct, pd.DatetimeIndex)
        and distinct.unit == "ns"
        and (distinct.asi8 % 1000).any()
    ):
        distinct = distinct.floor("us") if distinct.tz is None else distinct.as_unit("us")
        if not distinct.is_unique:
            raise ValueError(
                f"{where} has time stamps under a microsecond apart. Use an integer index."
            )
    key = series * len(distinct) + codes
    order = np.argsort(key, kind="stable")
    repeated = np.flatnonzero(np.diff(key[order]) == 0)
    if len(repeated):
        raise ValueError(
            f"{where} has the duplicated time stamp {index[order[repeated[0]]]}. Keep one row for "
            "each, for example with .groupby(level=...).mean()."
        )
    return keys, Stamps(distinct, codes[order].astype(np.int64), series[order]), order
