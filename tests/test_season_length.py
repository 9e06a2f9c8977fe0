"""Periods that the user names become seasons, or else waves."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import error, fit, predict, wave
from tsformer_plugins.darts import Time2VecLSTMModel
from tsformer_plugins.sktime import Time2VecLSTMForecaster

both_frameworks = pytest.mark.parametrize("estimator", [Time2VecLSTMForecaster, Time2VecLSTMModel])


@both_frameworks
def test_periods_that_are_fractional_or_longer_than_the_context_are_forecast(estimator):
    periods, angle = (7, 29.53, 200), 2 * np.pi * np.arange(840)
    clean = 100 + sum(10 * np.sin(angle / p) + 4 * np.cos(2 * angle / p) for p in periods)
    y = pd.Series(clean + np.random.default_rng(0).normal(size=840))[:-40]

    told, untold = (
        predict(fit(estimator, y, context=28, horizon=20, season_length=given, max_steps=0), 40)
        for given in (periods, None)
    )

    assert error(told, clean[-40:]) < 1
    assert error(untold, clean[-40:]) > 3


@pytest.mark.parametrize(
    ("given", "seasons", "longest_wave"),
    [
        (1, (), None),
        (np.int64(5), (5,), None),
        ([12.0, 5, 5], (5, 12), None),
        ((5, 12, 17), (5, 12), 17),
        (6.5, (), 6.5),
        ((5, 25), (5,), 25),
    ],
)
def test_the_two_shortest_whole_periods_in_the_context_are_seasons(given, seasons, longest_wave):
    task = fit(Time2VecLSTMForecaster, wave(), season_length=given, max_steps=0)._model.spec.task

    assert task.seasons == seasons
    assert max(task.waves, default=None) == longest_wave
    assert not set(task.waves) & {5, 2.5}


@both_frameworks
@pytest.mark.parametrize("given", [0, -7, 1.5, np.nan, np.inf, True, "7", (7, 0), 151, (7, 1e300)])
def test_an_impossible_period_is_refused(estimator, given):
    with pytest.raises(ValueError, match=r"season_length(=.* is not valid| has the period 1)"):
        fit(estimator, wave(150), season_length=given)


def test_a_slow_wave_is_found_under_noise():
    clean = 100 + 10 * np.sin(2 * np.pi * np.arange(900) / 200)
    y = pd.Series(clean + 4 * np.random.default_rng(0).normal(size=900))[:-100]

    fitted = fit(Time2VecLSTMForecaster, y, context=96, horizon=100, season_length=200, max_steps=0)

    assert error(predict(fitted, 100), clean[-100:]) < 2
