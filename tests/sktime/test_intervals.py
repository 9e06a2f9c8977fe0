import numpy as np
import pandas as pd
import pytest

from tests.helpers import FH, each_forecaster, fit, one_forecaster, panel, small, wave


@each_forecaster
@pytest.mark.parametrize("loss", [None, "gaussian"])
def test_intervals_cover_random_walks_within_and_beyond_the_horizon(forecaster, loss):
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(300, 124)).cumsum(1) * rng.lognormal(0, 3, (300, 1))
    y = panel({i: pd.Series(walk[:100]) for i, walk in enumerate(walks)})
    fitted = small(forecaster, loss=loss, max_steps=40).fit(y)

    lower, upper = (
        fitted.predict_interval(range(1, 25), coverage=0.8).to_numpy().T.reshape(2, 300, 24)
    )

    inside = (lower < walks[:, 100:]) & (walks[:, 100:] < upper)
    assert inside[:, :6].mean() == pytest.approx(0.8, abs=0.05)
    assert inside[:, 6:].mean() == pytest.approx(0.8, abs=0.08)
    assert (np.diff((upper - lower)[:, 5:]) > 0).all()


@one_forecaster
def test_all_views_of_the_distribution_agree(forecaster):
    fitted = fit(forecaster, pd.DataFrame({"a": wave(), "b": 100 * wave(seed=1)}))
    levels = [0.001, 0.05, 0.3, 0.5, 0.512, 0.95, 0.999]

    quantiles, distribution = fitted.predict_quantiles(FH, alpha=levels), fitted.predict_proba(FH)

    assert (np.diff(quantiles["b"]) > 0).all()
    np.testing.assert_allclose(distribution.mean(), fitted.predict(FH))
    np.testing.assert_allclose(distribution.cdf(quantiles.xs(0.3, axis=1, level=1)), 0.3)
    assert distribution.iat[2, 1].ppf(0.95) == pytest.approx(quantiles["b", 0.95].iloc[2])
    np.testing.assert_allclose(
        distribution.iloc[[4, 1], [1]].var(), distribution.var().iloc[[4, 1], [1]]
    )
    np.testing.assert_allclose(fitted.predict_interval(FH)["a"], quantiles["a"][[0.05, 0.95]])
    np.testing.assert_allclose(distribution.quantile(levels), quantiles)
    np.testing.assert_allclose(distribution.var(), fitted.predict_var(FH))


@each_forecaster
def test_the_variance_is_of_the_size_of_the_noise(forecaster):
    deviation = np.sqrt(fit(forecaster, 1000 * wave(1500, noise=0.2)).predict_var(FH))

    assert deviation.stack().between(140, 320).all()


@each_forecaster
def test_a_flat_stretch_does_not_collapse_the_interval(forecaster):
    y = 0 * wave(300) + 5 * (np.random.default_rng(0).random(300) < 0.2) * (np.arange(300) < 275)

    assert (np.diff(fit(forecaster, y).predict_interval(FH)) > 0).all()


@each_forecaster
def test_a_single_step_with_a_learned_mean_and_spread(forecaster):
    rng = np.random.default_rng(0)
    stormy = pd.Series(rng.random(1002) < 0.5, name="stormy")
    y = pd.Series(rng.normal(size=1002) * np.where(stormy, 5, 1))
    fitted = small(forecaster, horizon=1, loss="gaussian", max_steps=250).fit(
        y[:1000], stormy[:1000].to_frame()
    )

    calm, storm = (
        fitted.predict_var([1], pd.DataFrame({"stormy": flag}, [1000])).iloc[0, 0]
        for flag in (False, True)
    )

    assert storm > 6 * calm
