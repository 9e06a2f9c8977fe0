"""Forecasts for any time stamps of a history: after its cutoffs, or one step ahead within it."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from ..data.columns import warn_about
from ..data.offsets import stepped, widened
from ..data.panel import Batch, Panel
from ..data.statistics import error_units
from ..model.whole import ForecastModel
from ..rollout import forecast_batches, whole_horizons
from ..training.calibration import Predictive, noise_level, scales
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
    model: ForecastModel,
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
    return Located(panel, origins, steps)


def locate_irregular(
    model: ForecastModel, history: History, series: np.ndarray, ticks: np.ndarray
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


def forecast(
    model: ForecastModel, located: Located, units: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Points and, given the series' `units` [series, target], noise levels: [forecast, target]."""
    panel, origins, steps = located
    points, noise = np.empty((2, len(steps), len(panel.target)))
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
        for batch, first, rolled in forecast_batches(model, panel, rows, int(n_steps)):
            part = slice(*np.searchsorted(slots, [done, done + len(rolled)]))
            these, slot, step = wanted[part], slots[part] - done, steps[wanted[part]] - 1
            points[these] = rolled.cpu().numpy()[slot, :, step]
            if units is not None:
                unit = units[panel.layout.series[distinct[group[done : done + len(rolled)]]]]
                levels = noise_level(model, batch, first, rolled.new_tensor(unit)[..., None])
                noise[these] = levels.cpu().numpy()[slot, :, step.clip(max=levels.shape[2] - 1)]
            done += len(rolled)
    return with_first_observations(points, panel, origins), noise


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


def locate_request(model: ForecastModel, history: History, request: Request) -> Located:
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


def predict(model: ForecastModel, history: History, request: Request) -> np.ndarray:
    """Point forecasts [forecast, target], one series after another."""
    return forecast(model, locate_request(model, history, request))[0]


def predict_backtest(
    model: ForecastModel, history: History, cutoffs: pd.Index, request: Request
) -> np.ndarray:
    """Point forecasts [forecast, target] of one series, one cutoff after another."""
    series = np.zeros(request.ticks.size, np.int64)
    check_known_covariates(history, request, series, series == 0)
    ends = history.clock.ticks(history.localised(cutoffs, "y")).repeat(request.ticks.shape[1])
    return forecast(model, locate(model, history, series, request.ticks.ravel(), ends))[0]


def predict_rows(
    model: ForecastModel, history: History, y: pd.DataFrame, X: pd.DataFrame | None
) -> np.ndarray:
    """Point forecasts [row, target] for the rows of `y`, which also serve as history."""
    series, ticks = series_and_ticks(history, y.index)
    extended = with_covariates(replace(with_target(history, y), cutoffs=history.cutoffs), X)
    request = Request(ticks, y.index.get_level_values(-1), np.arange(len(y)))
    check_known_covariates(extended, request, series, ticks > history.ends[series])
    return forecast(model, locate(model, extended, series, ticks, history.ends[series]))[0]


def predict_distribution(model: ForecastModel, history: History, request: Request) -> Predictive:
    task, calibration = model.spec.task, model.calibration
    located = locate_request(model, history, request)
    observed = training_set(history).to_panel(task, (task.season, 0))
    points, noise = forecast(model, located, error_units(observed, task.season).numpy())
    scale = scales(calibration, noise, located.steps)
    return Predictive(points, scale, calibration.degrees_of_freedom)


def latest_window(model: ForecastModel, history: History, series: int) -> Batch:
    """The input from which one series' next forecast is made."""
    number, end = np.array([series]), history.ends[[series]]
    panel, origins, _ = locate(model, history, number, end + history.clock.step, end)
    return panel.gather(model.spec.task, torch.from_numpy(origins), torch.from_numpy(number))
