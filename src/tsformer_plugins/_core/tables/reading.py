"""Reads pandas tables into a history."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.clock import Clock
from ..data.columns import Columns, refuse_unobserved
from ..data.frequency import Stamps, check_frequency, find_clock, implied_frequency
from . import checks
from .history import History
from .index import split_index
from .rows import Rows, last_of_each
from .static import with_static


def read_history(
    y: pd.DataFrame,
    X: pd.DataFrame | None,
    past_covariates: tuple = (),
    static_covariates: tuple = (),
    like: tuple[Columns, Clock | None] | None = None,
) -> History:
    """`like` is the columns and the clock of a pretrained model."""
    keys, stamps, order = split_index(y.index, "y")
    clock, frequency = find_clock(stamps)
    if like is None:
        seen = X if X is None or X.index.equals(y.index) else X[X.index.isin(y.index)]
        columns = Columns.of(y, seen, past_covariates, static_covariates)
    else:
        columns, clock = replace(like[0], constants={}), like[1] or clock
        if frequency is None and clock.regular and clock.unit == "microsecond":
            frequency = implied_frequency(clock, stamps.distinct)
    ticks = clock.ticks(stamps.distinct)[stamps.codes]
    cutoffs = stamps.distinct[stamps.codes[last_of_each(stamps.series)]].rename(y.index.names[-1])
    target = Rows(stamps.series, ticks, columns.target_values(y)[:, order])
    no_covariates = Rows.empty(len(columns.covariates))
    history = History(columns, clock, frequency, keys, cutoffs, target, no_covariates)
    if clock.regular:
        checks.check_one_frequency(history)
    if like is not None:
        if (declared := stamps.declared()) is not None and clock.regular:
            check_frequency(clock, stamps.distinct[:1], declared)
        checks.check_not_coarser(history, target)
        checks.check_rows(history, target, stamps, "y")
    refuse_unobserved(target.values, target.series, columns.targets, history.name)
    checks.check_gaps(history)
    needed = [*columns.covariates, *columns.static]
    if needed and (X is None or not len(X)):
        raise ValueError(f"X is missing. The model needs its columns {needed}.")
    return with_covariates(history, X)


def with_target(history: History, y: pd.DataFrame) -> History:
    """Add or revise observations, also of new series. A cutoff only ever moves forward."""
    keys, stamps, order = split_like(history, y.index, "y")
    clock, all_keys, numbers = history.clock, history.keys, history.numbers(keys)
    if (unknown := numbers < 0).any() and all_keys is not None and keys is not None:
        all_keys = all_keys.append(keys[unknown]).set_names(all_keys.names)
        numbers[unknown] = np.arange(len(history.cutoffs), len(all_keys))
    ticks = clock.ticks(stamps.distinct)[stamps.codes]
    rows = Rows(numbers[stamps.series], ticks, history.columns.target_values(y)[:, order])
    ends = np.append(history.ends, np.full(unknown.sum(), np.iinfo(np.int64).min))
    is_new = ticks > ends[rows.series]

    # A revision may pick any old rows, such as every Sunday's.
    declared = stamps.declared() if is_new.any() or isinstance(y.index, pd.PeriodIndex) else None
    if declared not in (None, history.frequency) and clock.regular:
        check_frequency(clock, stamps.distinct[:1], declared, may_close=True)
    checks.check_not_coarser(history, rows.take(is_new))
    checks.check_rows(history, rows, stamps, "y")

    last = last_of_each(stamps.series)
    last = last[is_new[last]]
    cutoffs = moved_cutoffs(history, rows.series[last], stamps.distinct[stamps.codes[last]])
    target = history.target.merge(rows.by_series())
    history = replace(history, keys=all_keys, cutoffs=cutoffs, target=target)
    if np.isnan(rows.values).any():
        refuse_unobserved(target.values, target.series, history.columns.targets, history.name)
    checks.check_gaps(history)
    return history


def with_covariates(history: History, X: pd.DataFrame | None) -> History:
    """Add or revise covariates. Those of unknown series, or of closed times, are left out."""
    if X is None or not len(X):
        return history
    columns, clock = history.columns, history.clock
    keys, stamps, order = split_like(history, X.index, "X")
    numbers = history.numbers(keys)
    if (numbers < 0).all() and keys is not None and history.keys is not None:
        raise ValueError(
            f"The ids of X, such as {keys[:2].tolist()}, match no series of y, such as "
            f"{history.keys[:2].tolist()}. Give both the same ids, types and order of levels."
        )
    if columns.static:
        known = numbers[stamps.series] >= 0
        history = with_static(history, X.iloc[order[known]], numbers[stamps.series[known]])
        X = X.loc[:, ~X.columns.isin(columns.static)]
        if X.columns.empty:
            return history
    is_open = clock.is_open(stamps.distinct)
    wanted = (numbers[stamps.series] >= 0) & is_open[stamps.codes]
    if not wanted.all():
        codes = (is_open.cumsum() - 1)[stamps.codes[wanted]]
        stamps = Stamps(stamps.distinct[is_open], codes, stamps.series[wanted])
        order = order[wanted]
    ticks = clock.ticks(stamps.distinct)[stamps.codes]
    rows = Rows(numbers[stamps.series], ticks, columns.covariate_values(X)[:, order])
    checks.check_rows(history, rows, stamps, "X")

    absent = [name not in X.columns for name in columns.covariates]
    unfamiliar = columns.unfamiliar(rows.values)
    if any(absent) or unfamiliar.any():
        held = history.covariates.at(rows.series, rows.ticks)
        rows.values[absent] = held[absent]
        unfamiliar &= rows.values != held  # what is held has had its warning
        for i in np.flatnonzero(unfamiliar.any(1)):
            name = columns.covariates[i]
            columns.warn_unfamiliar(name, X[name].iloc[order[unfamiliar[i]]])
    return replace(history, covariates=history.covariates.merge(rows.by_series()))


def rewound(history: History, index: pd.Index) -> History:
    """Move each cutoff back to its series' first time stamp in `index`, if that is earlier."""
    keys, stamps, _ = split_like(history, index, "y")
    firsts = stamps.distinct[stamps.codes[np.diff(stamps.series, prepend=-1) > 0]]
    numbers = history.numbers(keys)
    earlier = (numbers >= 0) & (history.clock.ticks(firsts) < history.ends[numbers])
    return replace(history, cutoffs=moved_cutoffs(history, numbers[earlier], firsts[earlier]))


