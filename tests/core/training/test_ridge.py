import numpy as np
import torch

from tests.core.build import noise
from tsformer_plugins._core.training.ridge import Problem, Solver

FEATURES, TRUE = noise(400, 6), noise(3, 6, seed=1)


def solve(target, weight, loss, penalty=1e-6):
    return Solver(Problem(FEATURES, target, weight), robust=loss == "huber").solve(penalty)


def test_it_is_the_closed_form_ridge_solution():
    target = FEATURES @ TRUE.T + noise(400, 3, seed=2)
    gram = FEATURES.T @ FEATURES
    penalty = 0.5 * gram.trace() / 6 * torch.eye(6).double()

    closed = np.linalg.solve(gram + penalty, FEATURES.T @ target).T

    np.testing.assert_allclose(solve(target, torch.ones_like(target), "mse", 0.5), closed)


def test_missing_targets_are_not_fitted_as_zeros():
    weight = (noise(400, 3, seed=2) > -0.6).double()

    assert (solve(FEATURES @ TRUE.T * weight, weight, "mse") - TRUE).abs().max() < 0.02


def test_the_robust_fit_resists_outliers():
    target = FEATURES @ TRUE.T
    target[::40] += 20
    errors = [(solve(target, torch.ones_like(target), k) - TRUE).norm() for k in ("huber", "mse")]

    assert errors[0] < 0.2 * errors[1]
