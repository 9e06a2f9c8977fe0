"""Time indexes and forecasting horizons."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sktime.forecasting.base import ForecastingHorizon
from sktime.split import ExpandingWindowSplitter

from tests.helpers import FH, each_forecaster, error, fit, one_forecaster, panel, small, wave
from tsformer_plugins.sktime import PyraformerForecaster

FREQUENCIES = ["s", "15min", "h", "D", "3D", "B", "W-WED", "SME", "MS", "ME", "BME", "QE", "YS"]


def absolute(index):
    return ForecastingHorizon(index, is_relative=False)


@one_forecaster
@given(
    st.sets(st.integers(1, 40), min_size=1, max_size=5).map(sorted),
    st.sampled_from(["datetime", "period", "integer", "range"]),
)
def test_any_horizon_is_a_part_of_the_whole_forecast(forecaster, steps, kind):
    y = wave(190, "D")
    indexes = {"period": y.index.to_period(), "integer": np.arange(5, 195), "range": range(190)}
    y = y.set_axis(indexes.get(kind, y.index))
    fitted = fit(forecaster, y.iloc[:150])
    expected = fitted.predict(range(1, 41)).iloc[np.array(steps) - 1]

    assert expected.index.equals(y.index[149 + np.array(steps)])
    for fh in (steps, absolute(pd.Index(list(expected.index)))):
        pd.testing.assert_series_equal(
            fitted.predict(fh), expected, check_freq=False, check_index_type=False
        )


@pytest.mark.parametrize("freq", FREQUENCIES)
@pytest.mark.parametrize("shape", ["series", "panel"])
def test_missing_rows_are_gaps(freq, shape):
    y = wave(156, freq, "1901-01-01")
    gaps = np.isin(np.arange(150), [20, 21, 77, 140, 147])
    pack = (lambda s: s) if shape == "series" else (lambda s: panel({"a": s}))

    dropped = small(PyraformerForecaster).fit(pack(y[:150][~gaps])).predict(FH)
    masked = small(PyraformerForecaster).fit(pack(y[:150].mask(gaps))).predict(FH)

    assert dropped.index.get_level_values(-1).equals(y.index[150:])
    np.testing.assert_array_equal(dropped, masked)


@one_forecaster
def test_market_holidays_are_gaps(forecaster):
    y = wave(156, "B", period=5)

    fitted = fit(forecaster, y[:150].drop(y.index[[30, 90, 143, 146]]))

    assert error(fitted.predict(FH), y[150:]) < 0.12


@pytest.mark.parametrize("freq", ["s", "15min", "D", "W", "M", "Q", "Y"])
def test_periods_of_every_length(freq):
    y = wave(156).set_axis(pd.period_range("1850-01-01", periods=156, freq=freq))

    result = fit(PyraformerForecaster, y[:150]).predict(FH)

    assert result.index.equals(y.index[150:])
    assert error(result, y[150:]) < 0.12


@one_forecaster
@pytest.mark.parametrize("freq", ["h", "D"])
@pytest.mark.parametrize("before_end", [3, 20])
@pytest.mark.parametrize("change", ["2021-03-28 02:00", "2021-10-31 02:00"])
def test_a_clock_change_in_the_horizon_or_the_history(forecaster, freq, before_end, change):
    end = pd.Timestamp(change) + before_end * pd.Timedelta(1, freq)
    index = pd.date_range(end=end.floor(freq), periods=156, freq=freq, tz="Europe/Berlin")
    y = wave(156).set_axis(pd.DatetimeIndex(list(index)))
    if freq == "h" and before_end < 6:  # until a change shows otherwise, seasons keep local time
        y[:] = 10 + np.sin(2 * np.pi * index.hour / 12)

    result = fit(forecaster, y[:150].drop(index[5])).predict(FH)

    assert result.index.equals(index[150:])
    assert str(result.index.tz) == "Europe/Berlin"
    assert error(result, y[150:]) < 0.12


def test_calendar_features_follow_local_time():
    zoned, naive = wave(tz="Asia/Tokyo"), wave()
    first, second = (fit(PyraformerForecaster, y, linear_path=False) for y in (zoned, naive))

    np.testing.assert_array_equal(first.predict(FH), second.predict(FH))


def test_an_update_in_another_time_zone_is_converted_and_a_naive_one_refused():
    y = wave(160, tz="Europe/Berlin")
    fitted = fit(PyraformerForecaster, y[:150])

    with pytest.raises(ValueError, match="time zone"):
        fitted.update(y[150:].tz_localize(None))
    result = fitted.update(y[150:].tz_convert("UTC"), update_params=False).predict([1])

    assert str(result.index[0]) == str(y.index[-1] + pd.Timedelta(hours=1))


@pytest.mark.parametrize(
    ("freq", "stamp"), [("h", "2030-01-01 00:30"), ("D", "2030-01-01 12:00"), ("MS", "2040-01-15")]
)
def test_a_time_stamp_between_steps_is_refused(freq, stamp):
    with pytest.raises(ValueError, match="between the steps"):
        fit(PyraformerForecaster, wave(freq=freq)).predict(absolute(pd.DatetimeIndex([stamp])))


def test_a_horizon_of_durations():
    fitted = fit(PyraformerForecaster, wave())

    np.testing.assert_array_equal(
        fitted.predict(pd.to_timedelta([2, 5], "h")), fitted.predict([2, 5])
    )


@one_forecaster
def test_the_horizon_is_taken_from_fh_at_fit(forecaster):
    fitted = forecaster(max_steps=0).fit(wave(), fh=[2, 9])

    assert fitted.get_fitted_params()["horizon"] == 9
    assert len(fitted.predict()) == 2


@each_forecaster
@pytest.mark.parametrize("length", [1, 2, 3, 5])
def test_the_shortest_series(forecaster, length):
    fitted = forecaster(max_steps=5).fit(wave(length, noise=0), fh=[1, 2])

    assert fitted.predict().between(9, 13).all()
    assert np.isfinite(fitted.predict_interval()).all(axis=None)


@one_forecaster
def test_in_sample_forecasts_look_one_step_ahead(forecaster):
    y = wave()
    fitted = fit(forecaster, y)

    in_sample = fitted.predict([-20, 0, 1])
    residuals = fitted.predict_residuals(y)
    cv = ExpandingWindowSplitter([1], initial_window=129, step_length=99)
    from_earlier = fitted.update_predict(y, cv, update_params=False)

    assert in_sample.index[:2].equals(y.index[[129, 149]])
    assert in_sample.iloc[0] == pytest.approx(from_earlier.iloc[0])
    assert residuals.iloc[129] == pytest.approx(y.iloc[129] - in_sample.iloc[0], abs=1e-5)
    assert residuals.notna().all()
