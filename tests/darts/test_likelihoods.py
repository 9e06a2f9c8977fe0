import numpy as np
import pandas as pd
import pytest
from darts.utils import likelihood_models as likelihoods

from tests.helpers import as_darts, each_model, error, fit, small, wave
from tsformer_plugins.darts import PyraformerModel

RNG = np.random.default_rng(0)
N = 1500


@each_model
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_gaussian_parameters_are_in_the_users_units(model, unit):
    y = unit * wave(806, noise=0.2)
    fitted = fit(model, y[:800], likelihood=likelihoods.GaussianLikelihood(), max_steps=100)

    mean, deviation = fitted.predict(6, predict_likelihood_parameters=True).values().T / unit
    samples = fitted.predict(6, num_samples=500).all_values()[:, 0] / unit

    assert error(mean, wave(806, noise=0)[800:]) < 0.12
    assert deviation == pytest.approx(0.21, rel=0.35)
    assert samples.std(1) == pytest.approx(deviation, rel=0.15)


@each_model
def test_quantiles_do_not_cross_and_bracket_the_noise(model):
    quantiles = likelihoods.QuantileRegression([0.1, 0.5, 0.9])
    fitted = fit(model, 1000 * wave(800, noise=0.2), likelihood=quantiles, max_steps=100)

    low, middle, high = fitted.predict(6, predict_likelihood_parameters=True).values().T

    assert ((low < middle) & (middle < high)).all()
    assert high - low == pytest.approx(2 * 1.28 * 210, rel=0.35)


@pytest.mark.parametrize(
    ("name", "draws"),
    [
        ("Poisson", RNG.poisson(400, N)),
        ("NegativeBinomial", RNG.negative_binomial(5, 0.05, N)),
        ("Geometric", RNG.geometric(0.02, N) - 1),
        ("Bernoulli", RNG.random(N) < 0.3),
        ("ContinuousBernoulli", RNG.random(N)),
        ("Beta", RNG.beta(8, 2, N)),
        ("Exponential", RNG.exponential(1e4, N)),
        ("Gamma", RNG.gamma(9, 1e3, N)),
        ("HalfNormal", np.abs(RNG.normal(0, 300, N))),
        ("LogNormal", RNG.lognormal(8, 0.3, N)),
        ("Weibull", 500 * RNG.weibull(3, N)),
        ("Laplace", RNG.laplace(1e3, 50, N)),
        ("Gumbel", RNG.gumbel(1e3, 50, N)),
        pytest.param(
            "Cauchy",
            1e3 + 5 * RNG.standard_cauchy(N).clip(-30, 30),
            marks=pytest.mark.xfail(
                raises=AssertionError,
                strict=True,
                reason="such tails move the level, and widen the middle",
            ),
        ),
    ],
)
def test_each_likelihood_recovers_its_distribution_despite_gaps(name, draws):
    y = pd.Series(draws, dtype=float, name="y").mask(np.arange(N) % 50 == 7)
    likelihood = getattr(likelihoods, f"{name}Likelihood")()
    fitted = fit(PyraformerModel, y, context=96, likelihood=likelihood, max_steps=100)

    contexts = [as_darts(y[:end]) for end in range(100, N, 100)]
    samples = [result.all_values() for result in fitted.predict(6, contexts, num_samples=50)]

    expected = np.quantile(draws.astype(float), [0.2, 0.5, 0.8])
    assert np.quantile(samples, [0.2, 0.5, 0.8]) == pytest.approx(
        expected, abs=0.25 * np.ptp(expected)
    )
    if name != "Cauchy":  # which has no mean
        assert np.mean(samples) == pytest.approx(draws.mean(), abs=0.12 * draws.std())


def test_dirichlet_samples_are_shares():
    y = pd.DataFrame(RNG.dirichlet([6, 3, 1], 400), columns=list("abc"))
    fitted = fit(PyraformerModel, y, likelihood=likelihoods.DirichletLikelihood())

    samples = fitted.predict(3, num_samples=400).all_values()

    np.testing.assert_allclose(samples.sum(1), 1)
    assert samples.mean((0, 2)) == pytest.approx([0.6, 0.3, 0.1], abs=0.12)


def test_a_prior_is_read_in_the_users_units():
    likelihood = likelihoods.GaussianLikelihood(prior_sigma=500.0, prior_strength=100)
    fitted = fit(PyraformerModel, 1000 * wave(400), likelihood=likelihood, max_steps=150)

    assert fitted.predict(6, predict_likelihood_parameters=True).values()[:, 1] == pytest.approx(
        500, rel=0.2
    )


def test_a_constant_series_with_a_likelihood():
    fitted = fit(PyraformerModel, 0 * wave() + 500, likelihood=likelihoods.GaussianLikelihood())

    np.testing.assert_allclose(fitted.predict(6, num_samples=20).all_values(), 500, atol=0.01)


@each_model
def test_mc_dropout_varies_the_forecast_only_when_asked(model):
    y = 1000 * wave(156)
    fitted = small(model, dropout=0.3, max_steps=40).fit(as_darts(y[:150]))

    samples = fitted.predict(6, num_samples=50, mc_dropout=True).all_values()[:, 0]

    assert fitted.supports_probabilistic_prediction
    assert (samples.std(1) > 0.01).all()
    assert error(samples.mean(1), y[150:]) < 100
    assert fitted.predict(6) == fitted.predict(6)
    assert not fit(model, y, dropout=0.0).supports_probabilistic_prediction
