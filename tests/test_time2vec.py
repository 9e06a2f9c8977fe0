"""The Time2Vec paper's claims, and learned periods."""

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.base import ForecastingHorizon

from tests.helpers import each_estimator, error, fit, predict, wave
from tsformer_plugins._core.training import start
from tsformer_plugins.darts import Time2VecLSTMModel
from tsformer_plugins.sktime import InformerForecaster, Time2VecLSTMForecaster


def classify_multiples_of_seven(unit, **params):
    """A context of one step tells the network nothing but the time."""
    days = np.arange(1, 366)
    y = pd.Series((days % 7 == 0).astype(float), days * unit)
    forecaster = Time2VecLSTMForecaster(
        context_length=1, horizon=1, scaling="global", linear_path=False, random_state=0, **params
    ).fit(y.iloc[:273])
    scores = forecaster.predict(ForecastingHorizon(y.index[273:], is_relative=False))
    return forecaster, scores, ((scores > 0.5) == y.iloc[273:]).mean()


@pytest.mark.parametrize("cell", ["lstm", "tlstm1", "tlstm3"])
def test_it_learns_the_week_and_classifies_later_days(cell):
    """The frequencies start at the spectrum's peaks, so training has to show in their effect."""
    (forecaster, _, accuracy), (untrained, _, guessing) = (
        classify_multiples_of_seven(1, cell=cell, max_steps=steps) for steps in (200, 0)
    )

    def effect_of_the_week(fitted):
        periods = fitted.learned_periods()
        return periods["effect"][
            (2 * np.pi / periods["period"] - 2 * np.pi / 7).abs() < 0.002
        ].max()

    assert (accuracy, guessing < 0.9) == (1, True)
    assert effect_of_the_week(forecaster) > 3 * effect_of_the_week(untrained)


def test_gradient_descent_corrects_a_frequency_that_starts_wrong(monkeypatch):
    monkeypatch.setattr(start, "spectral_peaks", lambda *_: np.array([1 / 7.03]))

    errors = [
        abs(forecaster.learned_periods()["period"].item() - 7)
        for forecaster, _, _ in (
            classify_multiples_of_seven(1, n_frequencies=1, learning_rate=0.1, max_steps=steps)
            for steps in (0, 300)
        )
    ]

    assert errors[0] == pytest.approx(0.03, abs=1e-4)
    assert errors[1] < 0.025


def test_with_time_doubled_it_learns_period_14_and_the_same_forecast():
    (_, single, _), (forecaster, doubled, _) = (
        classify_multiples_of_seven(unit, max_steps=100) for unit in (1, 2)
    )

    assert (forecaster.learned_periods()["duration"] - 14).abs().min() < 0.03
    np.testing.assert_allclose(doubled, single)


def test_the_forecast_does_not_depend_on_the_unit_of_time():
    seconds, hours = (
        predict(fit(Time2VecLSTMForecaster, wave(freq=f, period=7))) for f in ("s", "h")
    )

    assert error(seconds, hours) < 0.05


def two_tides(t, seed=0):
    clean = np.sin(2 * np.pi * t / 7) + np.sin(2 * np.pi * t / 24.84)
    return clean, clean + 0.3 * np.random.default_rng(seed).normal(size=len(t))


@each_estimator
def test_two_periods_are_found_and_stay_in_phase(estimator):
    clean, noisy = two_tides(np.arange(2006))
    y = pd.Series(noisy, name="y")

    fitted = fit(
        estimator, y[:1000], time_encoding="time2vec", context=48, d_model=16, max_steps=150
    )

    assert sorted(fitted.learned_periods()["period"][:2]) == pytest.approx([7, 24.84], rel=0.01)
    assert error(predict(fitted, y=y[:2000]), clean[2000:]) < 0.2


@pytest.mark.parametrize("estimator", [Time2VecLSTMForecaster, Time2VecLSTMModel])
def test_time_alone_keeps_the_phase_one_training_length_later(estimator):
    clean, noisy = two_tides(np.arange(2024))
    y = pd.Series(noisy, name="y")
    settings = {"context": 1, "horizon": 24, "scaling": "global", "linear_path": False}

    fitted = fit(estimator, y[:1000], d_model=16, max_steps=300, **settings)

    assert error(predict(fitted, 24, y=y[:2000]), clean[2000:]) < 0.2


def test_periods_come_as_durations_ranked_by_effect():
    periods = fit(
        Time2VecLSTMForecaster, wave(400), linear_path=False, max_steps=100
    ).learned_periods()

    assert periods["effect"].is_monotonic_decreasing
    assert abs(periods["duration"][0] - pd.Timedelta(hours=12)) < pd.Timedelta(minutes=3)


def test_irregular_time_stamps():
    hours = np.sort(np.random.default_rng(0).uniform(0, 1500, 620))
    stamps = pd.Timestamp("2020-01-01") + pd.to_timedelta(hours, "h").round("ms")
    y = pd.Series(np.sin(2 * np.pi * hours / 24), stamps)
    fh = ForecastingHorizon(stamps[600:], is_relative=False)

    forecaster = Time2VecLSTMForecaster(random_state=0).fit(y[:600], fh=fh)

    assert forecaster.predict().index.equals(stamps[600:])
    assert error(forecaster.predict(), y[600:]) < 0.15
    assert abs(forecaster.learned_periods()["duration"][0] / pd.Timedelta(days=1) - 1) < 0.01
    with pytest.raises(ValueError, match=r"irregular.*is_relative=False"):
        forecaster.predict([1])
    with pytest.raises(ValueError, match=r"irregular.*time2vec"):
        InformerForecaster().fit(y)


def test_a_model_without_periods_says_so():
    with pytest.raises(ValueError, match="time_encoding='time2vec'"):
        fit(InformerForecaster, wave()).learned_periods()
