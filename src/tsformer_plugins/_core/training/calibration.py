"""Predictive distributions, calibrated on the errors of held-out windows.

An error is modelled as Student's t, scaled by the window's own noise level and by a width for
each column and step. All quantiles come from that one distribution, so they cannot cross.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import isotonic_regression
from scipy.special import stdtrit
from torch import Tensor

from ..data.panel import Batch
from ..data.windows import Windows
from ..model.fitted import Calibration
from ..model.modes import evaluating
from ..model.whole import Forecast, ForecastModel
from ..rollout import windows_per_batch
from .losses import spread

DEGREES_OF_FREEDOM = np.array([3.0, 4, 5, 7, 10, 20, 50])
LEVELS = np.array([0.5, 0.8, 0.9, 0.95])
SEQUENCES = 2048


class Predictive(NamedTuple):
    """Student's t distributions; `point` and `scale` are [forecast, target]."""

    point: np.ndarray
    scale: np.ndarray
    degrees_of_freedom: float

    def quantiles(self, levels: list[float]) -> np.ndarray:
        """[forecast, target, level]. Levels 0 and 1 give far, but finite, quantiles."""
        standard = stdtrit(self.degrees_of_freedom, np.clip(levels, 1e-12, 1 - 1e-12))
        return self.point[..., None] + self.scale[..., None] * standard

    def variance(self) -> np.ndarray:
        return self.scale**2 * self.degrees_of_freedom / (self.degrees_of_freedom - 2)


def noise_level(model: ForecastModel, batch: Batch, forecast: Forecast, unit: Tensor) -> Tensor:
    """The expected size [batch, target, horizon] of an error, up to the calibrated width.

    The series' `unit` [batch, target, 1] keeps it above 0 after a flat stretch.
    """
    task = model.spec.task
    if task.n_outputs == 2:
        return spread(forecast.output, forecast.scale, unit)
    past, lag = batch.past_target, task.fill_lag
    change = (past[..., lag:] - past[..., :-lag]).abs().nanmean(2, keepdim=True)
    return (change.where(change == change, unit) + 0.1 * unit).expand(-1, -1, task.horizon)


@torch.no_grad()
def relative_errors(model: ForecastModel, windows: Windows) -> np.ndarray:
    """Absolute errors over noise levels, [window, target, horizon]; NaN without a label."""
    windows = windows.whole()
    n_targets = windows.columns_per_window
    errors = []
    described = windows.evenly_chosen(max(SEQUENCES // n_targets, 32))
    for part in described.split(windows_per_batch(model.spec, n_targets, model.device)):
        example = windows.gather(part)
        forecast = model(example.batch)
        noise = noise_level(model, example.batch, forecast, example.unit)
        errors.append((example.target - forecast.point).abs() / noise.where(noise > 0, torch.nan))
    return torch.cat(errors).cpu().numpy()


def step_widths(errors: np.ndarray) -> np.ndarray:
    """Widths [step] that never shrink, from errors [window, horizon], to the last step seen."""
    counts = np.isfinite(errors).sum(0)
    seen = np.flatnonzero(counts)
    if not len(seen):
        return np.ones(1)
    capped = np.minimum(errors, np.nanquantile(errors, 0.98))
    means = np.nansum(capped, 0)[seen] / counts[seen]
    rising = isotonic_regression(means, weights=counts[seen]).x
    return np.interp(np.arange(seen[-1] + 1), seen, rising).clip(min=1e-9)


def widths_at(widths: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Widths for `steps` (from 1). Beyond those measured they grow as they did over the last
    half, but at least as fast as a random walk's, and at most in proportion."""
    n, half = len(widths), max(len(widths) // 2, 1)
    growth = np.log(widths[-1] / widths[half - 1]) / np.log(n / half) if n > 1 else 0.5
    return widths[np.minimum(steps, n) - 1] * np.maximum(steps / n, 1) ** np.clip(growth, 0.5, 1)


def calibrate(model: ForecastModel, windows: Windows) -> Calibration:
    if not len(windows):
        return Calibration()
    with evaluating(model):
        errors = relative_errors(model, windows)
    widths = [step_widths(column) for column in errors.transpose(1, 0, 2)]
    steps = np.arange(1, errors.shape[2] + 1)
    standard = errors / np.stack([widths_at(w, steps) for w in widths])
    standard = standard[np.isfinite(standard)]
    found = np.quantile(standard, LEVELS).clip(min=1e-3) if len(standard) else np.ones(len(LEVELS))
    ratios = np.log(found / stdtrit(DEGREES_OF_FREEDOM[:, None], (1 + LEVELS) / 2))
    best = ratios.std(1).argmin()
    # Few held-out values tend to understate the spread, and the weights were chosen on them.
    factor = np.exp(ratios[best, 1:3].mean()) * (1 + 3 / len(errors))
    widened = tuple(tuple((factor * w).tolist()) for w in widths)
    return Calibration(widened, float(DEGREES_OF_FREEDOM[best]))


def scales(calibration: Calibration, noise: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The scale [forecast, target] of forecasts at `steps` [forecast], from their noise levels."""
    widths = np.stack([widths_at(np.array(w), steps) for w in calibration.widths], 1)
    # A pretrained model may serve other columns than it was calibrated on.
    return noise * (widths if widths.shape == noise.shape else widths.mean(1, keepdims=True))
