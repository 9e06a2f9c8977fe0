"""The windows that darts wants forecasts for, a batch at a time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from darts.utils.data import SequentialTorchInferenceDataset
from darts.utils.utils import generate_index
from torch import Tensor

from .._core.data.columns import Columns
from .._core.data.panel import Batch, Panel, slices
from .._core.data.task import Task
from .._core.inspection.explanation import Question
from .._core.model.whole import Model
from .._core.rollout import whole_horizons, windows_per_batch
from ._conversion import series_set
from ._names import matched
from ._windows import bare_batch, by_variable, with_stamps


class Query(NamedTuple):
    """A batch to forecast, and what darts needs to make series of the answer."""

    batch: Batch
    later_covariates: Tensor  # [batch, past, step]: past covariates after the origin
    dtype: torch.dtype
    schemas: Sequence | None
    starts: Sequence | None
    orders: Sequence[list[int] | slice] = ()  # how each window's components were reordered


def bare_query(model: Model, x: Any, n: int) -> Query:
    """The query for a `TorchInferenceBatch`, as custom datasets and explainers make them."""
    task = model.spec.task
    n_steps = whole_horizons(n, task.horizon)
    x, orders = in_fitted_order(x, model.columns)
    batch = bare_batch(task, x, n_steps)
    later = x.future_past_covariates
    if later is None and x.past_covariates is not None:
        later = x.past_covariates[:, :0]
    later = by_variable(later, batch.past_target, n_steps)
    return Query(batch, later, x.past_target.dtype, x.series_schema, x.pred_time, orders)


def in_fitted_order(x: Any, columns: Columns) -> tuple[Any, list[list[int] | slice]]:
    """`x` with the targets and static covariates that its schemas name in the fitted order, and
    the index that did so for each window's targets."""
    target, orders = x.past_target.clone(), []
    static = x.static_covariates
    if static is not None:
        static = static.expand(-1, target.shape[2], -1).clone()
    for row, schema in enumerate(x.series_schema or ()):
        orders.append(matched(schema["columns"], columns.targets))
        target[row] = target[row][:, orders[-1]]
        if static is not None and (frame := schema["static_covariates"]) is not None:
            order = matched(frame.columns, columns.static, "static_covariates")
            static[row] = static[row][orders[-1]][:, order]
    return x.replace(past_target=target, static_covariates=static), orders


def check_covariate_order(dataset: Any, columns: Columns) -> None:
    """Samples carry no names of covariates, so the series they are cut from must be in order."""
    if not isinstance(dataset, SequentialTorchInferenceDataset):
        return
    for kind, fitted in (("past_covariates", columns.past), ("future_covariates", columns.future)):
        for series in getattr(dataset, kind) or ():
            if isinstance(matched(series.components, fitted, kind), list):
                raise ValueError(
                    f"This dataset's {kind} are read by position, but have the order "
                    f"{list(series.components)}. Select them as covariates[{list(fitted)}]."
                )


def can_gather(dataset: Any, task: Task) -> bool:
    """Whether the dataset's samples are just the windows that the core would cut."""
    return type(dataset) is SequentialTorchInferenceDataset and (
        (dataset.input_chunk_length, dataset.output_chunk_length, dataset.output_chunk_shift)
        == (task.context_length, task.horizon, task.shift)
    )


def collate(query: Query) -> Query:
    return query


