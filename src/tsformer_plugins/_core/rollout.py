"""Forecasts from any origins of a panel, for any number of steps, in bounded memory."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from .config.spec import Spec
from .data.panel import Batch, Panel
from .model.whole import Forecast, ForecastModel

Steps = TypeVar("Steps", int, np.ndarray)

# Values per layer in one batch: enough to amortise overheads, few enough to stay in cache.
BATCH_VALUES = {"cpu": 2**20, "cuda": 2**25}


def windows_per_batch(spec: Spec, n_targets: int, device: torch.device) -> int:
    per_sequence = (spec.past_tokens + spec.future_tokens) * (spec.d_model + spec.token_features)
    budget = BATCH_VALUES.get(device.type, BATCH_VALUES["cpu"])
    return max(budget // (per_sequence * (1 if spec.mixed else n_targets)), 1)


def borrow_last_observation(past: Tensor, panel: Panel, origins: Tensor, series: Tensor) -> None:
    """Give each context in [batch, target, context] that is all NaN its series' last value."""
    empty = past.isnan().all(2)
    if not empty.any():
        return
    rows = torch.arange(panel.target.shape[1], device=past.device)
    last_seen = rows.where(panel.target == panel.target, 0).cummax(1).values[:, origins - 1]
    starts = torch.from_numpy(panel.layout.starts).to(past.device)[series]
    last = panel.target.gather(1, last_seen).where(last_seen >= starts, torch.nan).T
    past[..., 0] = last.where(empty, past[..., 0])


def roll_out(model: ForecastModel, batch: Batch) -> Iterator[Forecast]:
    """Forecast one horizon after another, each read as context by the next, for as long as the
    batch has future stamps. Past covariates are unknown after the origin, and so are masked."""
    task = model.spec.task
    n_steps = batch.future_stamps.shape[2]
    past, covariates, stamps = batch.past_target, batch.past_covariates, batch.past_stamps
    for start in range(0, n_steps, task.horizon):
        steps = slice(start, start + task.horizon)
        known, future = batch.future_covariates[..., steps], batch.future_stamps[..., steps]
        forecast = model(Batch(past, covariates, known, batch.static, stamps, future))
        yield forecast
        if steps.stop < n_steps:
            known = torch.nn.functional.pad(known, (0, 0, task.n_past, 0), value=torch.nan)
            past, covariates, stamps = (
                torch.cat(pair, 2)[..., -task.context_length :]
                for pair in ((past, forecast.point), (covariates, known), (stamps, future))
            )


def whole_horizons(n_steps: Steps, horizon: int) -> Steps:
    return -(-n_steps // horizon) * horizon


@torch.inference_mode()
def forecast_batches(
    model: ForecastModel, panel: Panel, origins: Tensor, n_steps: int
) -> Iterator[tuple[Batch, Forecast, Tensor]]:
    """For each batch of `origins`: its input, its first horizon's forecast, and the point
    forecasts [batch, target, n_steps], which are NaN where nothing was ever observed."""
    task = model.spec.task
    series = torch.from_numpy(panel.layout.series)[origins].to(model.device)
    panel, origins = panel.to(model.device), origins.to(model.device)
    n_gathered = whole_horizons(n_steps, task.horizon)
    size = windows_per_batch(model.spec, len(panel.target), model.device)
    for rows, owners in zip(origins.split(size), series.split(size), strict=True):
        batch = panel.gather(task, rows, owners, n_steps=n_gathered)
        borrow_last_observation(batch.past_target, panel, rows, owners)
        forecasts = list(roll_out(model, batch))
        points = torch.cat([forecast.point for forecast in forecasts], 2)[..., :n_steps]
        unknown = batch.past_target.isnan().all(2, keepdim=True)
        yield batch, forecasts[0], points.masked_fill(unknown, torch.nan)
