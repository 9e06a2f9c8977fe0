"""Forecasts for any time stamps of a history: after its cutoffs, or one step ahead within it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from ..data.panel import Batch, Panel
from ..data.statistics import error_units
from ..model.whole import ForecastModel
from ..rollout import forecast_batches, whole_horizons
from ..training.calibration import Predictive, noise_level, scales
from .history import History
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
    cutoffs = np.minimum(cutoffs, ticks - step)
    steps = (ticks - cutoffs) // step
    first, last = history.ends.copy(), history.ends.copy()
    np.minimum.at(first, series, cutoffs)
    np.maximum.at(last, series, cutoffs)
    first -= task.context_length * step
    last += whole_horizons(int(steps.max()), task.horizon) * step
    panel = history.on_grid(first, last).to_panel(task, (0, 0))
    return Located(
        panel, panel.layout.starts[series] + (cutoffs - first[series]) // step + 1, steps
    )


def locate_irregular(
    model: ForecastModel, history: History, series: np.ndarray, ticks: np.ndarray
) -> Located:
    """The wanted future time stamps become the next rows of their series."""
    task, ends = model.spec.task, history.ends
    past = history.target.take(history.target.ticks <= ends[history.target.series])
    ahead = ticks > ends[series]
    blank = np.full((len(past.values), ahead.sum()), np.nan)
    timeline = past.merge(Rows(series[ahead], ticks[ahead], blank))
    found = timeline.find(series, ticks)
    if (found < 0).any():
        raise ValueError("With irregular time stamps, an in-sample fh must name observed ones.")
    data = history.on_timeline(timeline)
    position = found - data.starts[series]
    origins = np.minimum(position, np.bincount(past.series, minlength=len(ends))[series])
    steps = position - origins + 1
    panel = data.to_panel(task, (task.context_length, whole_horizons(steps.max(), task.horizon)))
    return Located(panel, panel.layout.starts[series] + origins, steps)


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
    return points, noise


def check_known_covariates(
    history: History, wanted: Request, series: np.ndarray, ahead: np.ndarray
) -> None:
    """Refuse to forecast where X has no row. `series` and `ahead` are [forecast]."""
    if not history.columns.future:
        return
    absent = ahead & (history.covariates.find(series, wanted.ticks.ravel()) < 0)
    if absent.any():
        first = series[absent][0]
        stamps = wanted.stamps[np.sort(wanted.codes.ravel()[absent & (series == first)])]
        raise ValueError(
            f"X lacks future values of column(s) {list(history.columns.future)}"
            f"{history.name(first)}, needed from {stamps[0]} to {stamps[-1]}. Pass X for these "
            "time stamps, or name columns that are not known in advance in past_covariates."
        )


def locate_request(model: ForecastModel, history: History, wanted: Request) -> Located:
    series, ticks = np.arange(len(wanted.ticks)).repeat(wanted.ticks.shape[1]), wanted.ticks.ravel()
    ends = history.ends[series]
    check_known_covariates(history, wanted, series, ticks > ends)
    context_start = ticks - model.spec.task.context_length * history.clock.step
    if ((ticks <= ends) & (context_start <= history.forgotten_ticks()[series])).any():
        raise ValueError(
            "An in-sample fh reaches further back than the history that the model keeps. "
            "Use predict_residuals(y), or call set_config(remember_data=True) before fit."
        )
    return locate(model, history, series, ticks, ends)


def predict(model: ForecastModel, history: History, wanted: Request) -> np.ndarray:
    """Point forecasts [forecast, target], one series after another."""
    return forecast(model, locate_request(model, history, wanted))[0]


def predict_from_cutoffs(
    model: ForecastModel, history: History, cutoffs: pd.Index, wanted: Request
) -> np.ndarray:
    """Point forecasts [forecast, target] of one series, one cutoff after another."""
    series = np.zeros(wanted.ticks.size, np.int64)
    check_known_covariates(history, wanted, series, series == 0)
    ends = history.clock.ticks(history.localised(cutoffs, "y")).repeat(wanted.ticks.shape[1])
    return forecast(model, locate(model, history, series, wanted.ticks.ravel(), ends))[0]


def predict_rows(
    model: ForecastModel, history: History, y: pd.DataFrame, X: pd.DataFrame | None
) -> np.ndarray:
    """Point forecasts [row, target] for the rows of `y`, which also serve as history."""
    series, ticks = history.rows_of(y)
    filled = replace(history.with_target(y), cutoffs=history.cutoffs).with_covariates(X)
    wanted = Request(ticks, y.index.get_level_values(-1), np.arange(len(y)))
    check_known_covariates(filled, wanted, series, ticks > history.ends[series])
    return forecast(model, locate(model, filled, series, ticks, history.ends[series]))[0]


def predict_distribution(model: ForecastModel, history: History, wanted: Request) -> Predictive:
    task, calibration = model.spec.task, model.report["calibration"]
    located = locate_request(model, history, wanted)
    observed = history.training_set().to_panel(task, (task.season, 0))
    points, noise = forecast(model, located, error_units(observed, task.season).numpy())
    scale = scales(calibration, noise, located.steps)
    return Predictive(points, scale, calibration["degrees_of_freedom"])


def latest_window(model: ForecastModel, history: History, series: int) -> Batch:
    """The input from which one series' next forecast is made."""
    number, end = np.array([series]), history.ends[[series]]
    panel, origins, _ = locate(model, history, number, end + history.clock.step, end)
    return panel.gather(model.spec.task, torch.from_numpy(origins), torch.from_numpy(number))