class Queries(torch.utils.data.Dataset):
    """The windows of darts' sequential inference dataset, in its order, gathered from a panel."""

    def __init__(self, source: SequentialTorchInferenceDataset, model: Model, n: int) -> None:
        self.source, self.task, self.columns = source, model.spec.task, model.columns
        self.n_steps = whole_horizons(n, self.task.horizon)
        self.held: tuple[list[int], Panel] | None = None

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int) -> Query:
        return self.__getitems__([index])

    def __getitems__(self, indexes: Sequence[int]) -> Query:
        source, task = self.source, self.task
        numbers, seen = np.array([self._place(index) for index in indexes]).T
        distinct, firsts, owners = np.unique(numbers, return_index=True, return_inverse=True)
        if source.past_covariates or source.future_covariates:
            for first in firsts:  # darts refuses covariates that do not cover a window
                source[indexes[first]]
        panel = self._panel(distinct.tolist())
        origins = torch.from_numpy(panel.layout.starts[owners] + seen)
        batch = panel.gather(task, origins, torch.from_numpy(owners), n_steps=self.n_steps)
        later = slices(panel.covariates[: task.n_past], origins, self.n_steps)
        # darts lets a forecast read this far, however far the covariates reach.
        reach = max(source.n, task.horizon)
        batch.future_covariates[..., reach:] = later[..., reach - task.horizon :] = torch.nan

        series = [source.series[number] for number in distinct.tolist()]
        schemas = [one.schema(copy=False) for one in series]
        orders = [matched(one.components, self.columns.targets) for one in series]
        dtype = torch.float64 if any(one.dtype == np.float64 for one in series) else torch.float32
        starts = [
            time_at(series[owner], position + task.shift)
            for owner, position in zip(owners.tolist(), seen.tolist(), strict=True)
        ]
        schemas, orders = [schemas[i] for i in owners], [orders[i] for i in owners]
        return Query(
            with_stamps(task, batch, starts, schemas), later, dtype, schemas, starts, orders
        )

    def _place(self, index: int) -> tuple[int, int]:
        """A window's series, and how many of that series' steps lie before its origin."""
        source = self.source
        if source.bounds is None:
            return index, len(source.series[index])
        return source._find_list_index(index, source.cum_lengths, source.bounds, source.stride)

    def _panel(self, numbers: list[int]) -> Panel:
        """Only one batch's series are held. The batches of a backtest mostly share theirs."""
        if self.held is None or self.held[0] != numbers:
            ahead, backtest = self.task.shift + self.n_steps, self.source.bounds is not None
            data = series_set(self.source, numbers, self.columns, ahead, observed=not backtest)
            # Stamps are made for the windows alone, which may be a tiny part of their series.
            untimed = replace(self.task, clock=None, cycles=())
            self.held = numbers, data.to_panel(untimed, (self.task.context_length, 0))
        return self.held[1]


def question(source: SequentialTorchInferenceDataset, model: Model, single: bool) -> Question:
    """What it takes to explain the next forecast of each series. Several go by position."""
    n, first, queries = source.n, source.series[0], Queries(source, model, source.n)
    size, numbers = windows_per_batch(model.spec, first.width, model.device), range(len(source))
    gathered = (queries.__getitems__(numbers[start : start + size]) for start in numbers[::size])
    times = [
        generate_index(time_at(one, len(one) + source.output_chunk_shift), length=n, freq=one.freq)
        for one in source.series
    ]
    index = times[0].append(times[1:]).rename(first._time_index.name)
    if not single:
        index = pd.MultiIndex.from_arrays(
            [np.repeat(numbers, n), index], names=["series", index.name]
        )
    return Question(
        ((query.batch, query.later_covariates) for query in gathered),
        np.tile(np.arange(1, n + 1), (len(source), 1)),
        index,
        list(first.components[matched(first.components, model.columns.targets)]),
    )


def time_at(series: Any, position: int) -> Any:
    """The time stamp at `position`, which may lie beyond the end of the series."""
    if position < len(series):
        return series._time_index[position]
    end = series._time_index.values[-1]
    return steps_after(end, end.dtype, position + 1 - len(series), series.freq)


@lru_cache(maxsize=1024)  # many series end together, and pandas is slow to step one stamp
def steps_after(end: Any, dtype: np.dtype, n_steps: int, frequency: Any) -> Any:
    """`dtype` tells apart equal stamps in different units."""
    return (pd.Timestamp(end) if dtype.kind == "M" else int(end)) + n_steps * frequency
