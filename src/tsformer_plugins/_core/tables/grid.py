"""Lays a history out as arrays, with one row for each step."""

import numpy as np

from ..data.series import SeriesSet
from .history import History
from .rows import Rows


def training_set(history: History) -> SeriesSet:
    """Everything up to the cutoffs."""
    rows = history.target.take(history.target.ticks <= history.ends[history.target.series])
    if not history.clock.regular:
        return on_timeline(history, rows)
    return on_grid(history, rows.ticks[np.diff(rows.series, prepend=-1) > 0], history.ends)


def on_grid(history: History, first: np.ndarray, last: np.ndarray) -> SeriesSet:
    """One row per step from tick `first` [series] to `last`, with NaN in the gaps.

    The first row takes each target's latest observation up to then.
    """
    step = history.clock.step
    lengths = (last - first) // step + 1
    starts = np.cumsum(lengths) - lengths

    def scattered(rows: Rows, carry: bool) -> np.ndarray:
        position = (rows.ticks - first[rows.series]) // step
        inside = (position < lengths[rows.series]) & (carry | (position >= 0))
        places = starts[rows.series] + position.clip(min=0)
        result = np.full((len(rows.values), lengths.sum()), np.nan)
        for column, values in zip(result, rows.values, strict=True):
            use = inside & ~np.isnan(values)
            column[places[use]] = values[use]
        return result

    ticks = (first - starts * step).repeat(lengths) + np.arange(lengths.sum()) * step
    return series_set(
        history,
        lengths,
        ticks,
        scattered(history.target, True),
        scattered(history.covariates, False),
    )


def on_timeline(history: History, rows: Rows) -> SeriesSet:
    """One row for each of `rows`, for irregular time stamps."""
    covariates = np.c_[history.covariates.values, np.full(len(history.covariates.values), np.nan)]
    found = history.covariates.find(rows.series, rows.ticks)
    lengths = np.bincount(rows.series, minlength=len(history.cutoffs))
    return series_set(history, lengths, rows.ticks, rows.values, covariates[:, found])


def series_set(
    history: History,
    lengths: np.ndarray,
    ticks: np.ndarray,
    target: np.ndarray,
    covariates: np.ndarray,
) -> SeriesSet:
    return SeriesSet(
        lengths=lengths,
        ticks=ticks,
        target=target,
        covariates=covariates,
        n_past=history.columns.width(history.columns.past),
        columns=history.columns,
        clock=history.clock,
        zone=history.zone,
    )
