"""Forecasts from any origins of a panel, for any number of steps, in bounded memory."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from .config.spec import Spec
from .data.panel import Batch, Panel
from .model.distribution import Distribution
from .model.modes import full_precision
from .model.whole import Model

Steps = TypeVar("Steps", int, np.ndarray)

# Values per layer in one batch: enough to amortise overheads, few enough to stay in cache.
BATCH_VALUES = {"cpu": 2**20, "cuda": 2**25}
# glibc returns a batch's memory to the system, and faults it in again for the next, until it has
# once freed a block of this size. That costs a third of a large forecast's time.
torch.empty(31 * 2**20, dtype=torch.uint8)


def windows_per_batch(spec: Spec, n_targets: int, device: torch.device) -> int:
    per_sequence = (spec.past_tokens + spec.future_tokens) * (spec.d_model + spec.token_features)
    task = spec.task
    per_sequence += task.horizon * spec.readout_width * spec.targets_per_sequence
    covariates = task.n_covariates * (task.context_length + task.horizon)
    budget = BATCH_VALUES.get(device.type, BATCH_VALUES["cpu"])
    return max(budget // (per_sequence * (1 if spec.mixed else n_targets) + covariates), 1)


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
    model: Model,
    batch: Batch,
    n_steps: int,
    stride: int | None = None,
    later_covariates: Tensor | None = None,
    draw: Callable[[Batch], Tensor] | None = None,
) -> Distribution:
    """The forecast [batch, target, n_steps], from a `batch` that reaches whole horizons ahead.
    After a context that is all missing, the point is the last observation, or NaN if there is none.

    Each pass gives points [batch, target, horizon], or else what `draw` makes of its window, and
    the next reads `stride` of them as context. Past covariates are masked after the origin, unless
    given as `later_covariates` [batch, past, step].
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
            distribution = model.distribution(model(window))
            point = distribution.point if draw is None else draw(window)
        if start == 0:
            first = distribution
        pieces.append(point[..., : stop - start])
        if stop < n_steps:
            covariates = torch.cat([later_covariates[..., kept], known[..., kept]], 1)
            window = window._replace(
                past_target=slid(window.past_target, pieces[-1]),
                past_covariates=slid(window.past_covariates, covariates),
                past_stamps=slid(window.past_stamps, stamps[..., kept]),
            )
    points = torch.cat(pieces, 2)
    points = batch.statistic("last").where(batch.past_target.isnan().all(2, keepdim=True), points)
    return around(points, first, model)


def around(points: Tensor, first: Distribution, model: Model) -> Distribution:
    """The distribution of `points` [batch, target, step], given that of the `first` pass.

    Later passes read forecasts, which are smoother than data, and so their own spread is too small.
    Instead, each later step takes that of the first pass's last step at its phase, made wider.
    """
    (_, n_targets, n_steps), horizon = points.shape, first.point.shape[2]
    if n_steps <= horizon:
        kept = first.select((slice(None), slice(None), slice(n_steps)))
        knots = (kept.knots + (points - kept.point)[..., None]).maximum(kept.floor[..., None])
        return kept._replace(point=points, knots=knots)
    period = model.spread_period if model.spread_period <= horizon else 1
    steps = np.arange(1, n_steps + 1)
    like = np.minimum(steps, horizon - (horizon - steps) % period)
    widening = (steps / like) ** model.calibration.growth_for(n_targets)
    alike = first.select((slice(None), slice(None), torch.from_numpy(like - 1)))
    offsets = (alike.knots - alike.point[..., None]) * points.new_tensor(widening)[..., None]
    knots = (points[..., None] + offsets).maximum(alike.floor[..., None])
    return alike._replace(point=points, knots=knots)


def whole_horizons(n_steps: Steps, horizon: int) -> Steps:
    return -(-n_steps // horizon) * horizon


def batches_at(model: Model, panel: Panel, origins: Tensor, n_steps: int) -> Iterator[Batch]:
    """The windows that forecasts of `n_steps` from `origins` read, a batch at a time."""
    task = model.spec.task
    series = torch.from_numpy(panel.layout.series)[origins].to(model.device)
    panel, origins = panel.to(model.device), origins.to(model.device)
    n_gathered = whole_horizons(n_steps, task.horizon)
    size = windows_per_batch(model.spec, len(panel.target), model.device)
    for rows, owners in zip(origins.split(size), series.split(size), strict=True):
        yield panel.gather(task, rows, owners, n_steps=n_gathered)


@torch.inference_mode()
def forecast_batches(
    model: Model, panel: Panel, origins: Tensor, n_steps: int
) -> Iterator[Distribution]:
    """The forecasts [batch, target, n_steps] from `origins`, a batch at a time."""
    for batch in batches_at(model, panel, origins, n_steps):
        yield roll_out(model, batch, n_steps)
