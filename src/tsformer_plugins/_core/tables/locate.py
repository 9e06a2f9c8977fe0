"""Forecasts for any time stamps of a history: after its cutoffs, or one step ahead within it."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from ..data.columns import warn_about
from ..data.earlier import STATISTICS, running_by_series
from ..data.offsets import stepped, widened
from ..data.panel import Batch, Panel
from ..data.statistics import error_units
from ..format1.model import Format1Model
from ..inspection.explanation import Question
from ..model.distribution import LEVELS, Distribution
from ..model.whole import Model
from ..rollout import batches_at, forecast_batches, whole_horizons
from .grid import on_grid, on_timeline, training_set
from .history import History
from .reading import series_and_ticks, with_covariates, with_target
from .request import Request
from .rows import Rows


class Located(NamedTuple):
    """Where wanted values lie in a panel."""

    panel: Panel
    origins: np.ndarray  # [forecast]: the row after the context
    steps: np.ndarray  # [forecast]: from 1


def locate(
    model: Model,
    history: History,
    series: np.ndarray,
    ticks: np.ndarray,
    cutoffs: np.ndarray,
) -> Located:
    """Lay out the data for forecasts at `ticks` from `cutoffs`, both [forecast]. A tick at or
    before its cutoff is forecast from the step before it."""
    task, step = model.spec.task, history.clock.step
    if not history.clock.regular:
        return locate_irregular(model, history, series, ticks)
    context_ends = np.minimum(cutoffs, ticks - step)
    steps = (ticks - context_ends) // step
    first, last = history.ends.copy(), history.ends.copy()
    np.minimum.at(first, series, context_ends)
    np.maximum.at(last, series, context_ends)
    first -= task.context_length * step
    last += whole_horizons(int(steps.max()), task.horizon) * step
    panel = on_grid(history, first, last).to_panel(task, (0, 0))
    origins = panel.layout.starts[series] + (context_ends - first[series]) // step + 1
    # The panel is short, so what each origin knows of its whole series comes from the history.
    distinct, each = np.unique(origins, return_index=True)
    panel.running[distinct - 1] = earlier(history, series[each], context_ends[each])
    return Located(panel, origins, steps)


def earlier(history: History, series: np.ndarray, ticks: np.ndarray) -> torch.Tensor:
    """The statistics [forecast, target, statistic] of `series` up to `ticks`, both [forecast]."""
    rows = history.target
    starts, stops = rows.bounds(len(history.cutoffs))
    running = running_by_series(torch.from_numpy(rows.values), stops - starts)
    last = rows.search(series, ticks + 1) - 1
    return running[last].masked_fill(
        torch.from_numpy(last < starts[series])[:, None, None], torch.nan
    )


def locate_irregular(
    model: Model, history: History, series: np.ndarray, ticks: np.ndarray
) -> Located:
    """The wanted future time stamps become the next rows of their series."""
    task, ends = model.spec.task, history.ends
    past = history.target.take(history.target.ticks <= ends[history.target.series])
    is_future = ticks > ends[series]
    future = np.stack([series[is_future], ticks[is_future]])
    if history.frequency is not None and is_future.any():
        future = np.c_[future, steps_until(history, ticks.max())]
    future = np.unique(future, axis=1)
    blank = np.full((len(past.values), future.shape[1]), np.nan)
    timeline = past.merge(Rows(future[0], future[1], blank))
    rows = timeline.find(series, ticks)
    if (rows < 0).any():
        raise ValueError("With irregular time stamps, an in-sample fh must name observed ones.")
    data = on_timeline(history, timeline)
    position = rows - data.starts[series]
    origins = np.minimum(position, np.bincount(past.series, minlength=len(ends))[series])
    steps = position - origins + 1
    panel = data.to_panel(task, (task.context_length, whole_horizons(steps.max(), task.horizon)))
    return Located(panel, panel.layout.starts[series] + origins, steps)


def steps_until(history: History, tick: int) -> np.ndarray:
    """The series and the tick [2, step] of each step of the frequency, to `tick` or just beyond."""
    parts = []
    for series, end in enumerate(history.ends):
        n_steps = max(tick - end, 0) // history.clock.step + 2
        stamps = stepped(widened(history.cutoffs[[series]]), history.frequency, 1, n_steps)
        parts.append(np.stack([np.full(n_steps, series), history.clock.ticks(stamps)]))
    return np.concatenate(parts, axis=1)


def forecast(model: Model, located: Located, with_knots: bool = False) -> Distribution:
    """The forecasts [forecast, target]. The knots, which are large, only if asked."""
    panel, origins, steps = located
    shape = (len(steps), len(panel.target))
    points, floors = torch.empty(2, *shape, dtype=torch.float64)
    knots = torch.empty(*shape, len(LEVELS) * with_knots, dtype=torch.float64)
    distinct, window = np.unique(origins, return_inverse=True)
    reach = np.zeros(len(distinct), np.int64)
    np.maximum.at(reach, window, whole_horizons(steps, model.spec.task.horizon))
    # Windows are grouped by their reach, so that none is rolled out further than it needs.
    for n_steps in np.unique(reach):
        group = np.flatnonzero(reach == n_steps)
        wanted = np.flatnonzero(reach[window] == n_steps)
        wanted = wanted[np.argsort(window[wanted], kind="stable")]
        slots, done = np.searchsorted(group, window[wanted]), 0
        rows = torch.from_numpy(distinct[group])
        for rolled in forecast_batches(model, panel, rows, int(n_steps)):
            part = slice(*np.searchsorted(slots, [done, done + len(rolled.point)]))
            these, slot, step = wanted[part], slots[part] - done, steps[wanted[part]] - 1
            points[these] = rolled.point[slot, :, step].cpu()
            if with_knots:
                knots[these] = rolled.knots[slot, :, step].cpu()
                floors[these] = rolled.floor[slot, :, step].cpu()
            done += len(rolled.point)
    unknown = points.isnan()
    with_first_observations(points.numpy(), panel, origins)
    knots[unknown], floors[unknown] = points[unknown][:, None], -torch.inf
    return Distribution(points, knots, floors, model.calibration.tails)


def with_first_observations(points: np.ndarray, panel: Panel, origins: np.ndarray) -> np.ndarray:
    """Where no observation precedes one of `points` [forecast, target], the first stands in."""
    for column in np.flatnonzero(np.isnan(points).any(0)):
        values, unknown = panel.target[column].numpy(), np.isnan(points[:, column])
        observed = np.flatnonzero(~np.isnan(values))
        following = np.append(observed, -1)[np.searchsorted(observed, origins[unknown])]
        own = panel.layout.series[following] == panel.layout.series[origins[unknown]]
        points[unknown, column] = np.where(own, values[following], np.nan)
    return points


def check_known_covariates(
    history: History, request: Request, series: np.ndarray, is_future: np.ndarray
) -> None:
    """Refuse to forecast where X has no row. `series` and `is_future` are [forecast]."""
    if not history.columns.future:
        return
    rows = history.covariates.find(series, request.ticks.ravel())
    absent = is_future & (rows < 0)
    if absent.any():
        first = series[absent][0]
        stamps = request.stamps[np.sort(request.codes.ravel()[absent & (series == first)])]
        raise ValueError(
            f"X lacks future values of column(s) {list(history.columns.future)}"
            f"{history.name(first)}, needed from {stamps[0]} to {stamps[-1]}. Pass X for these "
            "time stamps, or name columns that are not known in advance in past_covariates."
        )
    columns = history.columns
    blank = np.isnan(history.covariates.values[len(columns.past) :, rows[is_future]]).all(1)
    for name in compress(columns.future, blank & is_future.any()):
        if not np.isnan(columns.constants.get(name, 0)):  # or the fit has warned already
            warn_about(name, "is missing at every step to forecast, so the forecast ignores it.")


def locate_request(model: Model, history: History, request: Request) -> Located:
    series, ticks = (
        np.arange(len(request.ticks)).repeat(request.ticks.shape[1]),
        request.ticks.ravel(),
    )
    ends = history.ends[series]
    check_known_covariates(history, request, series, ticks > ends)
    if history.forgotten is not None:
        context_start = ticks - model.spec.task.context_length * history.clock.step
        saved = (ticks <= ends) & (series < len(history.forgotten))
        if (context_start[saved] <= history.forgotten[series[saved]]).any():
            raise ValueError(
                "An in-sample fh reaches further back than the history that an earlier version "
                "saved with this model. Use predict_residuals(y), or fit again."
            )
    return locate(model, history, series, ticks, ends)


def predict(model: Model, history: History, request: Request) -> np.ndarray:
    """Point forecasts [forecast, target], one series after another."""
    return forecast(model, locate_request(model, history, request)).point.numpy()


def predict_backtest(
    model: Model, history: History, cutoffs: pd.Index, request: Request
) -> np.ndarray:
    """Point forecasts [forecast, target] of one series, one cutoff after another."""
    series = np.zeros(request.ticks.size, np.int64)
    check_known_covariates(history, request, series, series == 0)
    ends = history.clock.ticks(history.localised(cutoffs, "y")).repeat(request.ticks.shape[1])
    return forecast(
        model, locate(model, history, series, request.ticks.ravel(), ends)
    ).point.numpy()


def predict_rows(
    model: Model, history: History, y: pd.DataFrame, X: pd.DataFrame | None
) -> np.ndarray:
    """Point forecasts [row, target] for the rows of `y`, which also serve as history."""
    series, ticks = series_and_ticks(history, y.index)
    extended = with_covariates(replace(with_target(history, y), cutoffs=history.cutoffs), X)
    request = Request(ticks, y.index.get_level_values(-1), np.arange(len(y)))
    check_known_covariates(extended, request, series, ticks > history.ends[series])
    return forecast(
        model, locate(model, extended, series, ticks, history.ends[series])
    ).point.numpy()


def predict_distribution(model: Model, history: History, request: Request) -> Distribution:
    """Forecasts [forecast, target], one series after another."""
    located = locate_request(model, history, request)
    if isinstance(model, Format1Model):  # which measured a series' typical change in its own way
        task, panel = model.spec.task, located.panel
        units = error_units(training_set(history).to_panel(task, (task.season, 0)), task.season)
        panel.running[..., list(STATISTICS).index("change")] = units[panel.layout.series]
    return forecast(model, located, with_knots=True)


def places_on_paths(history: History, request: Request) -> np.ndarray:
    """[forecast, 2]: the path that each forecast lies on, and its step there.

    What follows a series' cutoff is one path. Each in-sample forecast is a path of its own.
    """
    ahead = request.ticks - history.ends[:, None]
    steps = ahead // history.clock.step if history.clock.regular else (ahead > 0).cumsum(1)
    alone = len(ahead) + np.arange(ahead.size).reshape(ahead.shape)
    paths = np.where(ahead > 0, np.arange(len(ahead))[:, None], alone)
    return np.stack([paths.ravel(), steps.ravel().clip(min=1)], 1)


def question(model: Model, history: History, request: Request) -> Question:
    """What it takes to explain the forecasts of `request`."""
    if (in_sample := request.ticks <= history.ends[:, None]).any():
        raise ValueError(
            f"fh has the time stamp {request.stamps[request.codes[in_sample][0]]}, but only steps "
            "after the cutoff can be explained. Leave out the in-sample ones."
        )
    panel, origins, steps = locate_request(model, history, request)
    firsts = torch.from_numpy(origins[:: request.ticks.shape[1]].copy())
    batches = ((batch, None) for batch in batches_at(model, panel, firsts, int(steps.max())))
    steps = steps.reshape(request.ticks.shape)
    return Question(batches, steps, request.labels(history), history.columns.targets)


def latest_window(model: Model, history: History, series: int) -> Batch:
    """The input from which one series' next forecast is made."""
    number, end = np.array([series]), history.ends[[series]]
    panel, origins, _ = locate(model, history, number, end + history.clock.step, end)
    return panel.gather(model.spec.task, torch.from_numpy(origins), torch.from_numpy(number))
