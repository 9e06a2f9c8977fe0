"""From darts' series, samples and batches to the core's arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries
from torch import Tensor

from .._core.data.clock import Clock
from .._core.data.columns import refuse_infinite, refuse_unobserved
from .._core.data.frequency import Stamps, check_frequency, find_clock, following, probe
from .._core.data.panel import Batch
from .._core.data.series import SeriesSet
from .._core.data.task import Task

# The components' names in the training data, by kind of input.
Names = dict[str, list[str]]
KINDS = ("series", "past_covariates", "future_covariates")


def names_in(dataset: Any) -> Names:
    names = {k: getattr(dataset, k)[0].components.tolist() for k in KINDS if getattr(dataset, k)}
    if dataset.uses_static_covariates_covariates:
        names["static_covariates"] = list(map(str, dataset.series[0].static_covariates.columns))
    return names


def order_of(found: Sequence, fitted: list[str] | None) -> list[int] | None:
    """The positions in `found` of the `fitted` names, if they are the same in another order.

    Other names are taken by position, as everywhere in darts.
    """
    if fitted is None or len(fitted) == 1:
        return None
    names = list(map(str, found))
    if names == fitted or sorted(names) != sorted(fitted):
        return None
    return [names.index(name) for name in fitted]


def values_of(series: TimeSeries, fitted: list[str] | None) -> np.ndarray:
    """[time, component], in the fitted order."""
    values, order = series.random_component_values(copy=False), order_of(series.components, fitted)
    return values if order is None else values[:, order]


def static_of(frame: pd.DataFrame, components: pd.Index, names: Names) -> np.ndarray:
    """[target or 1, static], in the fitted order."""
    values = frame.to_numpy(np.float64)
    refuse_infinite(values.T, frame.columns, "static_covariates")
    rows = (len(values) > 1 and order_of(components, names.get("series"))) or slice(None)
    return values[rows][:, order_of(frame.columns, names.get("static_covariates")) or slice(None)]


def aligned(
    other: TimeSeries, series: TimeSeries, fitted: list[str] | None, kind: str
) -> np.ndarray:
    """The values [time, component] of `other` at the times of `series`; NaN where it has none."""
    if other.freq != series.freq:
        raise ValueError(
            f"{kind} has the frequency {other.freq_str}, but its series has {series.freq_str}. "
            "Resample it to the series' frequency."
        )
    values = values_of(other, fitted)
    if other.start_time() == series.start_time() and len(other) >= len(series):
        return values[: len(series)]
    rows = other._time_index.get_indexer(series._time_index)
    return np.where(rows[:, None] >= 0, values[rows], np.nan)


def check_frequencies(clock: Clock, starts: dict[Any, Any]) -> None:
    """`starts` has a time stamp for each frequency that occurs."""
    for frequency, start in starts.items():
        check_frequency(clock, Stamps.of(probe(pd.Index([start]), frequency)))


def finite(values: np.ndarray, names: Sequence[str], kind: str) -> np.ndarray:
    """Covariates [column, row] without infinite values. A user's own are refused; those from
    darts' encoders, which the user cannot edit, become missing."""
    encoded = np.array([name.startswith("darts_enc_") for name in names])
    values = np.where(np.isinf(values) & encoded[:, None], np.nan, values)
    refuse_infinite(values, names, kind)
    return values


def series_set(
    dataset: Any, names: Names, clock: Clock | None, past_only_as_needed: bool
) -> SeriesSet:
    """The data of one of darts' sequential datasets. `clock` is the model's, once it has one.

    `past_only_as_needed` drops the past covariates that none of darts' own windows reads.
    """
    all_series = list(dataset.series)
    if len(widths := {series.width for series in all_series}) > 1:
        raise ValueError(f"The series have different numbers of components: {sorted(widths)}.")
    lengths = np.array([len(series) for series in all_series])
    index = pd.Index(np.concatenate([series._time_index.to_numpy() for series in all_series]))
    if clock is None:
        first = all_series[np.searchsorted(lengths.cumsum(), index.argmin(), side="right")]
        clock, _ = find_clock(Stamps.of(first._time_index))
    check_frequencies(clock, {series.freq: series.start_time() for series in all_series})

    def joined(parts: list[np.ndarray]) -> np.ndarray:
        return np.ascontiguousarray(np.concatenate(parts).T, np.float64)

    target = joined([values_of(series, names.get("series")) for series in all_series])
    columns = names.get("series", all_series[0].components)
    refuse_infinite(target, columns, "series")
    owner = np.arange(len(lengths)).repeat(lengths)
    refuse_unobserved(target, owner, columns, lambda number: f" of series {number}")
    blocks = dict.fromkeys(KINDS[1:], target[:0])
    for kind in blocks:
        if given := getattr(dataset, kind):
            pairs = zip(given, all_series, strict=True)
            blocks[kind] = joined([aligned(*pair, names.get(kind), kind) for pair in pairs])
            blocks[kind] = finite(blocks[kind], names.get(kind, given[0].components), kind)
    if past_only_as_needed:
        to_end = lengths.cumsum()[owner] - np.arange(len(owner))
        unread = dataset.shift - dataset.input_chunk_length + dataset.output_chunk_length
        blocks["past_covariates"][:, to_end <= unread] = np.nan
    static = weights = None
    if dataset.uses_static_covariates_covariates:
        rows = (static_of(s.static_covariates, s.components, names) for s in all_series)
        static = np.stack([np.broadcast_to(r, (len(target), r.shape[1])) for r in rows])
    if dataset.sample_weight is not None:
        pairs = zip(dataset.sample_weight, all_series, strict=True)
        parts = [aligned(*pair, names.get("series"), "sample_weight") for pair in pairs]
        weights = np.nan_to_num(joined([np.broadcast_to(w, (len(w), len(target))) for w in parts]))
    return SeriesSet(
        lengths=lengths,
        ticks=clock.ticks(index),
        target=target,
        covariates=np.concatenate(list(blocks.values())),
        n_past=len(blocks["past_covariates"]),
        static=static,
        weights=weights,
        clock=clock,
    )


