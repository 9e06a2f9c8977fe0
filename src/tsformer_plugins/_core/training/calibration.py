"""Corrects the head by the errors of held-out windows: how wide, how lopsided and how heavy in the
tails they are, and how they hang together over time."""

import itertools
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import ndtri
from torch import Tensor

from ..data.windows import Windows, evenly_spread
from ..model.distribution import MEDIAN
from ..model.fitted import Calibration
from ..model.head import NORMAL, Forecast, calibrated, distribution_loss, from_median
from ..model.modes import evaluating
from ..model.paths import Dependence
from ..model.whole import Model, map_tensors
from ..rollout import windows_per_batch
from .encoded import AnyWindows
from .recipe import tunes_readout

SEQUENCES = 1024
# Of all those together: the values to forecast, and the contexts that have yet to be encoded.
MAX_VALUES = 2**17
POINTS = 8192
# How far the logarithms of the width, of its trend over the steps, of the tails and of the skew
# are expected to be off, for a model that is pretrained but for its read-out, and for another.
PRIORS = {True: (0.07, 0.02, 0.025, 0.015), False: (1.5, 0.3, 0.15, 0.06)}
# Their degrees of freedom. A mild miss is mostly that period's own, but a gross one is believed.
PRIOR_TAILS = 4
# A hold-out is one stretch of time, so it counts as at most this many independent errors.
MOST_EVIDENCE = 30.0
# The errors of one horizon count as its length to this power fewer.
OVERLAP = 0.75
# The logarithm by which a spread is too small, over the root of one more than the held-out
# horizons: a model that was chosen on few is luckier on them than it will be again.
CAUTION = 0.25
# At this many independent errors, and leaps from the floor, the history is half believed.
ERRORS, LEAPS = 50.0, 10.0
GROWTH = (0.1, 1.0)
CORRELATED_STEPS = 32
# The candidates [candidate, field] for a `Dependence`.
DEPENDENCES = np.array(
    list(
        itertools.product(
            (0, 0.1, 0.3, 1, 2, 5, 12, 40, 200, 1e4),
            (0, 0.03, 0.1, 0.3, 1, 3, 10, 50),
            (0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 1),
        )
    )
)


class HeldOut(NamedTuple):
    """Forecasts with their outcomes. All are [batch, target, horizon, ...]."""

    forecast: Forecast
    target: Tensor  # NaN where there is none


