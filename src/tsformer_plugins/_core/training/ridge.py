"""The linear path's weights: a ridge regression, made robust by a few reweighted steps."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..data.panel import Batch
from ..data.windows import Example, Windows
from ..model.head import HUBER_DELTA
from ..model.linear_path import apply_maps
from ..model.whole import ForecastModel, Prepared
from ..networks.layers.dense import linear
from .encoded import AnyWindows
from .losses import Loss, error_size

MAX_ROWS = 16_384
MAX_VALUES = 2**24
MAX_GATHERED = 2**26
PENALTIES = (1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0, 3.0, 10.0)
REFINEMENTS = 4
# How far the regression may replace a pretrained network, and the gain that it must bring:
# this much, and this over the number of held-out windows that do not overlap.
SHARES = (0.25, 0.5, 0.75, 1.0)
LUCK = (0.02, 0.5)


class Problem(NamedTuple):
    """A regression in the series' units, of what the guide misses when every gate is 0."""

    features: Tensor  # [row, feature]
    target: Tensor  # [row, horizon]
    weight: Tensor  # [row, horizon]


def by_map(rows: Tensor, n_maps: int) -> list[Tensor]:
    """[batch, target, ...] as one [row, ...] for each of the linear path's maps."""
    return [x.contiguous() for x in rows.reshape(-1, n_maps, rows.shape[-1]).unbind(1)]


class Solver:
    """Solves one regression for any penalty, from a single eigendecomposition."""

    def __init__(self, problem: Problem, robust: bool) -> None:
        self.problem, self.robust = problem, robust
        features, _, weight = problem
        # Steps differ in which rows they lack. Each row's largest weight bounds them all, so one
        # Gram matrix serves every step, and the refinements make up the difference.
        rooted = (features * weight.amax(1, keepdim=True).sqrt()).T.contiguous()
        eigenvalues, self.basis = torch.linalg.eigh(linear(rooted, rooted).double())
        self.eigenvalues = eigenvalues.clamp(min=0)
        self.size = self.eigenvalues.mean().clamp(min=1e-12)
        self.transposed = features.T.contiguous()

    def _correlate(self, residual: Tensor) -> Tensor:
        """[row, horizon] to [horizon, feature]."""
        return linear((residual * self.problem.weight).T.contiguous(), self.transposed).double()

    def _solve(self, rotated: Tensor, penalty: float) -> Tensor:
        solution = (rotated / (self.eigenvalues + penalty * self.size)) @ self.basis.T
        return solution.to(self.transposed.dtype)

    def candidates(self) -> dict[float, Tensor]:
        """Unrefined weights [horizon, feature] for each penalty."""
        rotated = self._correlate(self.problem.target) @ self.basis
        return {penalty: self._solve(rotated, penalty) for penalty in PENALTIES}

    def solve(self, penalty: float) -> Tensor:
        features, target, _ = self.problem
        weights = features.new_zeros(target.shape[1], features.shape[1])
        for refinement in range(1 + REFINEMENTS):
            residual = target - linear(features, weights)
            if refinement and self.robust:
                inside = (residual.abs() < HUBER_DELTA).float().mean().clamp(min=0.25)
                residual = residual.clamp(-HUBER_DELTA, HUBER_DELTA) / inside
            gradient = self._correlate(residual) - penalty * self.size * weights
            weights = weights + self._solve(gradient @ self.basis, penalty)
        return weights