def sampled_series_set(dataset: Any, shift: int, at_most: int = 2048) -> SeriesSet:
    """A spread of any dataset's samples, each as a short series without time stamps."""
    numbers = np.unique(np.linspace(0, len(dataset) - 1, at_most).astype(int))
    samples = [dataset[int(number)] for number in numbers]
    context, horizon = len(samples[0].past_target), len(samples[0].future_target)
    length = context + shift + horizon

    def joined(past: str, future: str | None) -> np.ndarray:
        first = getattr(samples[0], past)
        values = np.full((len(samples), length, 0 if first is None else first.shape[1]), np.nan)
        if first is not None:
            values[:, :context] = [getattr(sample, past) for sample in samples]
            if future:
                values[:, -horizon:] = [getattr(sample, future) for sample in samples]
        return values.reshape(len(samples) * length, -1).T.copy()

    target, past = joined("past_target", "future_target"), joined("past_covariates", None)
    static = None
    if samples[0].static_covariates is not None:
        static = np.array([sample.static_covariates for sample in samples], np.float64)
        static = np.broadcast_to(static, (len(samples), len(target), static.shape[2])).copy()
    return SeriesSet(
        lengths=np.full(len(samples), length),
        ticks=np.tile(np.arange(length), len(samples)),
        target=target,
        covariates=np.r_[past, joined("historic_future_covariates", "future_covariates")],
        n_past=len(past),
        static=static,
    )


def stamps_around(task: Task, starts: Sequence, frequencies: list, n_steps: int) -> Tensor:
    """[batch, context + n_steps, stamp] for forecasts that begin at the time stamps `starts`."""
    offsets = np.r_[np.arange(-task.context_length, 0) - task.shift, :n_steps]
    if task.clock is None:
        return torch.zeros(len(starts), len(offsets), 1, dtype=torch.float64)
    check_frequencies(task.clock, dict(zip(frequencies, starts, strict=True)))
    index = pd.Index(starts)
    ticks = task.clock.ticks(index)[:, None] + offsets * task.clock.step
    for row, frequency in enumerate(frequencies):
        # These skip holidays or nights, so that their steps are not evenly spaced in time.
        if isinstance(frequency, pd.offsets.CustomBusinessDay | pd.offsets.BusinessHour):
            first = following(index[[row]], frequency, offsets[0])[:1]
            every = task.clock.ticks(following(first, frequency, offsets[-1] - offsets[0]))
            ticks[row] = every[offsets - offsets[0]]
    return torch.from_numpy(task.clock.stamps(ticks, task.cycles)).permute(1, 2, 0)


def core_batch(task: Task, x: Any) -> Batch:
    """darts' [batch, time, component] tensors, with any stamps after the future covariates."""
    target = x.past_target.double().mT

    def by_variable(tensor: Tensor | None, length: int) -> Tensor:
        return target.new_empty(len(target), 0, length) if tensor is None else tensor.double().mT

    past = by_variable(x.past_covariates, task.context_length)
    known = by_variable(x.historic_future_covariates, task.context_length)
    future = by_variable(x.future_covariates, task.horizon)
    if known.shape[1] == task.n_future:
        if task.clock is not None:
            raise ValueError(
                "This model reads time stamps, which these samples lack. "
                "Pass the series to fit(), or a SequentialTorchTrainingDataset."
            )
        known, future = (torch.nn.functional.pad(part, (0, 0, 0, 1)) for part in (known, future))
    static = target[..., :0] if x.static_covariates is None else x.static_covariates.double()
    return Batch(
        target.contiguous(),
        torch.cat([past, known[:, : task.n_future]], 1),
        future[:, : task.n_future],
        static.expand(-1, target.shape[1], -1),
        known[:, task.n_future :],
        future[:, task.n_future :],
    )
