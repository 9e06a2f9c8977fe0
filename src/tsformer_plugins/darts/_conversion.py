"""From darts' series to the core's arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries

from .._core.data.clock import Clock
from .._core.data.columns import Columns, refuse_infinite, refuse_unobserved
from .._core.data.frequency import Stamps, check_frequency, find_clock
from .._core.data.series import SeriesSet
from ._names import is_encoded, matched


def columns_in(dataset: Any) -> Columns:
    targets, past, future = (
        tuple(given[0].components) if given else ()
        for given in (dataset.series, dataset.past_covariates, dataset.future_covariates)
    )
    uses_static = dataset.uses_static_covariates_covariates
    static = tuple(map(str, dataset.series[0].static_covariates.columns)) if uses_static else ()
    return Columns(targets, past, future, static=static)


def values_of(series: TimeSeries, fitted: tuple, kind: str = "series") -> np.ndarray:
    """[time, component], in the `fitted` order."""
    values = series.all_values(copy=False)
    values = values[..., 0] if values.shape[2] == 1 else series.random_component_values(copy=False)
    return values[:, matched(series.components, fitted, kind)]


def static_of(series: TimeSeries, columns: Columns) -> np.ndarray:
    """[target, static], in the fitted order."""
    frame = series.static_covariates
    values = np.broadcast_to(frame.to_numpy(np.float64), (series.width, frame.shape[1]))
    refuse_infinite(values.T, frame.columns, "static_covariates")
    rows = matched(series.components, columns.targets)
    return values[rows][:, matched(frame.columns, columns.static, "static_covariates")]


def aligned(
    other: TimeSeries, series: TimeSeries, fitted: tuple, kind: str, ahead: int = 0
) -> np.ndarray:
    """The values [time, component] of `other` at the times of `series` and `ahead` steps beyond;
    NaN where it has none."""
    if other.freq != series.freq:
        raise ValueError(
            f"{kind} has the frequency {other.freq_str}, but its series has {series.freq_str}. "
            "Resample it to the series' frequency."
        )
    own, theirs = series._time_index.values, other._time_index.values
    skipped, late = theirs.searchsorted(own[0]), own.searchsorted(theirs[0])
    result = np.full((len(own) + ahead, other.width), np.nan)
    if skipped < len(theirs) and late < len(own) and theirs[skipped] == own[late]:
        shared = values_of(other, fitted, kind)[skipped : skipped + len(result) - late]
        result[late : late + len(shared)] = shared
    return result


def joined(parts: list[np.ndarray]) -> np.ndarray:
    """Parts [time, component] as [component, row]."""
    return np.ascontiguousarray(np.concatenate(parts).T, np.float64)


def check_frequencies(clock: Clock, starts: dict[Any, Any]) -> None:
    """`starts` has a time stamp for each frequency that occurs."""
    for frequency, start in starts.items():
        check_frequency(clock, pd.Index([start]), frequency)


def finite(values: np.ndarray, names: Sequence[str], kind: str) -> np.ndarray:
    """Covariates [column, row] without infinite values. A user's own are refused; those from
    darts' encoders, which the user cannot edit, become missing."""
    encoded = np.array([is_encoded(name) for name in names])
    values = np.where(np.isinf(values) & encoded[:, None], np.nan, values)
    refuse_infinite(values, names, kind)
    return values


