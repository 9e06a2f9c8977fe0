"""Reads a pandas index as series and their time stamps."""

import numpy as np
import pandas as pd

from ..data.frequency import Stamps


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
