"""Panels, hierarchies and the columns of X."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import FH, each_forecaster, error, fit, one_forecaster, panel, small, wave
from tsformer_plugins.sktime import PyraformerForecaster


@each_forecaster
def test_a_ragged_panel_is_one_model_with_a_cutoff_per_series(forecaster):
    whole = {"b": wave(156), "a": 1e9 * wave(126, seed=1)[30:], "c": 1e-6 * wave(146, seed=2)[120:]}
    fitted = small(forecaster).fit(panel({key: y[:-6] for key, y in whole.items()}))

    result = fitted.predict(FH)

    assert not fitted._is_vectorized
    assert result.index.names == ["id", "time"]
    for key, y in whole.items():
        assert result.loc[key].index.equals(y.index[-6:])
        assert error(result.loc[key], y[-6:]) < 0.03 * y.mean()


@one_forecaster
def test_a_panel_update_moves_only_its_series_and_may_add_one(forecaster):
    y = wave(170)
    fitted = small(forecaster).fit(panel({"a": y[:150], "b": 2 * y[:150]}))
    before = fitted.predict(FH)

    after = fitted.update(
        panel({"b": 2 * y[150:164], "new": 3 * y[:164]}), update_params=False
    ).predict(FH)

    pd.testing.assert_frame_equal(after.loc[["a"]], before.loc[["a"]])
    np.testing.assert_allclose(after.loc["new"] / 3, after.loc["b"] / 2, rtol=1e-6)
    assert error(after.loc["b"], 2 * y[164:]) < 0.2


def test_panel_rows_may_be_interleaved():
    y = panel({"a": wave(), "b": 2 * wave(seed=1)})

    by_time = small(PyraformerForecaster).fit(y.sort_index(level="time")).predict(FH)

    pd.testing.assert_frame_equal(by_time, small(PyraformerForecaster).fit(y).predict(FH))


@one_forecaster
@pytest.mark.parametrize("dtype", ["category", "object", "str", "bool", "boolean"])
def test_categorical_and_boolean_covariates(forecaster, dtype):
    y, flag = wave(306), np.random.default_rng(0).random(306) < 0.3
    y += 4 * flag
    column = flag if dtype.startswith("bool") else np.where(flag, "sale", "normal")
    X = pd.DataFrame({"kind": column}, y.index).astype(dtype)

    result = small(forecaster).fit(y[:300], X[:300]).predict(FH, X[300:])

    assert error(result, y[300:]) < 0.3


def test_an_unseen_category_is_none_of_the_known_ones():
    y = wave(156)
    X = pd.DataFrame({"kind": ["a", "b", None] * 50 + ["c"] * 6}, y.index)

    with pytest.warns(match="'kind'"):
        assert error(small(PyraformerForecaster).fit(y[:150], X).predict(FH), y[150:]) < 0.15


def test_nullable_missing_values_are_missing():
    y = wave().mask(np.arange(150) % 7 == 0)

    result = fit(PyraformerForecaster, y.astype("Float64")).predict(FH)

    np.testing.assert_array_equal(result, fit(PyraformerForecaster, y).predict(FH))


@one_forecaster
def test_missing_future_covariates_are_named_with_their_range(forecaster):
    y, X = wave(), wave(156).to_frame("price")
    fitted = small(forecaster).fit(y, X[:150])

    with pytest.raises(
        ValueError, match=r"\['price'\].*2021-03-07 06:00:00 to 2021-03-07 11:00:00"
    ):
        fitted.predict(FH)
    with pytest.raises(
        ValueError, match=r"\['price'\].*2021-03-07 10:00:00 to 2021-03-07 11:00:00"
    ):
        fitted.predict(FH, X[:154])
    with pytest.raises(
        ValueError, match=r"missing column\(s\) \['price'\] and extra column\(s\) \['cost'\]"
    ):
        fitted.predict(FH, X.set_axis(["cost"], axis=1))


@one_forecaster
def test_past_covariates_are_not_needed_to_predict(forecaster):
    X = pd.DataFrame({"seen": wave(156, period=5), "known": wave(156, period=7)})
    fitted = small(forecaster, past_covariates=["seen"]).fit(wave(), X[:150])

    np.testing.assert_array_equal(fitted.predict(FH, X[150:][["known"]]), fitted.predict(FH, X))
    with pytest.raises(ValueError, match=r"past_covariates names \['sen'\]"):
        small(forecaster, past_covariates=["sen"]).fit(wave(), X)


@one_forecaster
def test_duplicated_time_stamps_and_text_are_refused(forecaster):
    y = wave()
    with pytest.raises(ValueError, match="duplicated time stamp 2021-03-07 05:00:00"):
        small(forecaster).fit(pd.concat([y, y[-1:]]))
    with pytest.raises(TypeError, match=r"categorical|not numbers|object"):
        small(forecaster).fit(pd.DataFrame({"y": y, "note": "text"}))
    with pytest.raises(ValueError, match="'y' of series 'b' has no observation"):
        small(forecaster).fit(panel({"a": y, "b": y * np.nan}))


def test_an_index_of_durations_is_refused():
    with pytest.raises(TypeError, match="durations"):
        fit(PyraformerForecaster, wave().set_axis(pd.to_timedelta(range(150), "h")))


def test_names_and_containers_are_kept():
    y = wave().rename_axis("when")
    unnamed = small(PyraformerForecaster).fit(y.rename(None))

    assert (fit(PyraformerForecaster, y).predict(FH).name, unnamed.predict(FH).name) == ("y", None)
    assert unnamed.predict(FH).index.name == "when"
    assert small(PyraformerForecaster).fit(y.to_numpy()).predict(FH).size == 6