def series_set(
    dataset: Any, numbers: Sequence[int], columns: Columns, ahead: int = 0, observed: bool = True
) -> SeriesSet:
    """The series `numbers` of one of darts' sequential datasets, without their time stamps.

    Each runs on for `ahead` rows that hold covariates alone. `observed` refuses a target column
    without a value.
    """
    chosen = [dataset.series[number] for number in numbers]
    if len(widths := {series.width for series in chosen}) > 1:
        raise ValueError(f"The series have different numbers of components: {sorted(widths)}.")

    def names(given: TimeSeries, fitted: tuple) -> Sequence[str]:
        return given.components[matched(given.components, fitted)]

    def covariates(kind: str, fitted: tuple) -> np.ndarray:
        if not (given := getattr(dataset, kind)):
            return target[:0]
        pairs = zip(numbers, chosen, strict=True)
        values = joined([aligned(given[n], series, fitted, kind, ahead) for n, series in pairs])
        return finite(values, names(given[numbers[0]], fitted), kind)

    lengths = np.array([len(series) + ahead for series in chosen])
    blank = np.full((ahead, chosen[0].width), np.nan)
    target = joined([part for s in chosen for part in (values_of(s, columns.targets), blank)])
    target_names = names(chosen[0], columns.targets)
    refuse_infinite(target, target_names, "series")
    if observed:
        owner = np.arange(len(chosen)).repeat(lengths)
        refuse_unobserved(target, owner, target_names, lambda i: f" of series {numbers[i]}")
    past = covariates("past_covariates", columns.past)
    uses_static = dataset.uses_static_covariates_covariates
    return SeriesSet(
        lengths=lengths,
        ticks=np.arange(lengths.sum()),
        target=target,
        covariates=np.r_[past, covariates("future_covariates", columns.future)],
        n_past=len(past),
        static=np.stack([static_of(series, columns) for series in chosen]) if uses_static else None,
        columns=columns,
    )


def training_set(
    dataset: Any, columns: Columns, clock: Clock | None, past_only_as_needed: bool
) -> SeriesSet:
    """All of a sequential training dataset. `clock` is the model's, once it has one.

    `past_only_as_needed` drops the past covariates that none of darts' own windows reads.
    """
    all_series = list(dataset.series)
    stops = np.cumsum([len(series) for series in all_series])
    index = pd.Index(np.concatenate([series._time_index.to_numpy() for series in all_series]))
    if clock is None:
        first = all_series[np.searchsorted(stops, index.argmin(), side="right")]
        clock, _ = find_clock(Stamps.of(first._time_index))
    check_frequencies(clock, {series.freq: series.start_time() for series in all_series})
    data = series_set(dataset, range(len(all_series)), columns)
    if past_only_as_needed:
        to_end = stops.repeat(data.lengths) - np.arange(len(index))
        unread = dataset.shift - dataset.input_chunk_length + dataset.output_chunk_length
        data.covariates[: data.n_past, to_end <= unread] = np.nan
    weights = None
    if dataset.sample_weight is not None:
        pairs = zip(dataset.sample_weight, all_series, strict=True)
        parts = [aligned(*pair, columns.targets, "sample_weight") for pair in pairs]
        weights = np.nan_to_num(
            joined([np.broadcast_to(w, (len(w), len(data.target))) for w in parts])
        )
    return replace(data, ticks=clock.ticks(index), clock=clock, weights=weights)


def sampled_series_set(dataset: Any, shift: int, at_most: int = 2048) -> SeriesSet:
    """A spread of any dataset's samples, each as a short series without time stamps."""
    numbers = np.unique(np.linspace(0, len(dataset) - 1, at_most).astype(int))
    samples = [dataset[int(number)] for number in numbers]
    context, horizon = len(samples[0].past_target), len(samples[0].future_target)
    length = context + shift + horizon

    def laid_out(past: str, future: str | None) -> np.ndarray:
        first = getattr(samples[0], past)
        values = np.full((len(samples), length, 0 if first is None else first.shape[1]), np.nan)
        if first is not None:
            values[:, :context] = [getattr(sample, past) for sample in samples]
            if future:
                values[:, -horizon:] = [getattr(sample, future) for sample in samples]
        return values.reshape(len(samples) * length, -1).T.copy()

    target, past = laid_out("past_target", "future_target"), laid_out("past_covariates", None)
    static = None
    if samples[0].static_covariates is not None:
        static = np.array([sample.static_covariates for sample in samples], np.float64)
        static = np.broadcast_to(static, (len(samples), len(target), static.shape[2])).copy()
    return SeriesSet(
        lengths=np.full(len(samples), length),
        ticks=np.tile(np.arange(length), len(samples)),
        target=target,
        covariates=np.r_[past, laid_out("historic_future_covariates", "future_covariates")],
        n_past=len(past),
        static=static,
    )
