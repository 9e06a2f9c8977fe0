"""Revised and withdrawn values, and calls that fail without losing anything."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sktime.base import load
from sktime.split import ExpandingWindowSplitter

from tests.helpers import FH, RIDGE, panel, small, wave
from tsformer_plugins._core.tables.rows import Rows
from tsformer_plugins._core.training import fitting
from tsformer_plugins.sktime import PyraformerForecaster, _saving

Y, X = wave(), pd.DataFrame({"seen": wave(156, period=5), "known": wave(156, period=7)})


def untrained(**params):
    return small(PyraformerForecaster, **RIDGE | params)


def hold_the_same(fitted, y, X=None):
    """Whether `fitted` has the cutoffs and the values of a forecaster fitted on `y` and `X`."""
    ours, theirs = fitted._history, fitted.clone().fit(y, X)._history
    np.testing.assert_equal((*ours.target, *ours.covariates), (*theirs.target, *theirs.covariates))
    return ours.cutoffs.equals(theirs.cutoffs)


@pytest.mark.parametrize("rows", [[140], slice(0, 20), slice(5, 140, 7), slice(140, None)], ids=str)
@pytest.mark.parametrize("value", [3.0, np.nan])
@pytest.mark.parametrize("index", [Y.index, Y.index.to_period(), pd.RangeIndex(150)], ids=type)
def test_a_revision_keeps_the_cutoff(index, rows, value):
    y = Y.set_axis(index)
    fitted, revised = untrained().fit(y), y.copy()
    revised.iloc[rows] = value

    fitted.update(revised.iloc[rows])

    assert fitted.cutoff[0] == index[-1]
    assert hold_the_same(fitted, revised)


def test_one_update_revises_extends_and_adds_series():
    fitted = untrained().fit(panel({"a": Y[:140], "b": Y[:140]}))

    fitted.update(panel({"c": Y[:99], "b": 2 * Y[130:], "a": 2 * Y[:5]}))

    whole = {"a": pd.concat([2 * Y[:5], Y[5:140]]), "b": pd.concat([Y[:130], 2 * Y[130:]])}
    assert hold_the_same(fitted, panel(whole | {"c": Y[:99]}))


def test_nan_withdraws_a_covariate_but_a_column_left_out_is_kept():
    fitted, revised = untrained(past_covariates=["seen"]).fit(Y, X), X.copy()
    revised.iloc[145, 1] = np.nan

    fitted.update(Y[-1:], revised[140:][["known"]])

    assert hold_the_same(fitted, Y, revised)


def test_the_last_observation_cannot_be_withdrawn():
    with pytest.raises(ValueError, match="no observation"):
        untrained().fit(Y).update(Y * np.nan)


ROWS = st.dictionaries(st.tuples(st.integers(0, 3), st.integers(-9, 9)), st.floats(0, 1))


@given(ROWS, ROWS)
def test_rows_merge_as_dictionaries_do(old, new):
    def rows(values):
        series, ticks = np.array(sorted(values), np.int64).reshape(-1, 2).T
        return Rows(series, ticks, np.array([[values[key] for key in sorted(values)]]))

    np.testing.assert_equal(tuple(rows(old).merge(rows(new))), tuple(rows(old | new)))


@pytest.mark.parametrize("update_params", [False, True], ids=["batched", "looped"])
def test_a_backtest_may_start_within_the_history(update_params):
    fitted = small(PyraformerForecaster, max_steps=1, learning_rate=1e-9).fit(Y)
    cv = ExpandingWindowSplitter([1], initial_window=1, step_length=10)

    result = fitted.update_predict(Y[100:125], cv, update_params=update_params)

    assert result.index.equals(Y.index[[101, 111, 121]])
    np.testing.assert_allclose(result, fitted.predict([-48, -38, -28]), rtol=1e-5)
    assert fitted.cutoff[0] == Y.index[-1]


def test_an_update_trains_on_recent_rows_only(monkeypatch):
    y, seen = wave(3000), []
    fitted = small(PyraformerForecaster, max_steps=1).fit(y[:-1])
    monkeypatch.setattr(fitting.Fitter, "warm_start", lambda _, __, data: seen.append(data))

    fitted.update(y[-1:])

    np.testing.assert_array_equal(seen[0].target[0], y[-1024 - 24 :])


@pytest.mark.parametrize("method", ["fit", "fit_predict", "pretrain"])
def test_an_interrupted_refit_keeps_the_earlier_fit(method, monkeypatch):
    fitted = untrained().fit(Y, fh=FH)
    before = fitted.predict()

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting.Fitter, "fit", interrupt)
    with pytest.raises(KeyboardInterrupt):
        getattr(fitted, method)(panel({"a": wave(99, "D")}), fh=[1])

    pd.testing.assert_series_equal(fitted.predict(), before)
    assert fitted.cutoff[0] == Y.index[-1]


def test_a_failed_save_keeps_the_old_file_and_can_be_retried(tmp_path, monkeypatch):
    old, new = untrained().fit(Y, fh=FH), untrained().fit(2 * Y, fh=FH)
    old.save(tmp_path / "model").close()
    write = _saving.ZipFile.writestr

    def fill_the_disk(archive, name, contents):
        write(archive, name, contents[:10])
        raise OSError("No space left on device")

    with monkeypatch.context() as full:
        full.setattr(_saving.ZipFile, "writestr", fill_the_disk)
        with pytest.raises(OSError, match="No space"):
            new.save(tmp_path / "model")

    assert [path.name for path in tmp_path.iterdir()] == ["model.zip"]
    assert load(tmp_path / "model.zip").predict().equals(old.predict())
    new.save(tmp_path / "model").close()
    assert load(tmp_path / "model.zip").predict().equals(new.predict())


@pytest.mark.parametrize(
    ("name", "file"), [("v1.2", "v1.2.zip"), ("v1.zip", "v1.zip"), ("in", "in.zip")]
)
def test_a_name_may_hold_a_dot_or_be_a_folders(name, file, tmp_path):
    fitted = untrained().fit(Y, fh=FH)
    (tmp_path / "in").mkdir()

    with fitted.save(str(tmp_path / name)) as archive:
        assert archive.filename == str(tmp_path / file)

    assert load(tmp_path / file).predict().equals(fitted.predict())
