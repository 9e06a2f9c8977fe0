"""The linear path's starting weights: a ridge regression, made robust by a few reweighted steps."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..data.panel import Panel
from ..data.statistics import series_means
from ..data.windows import Windows
from ..model.baselines import PRIORS
from ..model.whole import Forecast, ForecastModel
from ..networks.layers.dense import linear
from .losses import HUBER_DELTA, pointwise, relative

MAX_ROWS = 16_384
MAX_VALUES = 2**24
MAX_GATHERED = 2**26
PENALTIES = (1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0, 3.0, 10.0)
REFINEMENTS = 4
# Over a doubling of the steps ahead, a trend doubles. Much more than that is exponential.
MAX_GROWTH = 2.5


class Problem(NamedTuple):
    """A regression in the series' units."""

    features: Tensor  # [row, feature]
    target: Tensor  # [row, horizon]
    weight: Tensor  # [row, horizon]


class Shrinkage(NamedTuple):
    """How hard the weights are pulled, and towards which simple forecast."""

    penalty: float
    prior: str


@torch.no_grad()
def problems(model: ForecastModel, windows: Windows, at_most: int = MAX_ROWS) -> list[Problem]:
    """One regression for each of the linear path's maps."""
    assert model.linear_path is not None
    n_maps, horizon, n_features = model.linear_path.weight.shape
    columns = windows.columns_per_window
    n_rows = min(at_most * n_maps, MAX_VALUES // (n_features + horizon))
    per_window = (columns + len(windows.panel.covariates)) * (windows.task.context_length + horizon)
    n_windows = max(min(n_rows // columns, MAX_GATHERED // per_window), 1)
    parts = []
    for described in windows.evenly_chosen(n_windows).split(max(2**19 // per_window, 1)):
        example = windows.gather(described)
        scaled, features, effect = model.linear_path.regressors(*model.scale(example.batch))
        target, scale = relative(Forecast(features, scaled.loc, scaled.scale), example)
        parts.append((features * scale, target - effect * scale, example.weight))
    joined = [torch.cat(tensors) for tensors in zip(*parts, strict=True)]
    by_map = [x.view(-1, n_maps, x.shape[-1]).unbind(1) for x in joined]
    return [Problem(*(x.contiguous() for x in tensors)) for tensors in zip(*by_map, strict=True)]


class Solver:
    """Solves one regression for any shrinkage, from a single eigendecomposition."""

    def __init__(self, problem: Problem, priors: dict[str, Tensor], loss: str) -> None:
        self.problem, self.priors = problem, priors
        self.robust = loss in ("huber", "mae")
        features, _, weight = problem
        # Steps differ in which rows they lack. Each row's largest weight bounds them all, so one
        # Gram matrix serves every step, and the refinements make up the difference.
        rooted = (features * weight.amax(1, keepdim=True).sqrt()).T.contiguous()
        eigenvalues, self.basis = torch.linalg.eigh(linear(rooted, rooted).double())
        self.eigenvalues = eigenvalues.clamp(min=0)
        self.size = self.eigenvalues.mean().clamp(min=1e-12)
        self.transposed = features.T.contiguous()

    def _residual(self, weights: Tensor) -> Tensor:
        return self.problem.target - linear(self.problem.features, weights)

    def _correlate(self, residual: Tensor) -> Tensor:
        """[row, horizon] to [horizon, feature]."""
        return linear((residual * self.problem.weight).T.contiguous(), self.transposed).double()

    def _solve(self, rotated: Tensor, penalty: float) -> Tensor:
        solution = (rotated / (self.eigenvalues + penalty * self.size)) @ self.basis.T
        return solution.to(self.transposed.dtype)

    def candidates(self, name: str) -> list[tuple[Shrinkage, Tensor]]:
        """Unrefined weights [horizon, feature] for each penalty."""
        prior = self.priors[name]
        rotated = self._correlate(self._residual(prior)) @ self.basis
        return [(Shrinkage(p, name), prior + self._solve(rotated, p)) for p in PENALTIES]

    def solve(self, shrinkage: Shrinkage) -> Tensor:
        weights = prior = self.priors[shrinkage.prior]
        for refinement in range(1 + REFINEMENTS):
            residual = self._residual(weights)
            if refinement and self.robust:
                inside = (residual.abs() < HUBER_DELTA).float().mean().clamp(min=0.25)
                residual = residual.clamp(-HUBER_DELTA, HUBER_DELTA) / inside
            gradient = self._correlate(residual) - shrinkage.penalty * self.size * (weights - prior)
            weights = weights + self._solve(gradient @ self.basis, shrinkage.penalty)
        return weights


def relative_error(test: Problem, weights: Tensor) -> float:
    """The errors' standard deviation over the windows' own, from their mean absolute size."""
    errors = (test.target - linear(test.features, weights)).abs()
    scales = test.features[:, -1:]  # the constant feature, times each window's scale
    ratio = (errors * test.weight).sum() / (scales * test.weight).sum()
    return float(1.25 * ratio.nan_to_num(1, 1).clamp(1e-3, 10))


def explodes(weights: Tensor) -> bool:
    """Whether forecasts by weights [horizon, lag], fed back as context, grow exponentially.

    A fit on few windows, or on filled-in ones, can be good for one horizon and wild beyond it.
    """
    horizon, n_lags = weights.shape
    context = torch.randn(4, n_lags, generator=torch.Generator().manual_seed(0)).to(weights)
    sizes = []
    for _ in range(2):
        for _ in range(min(max(2 * n_lags // horizon, 4), 64)):
            level = context.mean(1, keepdim=True)
            context = torch.cat([context, level + (context - level) @ weights.T], 1)[:, -n_lags:]
        sizes.append(context.norm())
    return not sizes[1] <= MAX_GROWTH * sizes[0]


class Ridge:
    """Chooses the shrinkage on held-out windows, and then solves on any windows."""

    def __init__(self, model: ForecastModel, loss: str) -> None:
        assert model.linear_path is not None
        self.model, self.loss = model, loss
        path = model.linear_path
        self.n_lags = path.n_lags
        others = (0, path.weight.shape[2] - path.n_lags)
        self.priors = {
            k: torch.nn.functional.pad(w, others) for k, w in path.baselines.priors().items()
        }
        self.shrinkages = [Shrinkage(0.3, "smoothed")] * len(path.weight)

    def _solvers(self, windows: Windows) -> list[Solver]:
        return [Solver(p, self.priors, self.loss) for p in problems(self.model, windows)]

    def solve(self, windows: Windows, held_out: Windows | None = None) -> Tensor:
        """Weights [map, horizon, feature]. With `held_out`, the shrinkage is chosen anew."""
        solvers = self._solvers(windows)
        if held_out is not None:
            tests = problems(self.model, held_out, MAX_ROWS // 8)
            chosen = [self._choose(s, t) for s, t in zip(solvers, tests, strict=True)]
            self.shrinkages = [shrinkage for shrinkage, _ in chosen]
            errors = [relative_error(t, w) for t, (_, w) in zip(tests, chosen, strict=True)]
            self.model.record.ridge_error = sum(errors) / len(errors)
        return torch.stack([s.solve(k) for s, k in zip(solvers, self.shrinkages, strict=True)])

    def _choose(self, solver: Solver, test: Problem) -> tuple[Shrinkage, Tensor]:
        def error(candidate: tuple[Shrinkage, Tensor]) -> float:
            residual = test.target - linear(test.features, candidate[1])
            return float((pointwise(self.loss, residual) * test.weight).sum())

        ranked = sorted((c for name in PRIORS for c in solver.candidates(name)), key=error)
        stable = (c for c in ranked if not explodes(c[1][:, : self.n_lags]))
        return next(stable, ranked[0])


@torch.no_grad()
def covariate_effects(model: ForecastModel, panel: Panel, units: Tensor) -> Tensor:
    """Each known covariate's effect [target, future], in units of the variation that remains.

    It is estimated from step-to-step changes, in which unrelated trends do not correlate.
    """
    task = model.spec.task
    scaled = model.covariate_scaler(panel.covariates[None, task.n_past :])
    known = scaled.normalised[0].where(scaled.observed[0], torch.nan)
    series = panel.layout.series
    effects = []
    for target in panel.target / units.T[:, series]:
        usable = target.diff().isfinite() & known.diff().isfinite().any(0)
        x, y = known.diff()[:, usable].nan_to_num(), target.diff()[usable]
        gram = x @ x.T
        damping = (1e-6 * len(y) + 1e-9) + gram.diagonal() * len(x) / max(len(y), 1)
        slopes = torch.linalg.solve(gram + damping.diag(), x @ y)
        # Keep a slope to the extent that it stands out from its standard error.
        noise = (y - slopes @ x).square().sum() / max(len(y) - len(x), 1)
        variances = noise * torch.linalg.inv(gram + damping.diag()).diagonal()
        slopes = slopes * (1 - 6 * variances / slopes.square()).nan_to_num(0).clamp(min=0)
        both = torch.stack([target - slopes @ known.nan_to_num(), target])
        both = both - series_means(both, panel).T[:, series]
        remaining, total = window_deviation(both, task.context_length)
        effects.append((slopes / remaining.clamp(min=0.01 * total)).nan_to_num(0, 0, 0))
    return torch.stack(effects)


def window_deviation(values: Tensor, length: int) -> Tensor:
    """The typical standard deviation [variable] of values [variable, row] within a window."""
    windows = values.unfold(1, length, length)
    return (windows - windows.nanmean(2, keepdim=True)).square().nanmean((1, 2)).sqrt()


@torch.no_grad()
def start_linear_path(
    model: ForecastModel, loss: str, training: Windows, held_out: Windows | None
) -> Ridge | None:
    """Set the linear path to the ridge solution on `training`."""
    if model.linear_path is None or not len(training):
        return None
    if model.linear_path.effects is not None:
        model.linear_path.effects.copy_(covariate_effects(model, training.panel, training.units))
    ridge = Ridge(model, loss)
    if held_out is None:
        ridge.solve(*training.split(0.1))
    model.linear_path.weight.copy_(ridge.solve(training, held_out))
    return ridge
