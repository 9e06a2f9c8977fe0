"""Forecasts from any origins of a panel, for any number of steps, in bounded memory."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from .config.spec import Spec
from .data.panel import Batch, Panel
from .model.modes import full_precision
from .model.whole import Forecast, ForecastModel

Steps = TypeVar("Steps", int, np.ndarray)

# Values per layer in one batch: enough to amortise overheads, few enough to stay in cache.
BATCH_VALUES = {"cpu": 2**20, "cuda": 2**25}


def windows_per_batch(spec: Spec, n_targets: int, device: torch.device) -> int:
    per_sequence = (spec.past_tokens + spec.future_tokens) * (spec.d_model + spec.token_features)
    budget = BATCH_VALUES.get(device.type, BATCH_VALUES["cpu"])
    return max(budget // (per_sequence * (1 if spec.mixed else n_targets)), 1)


def with_fall_back(batch: Batch) -> Batch:
    """Start each context that is all missing with its series' last observation."""
    past = batch.past_target
    oldest = batch.statistic("last").where(past.isnan().all(2, keepdim=True), past[..., :1])
    return batch._replace(past_target=torch.cat([oldest, past[..., 1:]], 2))


def pass_starts(n_steps: int, horizon: int, stride: int) -> list[int]:
    """The step at which each pass of a roll-out begins.

    Whole horizons keep a forecast's first steps the same however many are asked for. With a
    shorter `stride`, the last pass ends with the forecast, as in darts.
    """
    last = (whole_horizons(n_steps, horizon) if stride == horizon else n_steps) - horizon
    return [*range(0, last, stride), max(last, 0)]


def roll_out(
    model: ForecastModel,
    batch: Batch,
    n_steps: int,
    draw: Callable[[Forecast], Tensor] = lambda forecast: forecast.point,
    stride: int | None = None,
    later_covariates: Tensor | None = None,
) -> tuple[Forecast, Tensor]:
    """The first pass's forecast, and paths [batch, target, n_steps], which are NaN where nothing
    was ever observed. `batch` reaches whole horizons ahead.

    Each pass `draw`s values [batch, target, horizon], of which the next reads `stride` as context.
    Past covariates are masked after the origin, unless given as `later_covariates`
    [batch, past, step].
    """
    task, known, stamps = model.spec.task, batch.future_covariates, batch.future_stamps
    starts = pass_starts(n_steps, task.horizon, stride or task.horizon)
    if later_covariates is None:
        later_covariates = known.new_full((len(known), task.n_past, n_steps), torch.nan)

    def slid(context: Tensor, latest: Tensor) -> Tensor:
        return torch.cat([context, latest], 2)[..., -task.context_length :]

    window, pieces = with_fall_back(batch), []
    for start, stop in pairwise([*starts, n_steps]):
        ahead, kept = slice(start, start + task.horizon), slice(start, stop)
        window = window._replace(
            future_covariates=known[..., ahead], future_stamps=stamps[..., ahead]
        )
        with full_precision(model.device):
            forecast = model(window)
        if start == 0:
            first = forecast
        pieces.append(draw(forecast)[..., : stop - start])
        if stop < n_steps:
            covariates = torch.cat([later_covariates[..., kept], known[..., kept]], 1)
            window = window._replace(
                past_target=slid(window.past_target, pieces[-1]),
                past_covariates=slid(window.past_covariates, covariates),
                past_stamps=slid(window.past_stamps, stamps[..., kept]),
            )
    return first, torch.cat(pieces, 2).masked_fill(batch.statistic("last").isnan(), torch.nan)


def whole_horizons(n_steps: Steps, horizon: int) -> Steps:
    return -(-n_steps // horizon) * horizon


@torch.inference_mode()
def forecast_batches(
    model: ForecastModel, panel: Panel, origins: Tensor, n_steps: int
) -> Iterator[tuple[Batch, Forecast, Tensor]]:
    """For each batch of `origins`: its input, its first horizon's forecast, and the point
    forecasts [batch, target, n_steps]."""
    task = model.spec.task
    series = torch.from_numpy(panel.layout.series)[origins].to(model.device)
    panel, origins = panel.to(model.device), origins.to(model.device)
    n_gathered = whole_horizons(n_steps, task.horizon)
    size = windows_per_batch(model.spec, len(panel.target), model.device)
    for rows, owners in zip(origins.split(size), series.split(size), strict=True):
        batch = panel.gather(task, rows, owners, n_steps=n_gathered)
        yield batch, *roll_out(model, batch, n_steps)
