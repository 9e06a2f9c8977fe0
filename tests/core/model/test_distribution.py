import numpy as np
import pytest
import torch
from scipy import stats

from tests.core.build import noise
from tsformer_plugins._core.model.distribution import LEVELS, Distribution, mean_of
from tsformer_plugins._core.model.head import LEVEL_WEIGHTS, pinball, point_of
from tsformer_plugins._core.model.paths import Dependence

GRID = (np.arange(400_000) + 0.5) / 400_000


def through(knots, floor=-np.inf, **tails):
    knots = torch.as_tensor(knots).clamp(min=floor)
    return Distribution(mean_of(knots), knots, torch.tensor(floor).double(), **tails)


@pytest.mark.parametrize("tails", [3.0, 12.0])
def test_knots_of_students_t_give_students_t(tails):
    truth, levels = stats.t(tails, 5, 2), np.array([1e-4, 0.013, 0.44, 0.999])

    found = through(truth.ppf(LEVELS), tails=tails)

    np.testing.assert_allclose(found.quantiles(levels), truth.ppf(levels))
    assert (found.mean(), found.variance()) == pytest.approx((5, truth.var()))
    for value in torch.tensor([-30.0, 4.2, 50.0]).double():
        assert found.probability_below(value) == pytest.approx(truth.cdf(value))
        assert found.density(value) == pytest.approx(truth.pdf(value))


@pytest.mark.parametrize("floor", [-np.inf, 0.0])
def test_the_moments_are_those_of_the_quantile_function(floor):
    found = through(stats.gamma(2, -1.5).ppf(LEVELS), floor)

    values = found.quantiles(GRID)

    assert found.mean().item() == pytest.approx(values.mean().item(), abs=1e-4)
    assert found.variance().item() == pytest.approx(values.var().item(), rel=2e-3)
    assert values.diff().min() >= 0


def test_the_floor_has_a_chance_of_its_own():
    found = through(np.r_[np.zeros(11), 1, 2, 3, 4], 0.0)

    below = [found.probability_below(torch.tensor(x).double()) for x in (-1e-9, 0.0, 2.0)]

    assert below == pytest.approx([0, 0.8, 0.95])


def test_the_huber_centre_lies_between_the_median_and_the_mean():
    knots = torch.tensor(stats.lognorm(1).ppf(LEVELS))

    median, huber, mean = (point_of(knots, kind) for kind in ("median", "huber", "mean"))

    assert median + 0.05 < huber < mean - 0.2
    assert (median, mean) == pytest.approx((1, np.exp(0.5)), rel=0.03)


def test_the_pinball_loss_is_the_textbooks_on_quantiles_cut_at_the_floor():
    knots, target = noise(50, 15).sort().values, noise(50, seed=1).clamp(min=0)
    levels, weights = torch.tensor(LEVELS).double(), torch.tensor(LEVEL_WEIGHTS)

    def textbook(quantiles):
        errors = target[:, None] - quantiles
        return torch.maximum(levels * errors, (levels - 1) * errors) @ weights

    on_floor = target == 0
    torch.testing.assert_close(pinball(knots, target, target - 1), textbook(knots))
    cut = pinball(knots, target, 0 * target)
    torch.testing.assert_close(cut[on_floor], textbook(knots.clamp(min=0))[on_floor])


@pytest.mark.parametrize("fields", [(0, 0, 1), (2, 0.5, 0.7), (1e4, 0, 0)])
def test_paths_have_the_stated_correlation_and_uniform_levels(fields):
    dependence = Dependence(*fields)

    levels = dependence.levels((40_000, 8), np.random.default_rng(0))

    found = np.corrcoef(stats.norm.ppf(levels).T)
    np.testing.assert_allclose(found, dependence.correlation(np.arange(1, 9)), atol=0.02)
    np.testing.assert_allclose(np.quantile(levels, 0.1, axis=0), 0.1, atol=0.01)