class Ridge:
    """Chooses the penalty on held-out windows, and then solves on any windows."""

    def __init__(self, model: ForecastModel, loss: str | None) -> None:
        assert model.linear_path is not None
        self.model, self.path = model, model.linear_path
        self.loss = Loss(loss, model.spec.task.point)
        self.robust = loss not in ("mse", "gaussian")
        self.penalties = [0.3] * len(self.path.weight)
        self.solution = torch.zeros_like(self.path.weight)

    def _examples(self, windows: AnyWindows, n_rows: int) -> list[Tensor]:
        """Batches of described windows, with at most `n_rows` rows for each map in all."""
        (n_maps, horizon, n_features), task = self.path.weight.shape, self.model.spec.task
        columns = windows.columns_per_window
        n_rows = min(n_rows * n_maps, MAX_VALUES // (n_features + horizon))
        per_window = (columns + task.n_covariates) * (task.context_length + horizon)
        n_windows = max(min(n_rows // columns, MAX_GATHERED // per_window), 1)
        return list(windows.evenly_chosen(n_windows).split(max(2**17 // per_window, 1)))

    def _prepared(self, example: Example) -> tuple[Prepared, Tensor]:
        """Also gives the regressors [batch, target, feature]."""
        batch = example.batch
        raw = isinstance(batch, Batch)
        prepared = self.model.prepare(batch, self.path)[0] if raw else batch.prepared
        assert prepared.regressors is not None
        return prepared, prepared.regressors

    def _problem(self, example: Example) -> Problem:
        """With rows [batch, target]."""
        prepared, regressors = self._prepared(example)
        size = error_size(prepared.frame, example.unit)
        missed = prepared.frame.scaled(example.target) - self.model.guided(prepared)
        return Problem(regressors * size, missed.nan_to_num(0, 0, 0) * size, example.weight)

    def _problems(self, windows: AnyWindows, n_rows: int) -> list[Problem]:
        parts = [self._problem(windows.gather(d)) for d in self._examples(windows, n_rows)]
        fields = (by_map(torch.cat(x), len(self.penalties)) for x in zip(*parts, strict=True))
        return [Problem(*tensors) for tensors in zip(*fields, strict=True)]

    def _error(self, residual: Tensor, weight: Tensor) -> float:
        return float(((residual.abs() if self.robust else residual.square()) * weight).sum())

    @torch.no_grad()
    def solve(self, windows: AnyWindows, held_out: AnyWindows | None = None) -> Tensor:
        """Weights [map, horizon, feature]. With `held_out`, the penalties are chosen anew."""
        tests = None if held_out is None else self._problems(held_out, MAX_ROWS // 8)
        solution = torch.empty_like(self.path.weight)
        for number, problem in enumerate(self._problems(windows, MAX_ROWS)):
            solver = Solver(problem, self.robust)
            if tests is not None:
                self.penalties[number] = self._choose(solver, tests[number])
            solution[number] = solver.solve(self.penalties[number])
        return solution

    def _choose(self, solver: Solver, test: Problem) -> float:
        errors = {
            penalty: self._error(test.target - linear(test.features, weights), test.weight)
            for penalty, weights in solver.candidates().items()
        }
        return min(errors, key=errors.__getitem__)

    @torch.no_grad()
    def best_share(self, weights: Tensor, held_out: AnyWindows, n_windows: float) -> float:
        """How far the regression should replace the model's own forecast: 0 if it does not pay."""
        errors = dict.fromkeys((0.0, *SHARES), 0.0)
        for example in map(held_out.gather, self._examples(held_out, MAX_ROWS // 8)):
            (prepared, regressors), forecast = self._prepared(example), self.model(example.batch)
            theirs = self.model.guided(prepared) + apply_maps(regressors, weights)
            for share in errors:
                knots = forecast.knots + share * (theirs - forecast.median)[..., None]
                loss = self.loss(forecast._replace(knots=knots), example)
                errors[share] += float(loss * example.weight.sum())
        best = min(errors, key=errors.__getitem__)
        return (
            best
            if errors[best] < errors[0] - (LUCK[0] + LUCK[1] / n_windows) * abs(errors[0])
            else 0.0
        )

    def start(self, windows: AnyWindows, held_out: AnyWindows | None) -> None:
        """Set the path to the solution on `windows`, with its penalties chosen on `held_out`."""
        if held_out is None and isinstance(windows, Windows):
            self.solve(*windows.split_somehow())
        self.solution = self.solve(windows, held_out)
        self.path.set_to(self.solution, 1.0)

    def join(self, windows: AnyWindows, held_out: AnyWindows, n_windows: float) -> "Ridge | None":
        """Give a pretrained model that lacks it the path, if that pays on `held_out`."""
        self.solution = self.solve(windows, held_out)
        if not (share := self.best_share(self.solution, held_out, n_windows)):
            return None
        self.path.set_to(self.solution, share)
        self.model.set_linear_path(self.path)
        return self

    @torch.no_grad()
    def solve_again(self, windows: AnyWindows) -> None:
        """The network has learned to correct the old solution, so only the difference is added."""
        self.path.weight.add_(self.path.share * (self.solve(windows) - self.solution))


def start_linear_path(model: ForecastModel, loss: str | None, windows: Windows) -> None:
    """For a fit that sets nothing aside: solve on `windows`, and keep the path only if it pays."""
    if model.linear_path is None or not len(windows):
        return
    ridge = Ridge(model, loss)
    if not model.spec.settings.pretrained:
        ridge.start(windows, None)
        return
    training, held_out = windows.split_somehow()
    horizon = model.spec.task.horizon
    if held_out and ridge.join(training, held_out, held_out.n_values / horizon):
        ridge.solve_again(windows)
    else:
        model.set_linear_path(None)