def held_out_forecasts(model: Model, windows: AnyWindows) -> HeldOut:
    columns = windows.columns_per_window
    task = model.spec.task
    length = task.horizon + task.context_length * isinstance(windows, Windows)
    n_sequences = min(SEQUENCES, MAX_VALUES // length)
    described = windows.evenly_chosen(max(n_sequences // columns, 8))
    parts = []
    with evaluating(model):
        for part in described.split(windows_per_batch(model.spec, columns, model.device)):
            example = windows.gather(part)
            forecast = model(example.batch)
            counted = (example.weight > 0) & forecast.frame.varies
            parts.append(HeldOut(forecast, example.target.where(counted, torch.nan)))
    return map_tensors(lambda *tensors: torch.cat(tensors).cpu(), *parts)


def normal_scores(held_out: HeldOut, calibration: Calibration) -> np.ndarray:
    """[batch, target, horizon]: standard normal where the forecasts are right; NaN for no value."""
    distribution = calibrated(held_out.forecast, calibration, "median")
    levels = distribution.probability_below(held_out.target)
    # A value on the floor stands for any level up to the floor's.
    ties = np.random.default_rng(0).random(levels.shape)
    levels = np.where((held_out.target <= distribution.floor).numpy(), ties * levels, levels)
    return np.where(held_out.target.isnan(), np.nan, ndtri(levels.clip(0.002, 0.998)))


def demand_ratio(outcomes: HeldOut, n_values: int) -> float:
    """The logarithm of lumpy demand over its forecast mean, as far as there is evidence for it."""
    forecast, target = outcomes
    lumpy = target.isfinite() & (forecast.frame.lump > 0)
    demand, expected = target[lumpy], calibrated(forecast, Calibration(), "mean").point[lumpy]
    if not (demand.sum() > 0 and expected.sum() > 0):
        return 0.0
    leaps = min(n_values / target.numel(), 1) / (demand / demand.sum()).square().sum()
    # Launches and outbreaks leave a shortfall that will not recur, so that side has a low limit.
    return float((demand.sum() / expected.sum()).log().clamp(-1, 0.2) * leaps / (leaps + LEAPS))


def error_ratio(outcomes: HeldOut, n_values: int) -> float:
    """The logarithm of the errors' size over their forecast size, likewise."""
    sizes = np.abs(normal_scores(outcomes, Calibration()))
    if np.isnan(sizes).all():
        return 0.0
    evidence = n_values / sizes.shape[2] ** OVERLAP
    ratio = np.nanquantile(sizes, 0.8) / ndtri(0.9)
    return float(np.log(max(ratio, 0.01)) * evidence / (evidence + ERRORS))


def expected_width(history: HeldOut, n_values: int, lumpy: float, caution: float) -> float:
    """The logarithm of the width that the whole history asks for, before the hold-out is heard.

    The mean of lumpy demand grows with the width, so that share `lumpy` asks to add up.
    """
    usual = error_ratio(history, n_values) + caution
    return usual + lumpy * (demand_ratio(history, n_values) - usual) if lumpy else usual


def corrections(logs: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """The widths [step] and the stretch [gap] that the four logarithms stand for."""
    width, trend, tails, skew = logs
    log_steps, middles = np.log(np.arange(1, horizon + 1)), (NORMAL[1:] + NORMAL[:-1]) / 2
    stretch = np.exp(tails * (np.abs(middles) - 0.7) + skew * middles)
    return np.exp(width + trend * (log_steps - log_steps.mean())), stretch


def fit_corrections(
    held_out: HeldOut, evidence: float, prior: tuple[float, ...], width: float
) -> np.ndarray:
    """The likeliest logarithms for `corrections`, given `evidence` independent errors.

    `prior` is how far each may be off, and `width` is the width's before any evidence.
    """
    (knots, frame), horizon = held_out.forecast, held_out.target.shape[2]
    known = held_out.target.isfinite().flatten().nonzero()[:, 0]
    known = known[evenly_spread(len(known), POINTS)]
    # Each point becomes a forecast of its own, of one step.
    frame = map_tensors(lambda x: x.flatten()[known // horizon, None], frame)
    knots = knots.flatten(0, 2)[known, None].double()
    median, spread = knots[..., MEDIAN], knots[..., -4] - knots[..., 3] + frame.lump + 1e-12
    errors = (frame.scaled(held_out.target.flatten()[known, None]) - median) / spread
    # Clipping moves no quantile that matters, and keeps an outlier from diluting the others.
    limit = 8 * errors.abs().quantile(0.9) + 4
    on_floor = held_out.target.flatten()[known, None] <= frame.floor
    target = (
        frame.scaled(frame.floor)
        .double()
        .where(on_floor, median + spread * errors.clamp(-limit, limit))
    )
    gaps = knots.diff()

    def surprise(logs: np.ndarray) -> tuple[float, np.ndarray]:
        given = torch.tensor(logs, requires_grad=True)
        widths, stretch = ((given @ basis).exp() for basis in bases)
        offsets = from_median(gaps * stretch) * widths[known % horizon, None, None]
        loss = (
            distribution_loss(Forecast(median[..., None] + offsets, frame), target) / spread
        ).mean()
        off = (given - torch.tensor([width, 0, 0, 0])) / torch.tensor(prior)
        unlikely = (PRIOR_TAILS + 1) / 2 * (off.square() / PRIOR_TAILS).log1p().sum()
        # Near its least, the pinball loss's logarithm is a quarter of a normal's log likelihood.
        total = 4 * evidence * (loss + 1e-4).log() + unlikely
        return total.item(), torch.autograd.grad(total, given)[0].numpy()

    units = zip(*(corrections(unit, horizon) for unit in np.eye(4)), strict=True)
    bases = [torch.from_numpy(np.log(rows)) for rows in units]
    with torch.inference_mode(False), torch.enable_grad():
        options, bounds = {"maxfun": 20, "ftol": 1e-4}, [(-9, 5), *[(-1, 1)] * 3]
        return minimize(surprise, [width, 0, 0, 0], jac=True, bounds=bounds, options=options).x


def fit_dependence(scores: np.ndarray, evidence: float) -> Dependence:
    """From normal scores [window, step], of which `evidence` windows are independent."""
    half, horizon = CORRELATED_STEPS // 2, scores.shape[1]
    steps = np.unique(
        np.r_[np.arange(min(half, horizon)), np.linspace(0, horizon - 1, half)].astype(int)
    )
    known, scores = np.isfinite(scores[:, steps]).astype(float), np.nan_to_num(scores[:, steps])
    energy = (scores**2).T @ known
    found = scores.T @ scores / np.sqrt(energy * energy.T).clip(min=1e-12)
    counts = known.T @ known / len(known) * evidence
    found = (counts * found + Dependence().correlation(steps + 1)) / (counts + 1)
    if horizon == 1:
        return Dependence()
    expected = Dependence(*DEPENDENCES.T[..., None, None]).correlation(steps + 1)
    misfit = ((counts + 1) * (expected - found) ** 2).sum((1, 2))
    return Dependence(*DEPENDENCES[misfit.argmin()].tolist())


@torch.no_grad()
def calibrate(model: Model, windows: AnyWindows, n_errors: int, history: Windows) -> Calibration:
    """From held-out `windows`, which stand for `n_errors` distinct values, and all windows."""
    if not len(windows):
        return Calibration()
    held_out, task = held_out_forecasts(model, windows), model.spec.task
    if held_out.target.isnan().all():
        return Calibration()
    evidence = 1 / (task.horizon**OVERLAP / n_errors + 1 / MOST_EVIDENCE)
    as_shipped = model.spec.settings.pretrained and tunes_readout(model) and not model.spec.ridge
    caution = CAUTION / (1 + n_errors / task.horizon) ** 0.5
    lumpy = float((held_out.forecast.frame.lump > 0).double().mean())
    whole = held_out if windows is history else held_out_forecasts(model, history)
    width = expected_width(whole, history.n_values, lumpy, caution)
    logs = fit_corrections(held_out, evidence, PRIORS[bool(as_shipped)], width)
    widths, stretch = corrections(logs, task.horizon)
    found = Calibration((tuple(widths.tolist()),), tuple(stretch.tolist()))

    scores = normal_scores(held_out, found)
    dependence = fit_dependence(scores.reshape(-1, task.horizon), n_errors / task.horizon)

    growth = Calibration.growth[0]
    if task.horizon > 2:
        knots = held_out.forecast.knots
        spreads = (knots[..., -2] - knots[..., 1]).clamp(min=1e-12).log().mean((0, 1)).numpy()
        slope = np.polyfit(np.log(np.arange(1, task.horizon + 1)), spreads + np.log(widths), 1)[0]
        growth = float(np.clip(slope, *GROWTH))
    return Calibration(found.widths, found.stretch, (growth,), tuple(dependence))
