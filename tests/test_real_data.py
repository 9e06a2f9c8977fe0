"""Data as users hold it, through all six estimators."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import each_estimator, each_framework, error, fit, forecast, predict, wave

Y = wave(156)
TRAIN, TEST = Y[:150], Y[150:]
HOLES = {
    "scattered": np.arange(150) % 5 == 2,
    "long block": (np.arange(150) > 40) & (np.arange(150) < 90),
    "start": np.arange(150) < 40,
    "very end": np.arange(150) >= 146,
}


@each_estimator
@pytest.mark.parametrize("where", HOLES)
def test_missing_values_are_masked(estimator, where):
    x = wave(156, period=5, seed=1).rename("x")
    holes = np.r_[HOLES[where], [False, True] * 3]

    result = forecast(
        estimator, TRAIN.mask(HOLES[where]), past=x.rename("p").mask(holes), future=x.mask(holes)
    )

    assert error(result, TEST) < 0.25


@each_framework
def test_missing_values_at_prediction_time(estimator):
    y = wave(206)
    recent = y[:200].mask(np.isin(np.arange(200), [185, 198, 199]))

    assert error(predict(fit(estimator, y[:150]), y=recent), y[200:]) < 0.15


@each_framework
def test_a_context_that_is_all_missing_falls_back_on_the_last_observation(estimator):
    result = forecast(estimator, TRAIN.mask(np.arange(150) >= 110))

    np.testing.assert_allclose(result, TRAIN.iloc[109])


@each_framework
def test_constant_columns_stay_constant_beside_a_varying_one(estimator):
    result = forecast(estimator, pd.DataFrame({"y": TRAIN, "flat": 500.0, "zero": 0.0}))

    assert result[:, 1:].tolist() == [[500, 0]] * 6
    assert error(result[:, 0], TEST) < 0.1
    assert forecast(estimator, 0 * TRAIN + 500).tolist() == [[500]] * 6


@each_framework
def test_a_mostly_zero_series_stays_in_its_range(estimator):
    result = forecast(estimator, 0 * TRAIN + 5 * (np.random.default_rng(0).random(150) < 0.08))

    assert np.abs(result).max() < 2


@each_framework
def test_a_series_that_is_flat_for_a_window_and_then_moves(estimator):
    assert error(forecast(estimator, TRAIN.where(np.arange(150) > 60, 10.0)), TEST) < 0.2


@each_framework
@pytest.mark.parametrize(("exponent", "shift"), [(-9, 3.0), (2, -100.0), (12, 57.0)])
def test_any_units_give_the_same_forecast(estimator, exponent, shift):
    a = 10.0**exponent

    result = forecast(estimator, a * TRAIN + a * shift, nonnegative=False)

    np.testing.assert_allclose(
        result / a - shift, forecast(estimator, TRAIN, nonnegative=False), atol=2e-3
    )
    np.testing.assert_allclose(
        forecast(estimator, a * TRAIN) / a, forecast(estimator, TRAIN), atol=2e-3
    )


@each_framework
@pytest.mark.parametrize("scaling", ["window", "global"])
def test_a_small_signal_on_a_huge_level_survives(estimator, scaling):
    assert error(forecast(estimator, 1e9 + TRAIN, scaling=scaling) - 1e9, TEST) < 0.1


@each_framework
@pytest.mark.parametrize("channels", ["independent", "mixed"])
def test_a_column_in_huge_units_does_not_drown_the_others(estimator, channels):
    y = pd.DataFrame({"y": TRAIN, "other": wave(period=7, seed=1)})

    result = forecast(estimator, y * [1, 1e12], channels=channels)

    np.testing.assert_allclose(
        result / [1, 1e12], forecast(estimator, y, channels=channels), atol=2e-3
    )


@each_framework
@given(st.integers(0, 1000), st.floats(0, 0.6), st.integers(1, 40))
def test_any_missing_values_and_any_horizon_give_a_finite_forecast(estimator, seed, share, n):
    fitted = fit(estimator, TRAIN.mask(np.random.default_rng(seed).random(150) < share))

    result = predict(fitted, n)

    assert np.abs(result - 10).max() < 3
    np.testing.assert_allclose(result[:1], predict(fitted, 1))


@each_framework
@pytest.mark.parametrize(
    "dtype", ["int32", "Int64", "Float64", "float32", "int64[pyarrow]", "double[pyarrow]"]
)
def test_number_formats_give_the_same_forecast(estimator, dtype):
    y, x = (100 * TRAIN).round(), wave(156, period=5).rename("x")

    result = forecast(estimator, y.astype(dtype), future=x)

    np.testing.assert_allclose(result, forecast(estimator, y, future=x), rtol=1e-6)


@each_framework
def test_columns_in_another_order_are_matched_by_name(estimator):
    y = pd.DataFrame({3: TRAIN, 1: 50 * wave(period=7)})
    x = pd.DataFrame({7: wave(156, period=5), 8: 9 * wave(156, period=9)})
    fitted = fit(estimator, y, future=x, channels="mixed", linear_path=False)

    result = predict(fitted, y=y[[1, 3]], future=x[[8, 7]])

    np.testing.assert_allclose(np.sort(result), np.sort(predict(fitted)), rtol=1e-6)
    # darts answers in the order asked, and sktime in the order fitted.
    assert (result[0, 0] > 100) == ("Model" in estimator.__name__)


@each_framework
@pytest.mark.parametrize(
    "freq", ["s", "15min", "7h", "D", "B", "C", "bh", "2W-TUE", "SMS", "ME", "BMS", "QS", "YE"]
)
def test_every_frequency_and_dates_before_1970(estimator, freq):
    y = wave(156, freq, "1850-01-01")

    assert error(forecast(estimator, y[:150]), y[150:]) < 0.12


@each_framework
def test_an_index_without_freq_and_integer_years(estimator):
    bare = TRAIN.set_axis(pd.DatetimeIndex(TRAIN.index.to_numpy()))

    np.testing.assert_array_equal(forecast(estimator, bare), forecast(estimator, TRAIN))
    assert error(forecast(estimator, TRAIN.set_axis(np.arange(1870, 2020))), TEST) < 0.12


@each_estimator
def test_a_series_shorter_than_the_context(estimator):
    y = wave(66)

    assert error(forecast(estimator, y[:60], context=200), y[60:]) < 0.3


@each_estimator
@pytest.mark.parametrize("lengths", [{"horizon": 1}, {"context": 1}, {"context": 1, "horizon": 1}])
def test_lengths_of_one(estimator, lengths):
    assert np.abs(forecast(estimator, TRAIN, batch_size=1, **lengths) - 10).max() < 1.5
