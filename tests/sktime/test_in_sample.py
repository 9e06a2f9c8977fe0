"""Forecasts within the training data, and the tools of sktime that need them."""

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.base import ForecastingHorizon
from sktime.forecasting.naive import NaiveForecaster
from sktime.forecasting.reconcile import ReconcilerForecaster
from sktime.forecasting.residual_booster import ResidualBoostingForecaster
from sktime.transformations.detrend import Detrender

from tests.helpers import FH, RIDGE, error, panel, small, wave
from tsformer_plugins.sktime import PyraformerForecaster

LONG = wave(1306).to_period()


def untrained(**params):
    return small(PyraformerForecaster, **RIDGE | params)


def absolute(index):
    return ForecastingHorizon(index, is_relative=False)


def test_they_reach_the_whole_series():
    fitted = untrained().fit(LONG)

    result = fitted.predict(absolute(LONG.index))

    assert result.iloc[0] == LONG.iloc[0]
    assert error(result[24:], LONG[24:]) < 0.06
    np.testing.assert_allclose(fitted.predict_residuals(LONG), LONG - result, atol=1e-5)
    assert np.isfinite(fitted.predict_interval(absolute(LONG.index))).all(axis=None)


def test_the_first_observation_of_each_series_and_column_stands_in_for_its_past():
    y = pd.DataFrame({"early": wave(), "late": wave(seed=1).mask(np.arange(150) < 40)})
    y = pd.concat({"a": y, "b": 3 * y[10:]})

    residuals = untrained().fit(y).predict_residuals(y)

    assert residuals.isna().equals(y.isna())
    assert not residuals.groupby(level=0).first().any(axis=None)


def test_irregular_time_stamps_have_every_residual():
    y = wave().set_axis(np.random.default_rng(0).integers(5, 50, 150).cumsum())

    assert untrained(time_encoding="time2vec").fit(y).predict_residuals(y).notna().all()


def test_mint_shrinks():
    y = panel({key: wave(seed=seed).to_period() for seed, key in enumerate("abc")})

    shrunk = ReconcilerForecaster(untrained(), method="mint_shrink").fit(y, fh=FH)
    plain = ReconcilerForecaster(untrained(), method="mint_cov").fit(y, fh=FH)

    assert shrunk.residuals_.notna().all(axis=None)
    assert not np.allclose(shrunk.error_cov_matrix_, plain.error_cov_matrix_, rtol=1e-3)
    assert error(shrunk.predict().loc["a"], wave(156, noise=0)[150:]) < 0.1


def test_the_forecaster_detrends():
    assert Detrender(untrained()).fit_transform(LONG).abs().mean(skipna=False) < 0.06


@pytest.mark.parametrize("role", ["booster", "pipeline"])
def test_composites_of_a_long_series(role):
    booster = ResidualBoostingForecaster(untrained(), NaiveForecaster("mean"))
    fitted = (booster if role == "booster" else Detrender() * untrained()).fit(LONG[:-6], fh=FH)

    assert error(fitted.predict(), LONG[-6:]) < 0.1
    if role == "pipeline":
        assert fitted.predict_residuals(LONG[:-6]).abs().mean(skipna=False) < 0.06


def test_rows_that_format_1_did_not_save_are_not_made_up():
    fitted = untrained().fit(LONG[1000:])
    state = fitted.__getstate__()
    state["_history"]["forgotten"] = fitted._history.target.ticks[:1] - 1
    fitted.__setstate__(state)

    assert fitted.predict([-200]).iloc[0] == pytest.approx(LONG.iloc[-201], abs=0.2)
    with pytest.raises(ValueError, match="earlier version"):
        fitted.predict([-400])
