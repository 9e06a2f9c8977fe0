"""Columns that would be misread are refused, and those that cannot help get one warning."""

import warnings

import numpy as np
import pandas as pd
import pytest

from tests.helpers import FH, RIDGE, error, panel, small, wave
from tsformer_plugins._core import saving
from tsformer_plugins._core.format1 import migration
from tsformer_plugins.sktime import PyraformerForecaster

Y = wave(156)
NUMBERS = np.random.default_rng(0).integers(0, 100, 156)


def untrained(**params):
    return small(PyraformerForecaster, **RIDGE | params)


def frame(**columns):
    return pd.DataFrame(columns, Y.index)


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ([*NUMBERS[:9], "n/a", *NUMBERS[10:]], "n/a"),
        ([*map(str, NUMBERS[:9]), "-", *map(str, NUMBERS[10:])], "-"),
        (["2.5", "3.5", "4"] * 52, "2.5"),
    ],
)
def test_numbers_with_text_are_refused(column, text):
    X = frame(price=pd.Series(column, Y.index))
    fitted = untrained().fit(Y[:9], frame(price=NUMBERS)[:9])

    with pytest.raises(ValueError, match=f"'price'.*'{text}'.*to_numeric"):
        untrained().fit(Y, X)
    with pytest.raises(ValueError, match=f"'price'.*'{text}'.*to_numeric"):
        fitted.predict(FH, X)


@pytest.mark.parametrize(
    "labels", [["0", "a", "b"], ["01067", "10115", "80331"], pd.Categorical([1, 2, "more"])]
)
def test_labels_may_look_like_numbers(labels):
    X = frame(kind=pd.Series(labels).take(NUMBERS % 3).set_axis(Y.index))
    y = Y + 4 * (NUMBERS % 3 == 1)

    assert error(untrained().fit(y[:150], X[:150]).predict(FH, X[150:]), y[150:]) < 0.3


def test_x_whose_ids_match_no_series_is_refused():
    y, X = panel({1: Y[:150], 2: Y[:150]}), panel({1: Y, 2: Y, 3: Y}).add_prefix("x")
    strangers = X.rename(index=str, level="id")
    fitted = untrained().fit(y, X)

    with pytest.raises(ValueError, match=r"\['1', '2'\], match no series.*\[1, 2\]"):
        fitted.predict(FH, strangers)
    with pytest.raises(ValueError, match="match no series"), pytest.warns(match="'xy'.*no value"):
        untrained().fit(y, strangers)


@pytest.mark.parametrize("shape", ["series", "panel"])
def test_arrays_of_several_columns(shape):
    table = np.c_[Y, -3 * Y]
    y = table if shape == "series" else np.stack([table.T, 2 * table.T])
    past, future = np.split(y, [150], axis=0 if shape == "series" else 2)

    fitted = untrained().fit(past)
    result, residuals = fitted.predict(FH), fitted.predict_residuals(past)

    assert (result.shape, residuals.shape) == (future.shape, past.shape)
    assert error(result, future) < 0.3
    assert np.abs(residuals).mean() < 0.5


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (["a", "b"] * 75, ["a", "new"] * 3, r"categories that training lacked, such as \['new'\]"),
        ([0] * 150, [0, 1] * 3, r"always 0 in training, but now has \[1\]"),
        ([False] * 150, [False, True] * 3, "always 0 in training"),
        (NUMBERS[:150], [np.nan] * 6, "missing at every step to forecast"),
        ([np.nan] * 150, [1, 2] * 3, "no value at the time stamps of y"),
        ([np.nan] * 150, [np.nan] * 6, "no value at the time stamps of y"),
    ],
)
def test_a_covariate_that_cannot_help_gets_one_warning(before, after, words):
    X = frame(fine=NUMBERS, offer=[*before, *after])

    with pytest.warns(match=f"Column 'offer'.*{words}") as caught:
        untrained().fit(Y[:149], X[:149]).update_predict_single(Y[149:150], FH, X[149:])

    assert sum("Column" in str(warning.message) for warning in caught) == 1


def test_ordinary_covariates_get_no_warning():
    X = frame(flat=1.0, kind=["a", "b", None] * 52, seen=NUMBERS)

    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        fitted = untrained(past_covariates=["seen"]).fit(Y[:150], X[:150])
        fitted.predict([-1, *FH], X[150:].assign(seen=np.nan))


def test_categories_take_one_number_a_row_in_the_history():
    X = frame(kind=[f"kind {n}" for n in NUMBERS])

    assert untrained(context=2).fit(Y, X)._history.covariates.values.shape == (1, 156)


def test_too_many_categories_for_the_rows_are_refused():
    y = wave(201_000, "min")
    X = pd.DataFrame({"item": pd.Categorical(np.arange(len(y)) % 1000)}, y.index)

    with pytest.raises(ValueError, match=r"1,000 categories of column\(s\) \['item'\].*limit"):
        untrained().fit(y, X)


def test_a_saved_history_of_format_1_had_one_hot_categories_and_business_days():
    index = pd.bdate_range("2021", periods=156)
    X = frame(kind=["a", "b", None, "c"] * 39, size=NUMBERS).set_axis(index)
    fitted = untrained().fit(Y.set_axis(index)[:150], X)
    history, saved = fitted._history, fitted.__getstate__()["_history"]
    rows = history.covariates._replace(values=history.columns.one_hot(history.covariates.values))
    clock = {
        "unit": "business day",
        "step": 1,
        "origin": np.busday_count("1970-01-01", "2021-01-01"),
    }

    old = migration.history_from_1(saved | {"covariates": tuple(rows), "clock": clock})

    assert saving.unpack_history(old).clock == history.clock
    np.testing.assert_array_equal(old["covariates"][2], history.covariates.values)
