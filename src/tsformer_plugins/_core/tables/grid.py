"""Lays a history out as arrays, with one row for each step."""

import numpy as np

from ..data.series import SeriesSet
from .history import History
from .rows import Rows


def training_set(history: History, n_rows: int | None = None) -> SeriesSet:
    """Each series up to its cutoff: whole, or its last `n_rows` rows."""
    rows, ends = history.target, history.ends
    starts, _ = rows.bounds(len(ends))
    if n_rows is not None:
        starts = np.maximum(starts, rows.search(np.arange(len(ends)), ends + 1) - n_rows)
    if not history.clock.regular:
        return on_timeline(history, rows.between(rows.ticks[starts], ends))
    return on_grid(history, rows.ticks[starts], ends)


def on_grid(history: History, first: np.ndarray, last: np.ndarray) -> SeriesSet:
    """One row per step from tick `first` [series] to `last`, with NaN in the gaps.

    The first row takes each target's latest observation up to then.
    """
    step = history.clock.step
    lengths = (last - first) // step + 1
    starts = np.cumsum(lengths) - lengths

    def scattered(rows: Rows) -> np.ndarray:
        rows = rows.between(first, last)
        result = np.full((len(rows.values), lengths.sum()), np.nan)
        places = starts[rows.series] + (rows.ticks - first[rows.series]) // step
        for column, values in zip(result, rows.values, strict=True):
            column[places] = values
        return result

    target = scattered(history.target)
    target[:, starts] = latest_observations(history.target, first)
    ticks = (first - starts * step).repeat(lengths) + np.arange(lengths.sum()) * step
    return series_set(history, lengths, ticks, target, scattered(history.covariates))


def latest_observations(rows: Rows, ticks: np.ndarray) -> np.ndarray:
    """The last value [variable, series] that is not NaN up to `ticks` [series], if any."""
    starts, _ = rows.bounds(len(ticks))
    last = rows.search(np.arange(len(ticks)), ticks + 1) - 1
    latest = np.where(last >= starts, rows.values[:, last], np.nan)
    for column in np.flatnonzero((np.isnan(latest) & (last > starts)).any(1)):
        observed = np.r_[-1, np.flatnonzero(~np.isnan(rows.values[column]))]
        seen = observed[np.searchsorted(observed, last, side="right") - 1]
        latest[column] = np.where(seen >= starts, rows.values[column, seen], np.nan)
    return latest


def on_timeline(history: History, rows: Rows) -> SeriesSet:
    """One row for each of `rows`, for irregular time stamps."""
    lengths = np.bincount(rows.series, minlength=len(history.cutoffs))
    covariates = history.covariates.at(rows.series, rows.ticks)
    return series_set(history, lengths, rows.ticks, rows.values, covariates)


def series_set(
    history: History,
    lengths: np.ndarray,
    ticks: np.ndarray,
    target: np.ndarray,
    covariates: np.ndarray,
) -> SeriesSet:
    static = history.columns.of_static.one_hot(history.static_values).T
    return SeriesSet(
        lengths=lengths,
        ticks=ticks,
        target=target,
        covariates=history.columns.one_hot(covariates),
        n_past=history.columns.width(history.columns.past),
        static=static[:, None].repeat(len(target), 1) if static.size else None,
        columns=history.columns,
        clock=history.clock,
        zone=history.zone,
    )