def moved_cutoffs(history: History, series: np.ndarray, stamps: pd.Index) -> pd.Index:
    """The cutoffs, with those of `series` at `stamps`. New series come last."""
    cutoffs = history.cutoffs
    if not len(series):
        return cutoffs
    source = np.arange(max(len(cutoffs), series.max() + 1))
    source[series] = len(cutoffs) + np.arange(len(series))
    return cutoffs.append(stamps)[source].rename(cutoffs.name)


def series_and_ticks(history: History, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Both [row], for an `index` of known series."""
    keys, stamps, order = split_like(history, index, "y")
    series = history.numbers(keys)[stamps.series]
    if (series < 0).any():
        raise ValueError("y has a series that the model has not seen. Add it with update().")
    restore = np.argsort(order)
    return series[restore], history.clock.ticks(stamps.distinct)[stamps.codes][restore]


def split_like(
    history: History, index: pd.Index, where: str
) -> tuple[pd.Index | None, Stamps, np.ndarray]:
    """`split_index`, for an index that must be of the history's kind."""
    levels = 1 if history.keys is None else history.keys.nlevels + 1
    if index.nlevels != levels:
        raise ValueError(
            f"The index of {where} has {index.nlevels} level(s), but the model was fitted on "
            f"{levels}. Pass data of the same structure."
        )
    keys, stamps, order = split_index(index, where)
    return keys, stamps._replace(distinct=history.localised(stamps.distinct, where)), order
