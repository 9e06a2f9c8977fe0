import numpy as np
import pandas as pd
import pytest

from tests.helpers import each_estimator, each_framework, error, fit, predict, wave

N = 400


def driver(seed=0):
    return pd.Series(np.random.default_rng(seed).normal(size=N + 30), wave(N + 30).index, name="x")


def errors(estimator, y, **covariates):
    """The error with and without the covariates, over four cutoffs."""
    results = []
    for given in (covariates, {}):
        fitted = fit(estimator, y[:N], **given, max_steps=30)
        cutoffs = range(N, N + 24, 6)
        results.append(
            np.mean([error(predict(fitted, y=y[:t], **given), y[t : t + 6]) for t in cutoffs])
        )
    return results


@each_estimator
def test_a_known_covariate_halves_the_error(estimator):
    x = driver()

    informed, blind = errors(estimator, wave(N + 30) + 2 * x, future=1e6 + 1e-3 * x)

    assert informed < 0.25 * blind


@each_estimator
def test_a_leading_past_covariate_halves_the_error(estimator):
    x = driver()

    informed, blind = errors(estimator, wave(N + 30) + 2 * x.shift(8).fillna(0), past=x)

    assert informed < 0.35 * blind


@each_framework
def test_a_rare_event_is_forecast_although_the_context_has_none(estimator):
    event = pd.Series(np.arange(N + 30) % 67 == 1, wave(N + 30).index, name="event").astype(float)
    y = wave(N + 30) + 20 * event

    result = predict(fit(estimator, y[:N], future=event))

    assert event[N : N + 6].sum() == 1
    assert error(result, y[N : N + 6]) < 0.5


@each_framework
@pytest.mark.parametrize("linear_path", [True, False])
def test_the_network_learns_a_nonlinear_effect(estimator, linear_path):
    x = driver()
    y = 10 + x.abs().rename("y")
    fitted = fit(
        estimator, y[:N], future=x, linear_path=linear_path, max_steps=300, d_model=16, context=96
    )

    assert error(predict(fitted, 24), y[N : N + 24]) < 0.5 * error(
        np.full(24, y.mean()), y[N : N + 24]
    )


@each_framework
def test_future_values_of_a_past_covariate_change_nothing(estimator):
    y, x = wave(N), driver()
    changed = x.where(np.arange(N + 30) < N, 1e6)

    first, second = (predict(fit(estimator, y, past=p), past=p) for p in (x, changed))

    np.testing.assert_array_equal(first, second)


@each_framework
def test_covariates_are_scaled_from_the_training_data_alone(estimator):
    y, x = wave(N), driver()
    changed = x.where(np.arange(N + 30) < N + 6, 1e6)

    first, second = (predict(fit(estimator, y, future=f)) for f in (x, changed))

    np.testing.assert_array_equal(first, second)


@each_framework
def test_each_target_has_its_own_response(estimator):
    x = driver()
    y = pd.DataFrame({"up": wave(N + 30) + 2 * x, "down": wave(N + 30, seed=1) - 2 * x})

    assert error(predict(fit(estimator, y[:N], future=x)), y[N : N + 6]) < 0.3
