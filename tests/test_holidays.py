"""Holidays become known covariates, at any frequency and in both frameworks."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from dateutil.easter import easter

from tests.helpers import FORECASTERS, MODELS, fit, forecast, predict, wave
from tsformer_plugins import _extras
from tsformer_plugins._core.config.holidays import days_by_name
from tsformer_plugins._core.data.frequency import Stamps, find_clock
from tsformer_plugins._core.model.derived import HolidayFlags
from tsformer_plugins.darts import Time2VecLSTMModel
from tsformer_plugins.sktime import Time2VecLSTMForecaster

DIP = 40


def with_easter_dips(end="2024-04-10"):
    """Eight years of days without noise, and with it."""
    days = pd.date_range("2016-03-20", end)
    mondays = [pd.Timestamp(easter(year)) + pd.Timedelta(days=1) for year in range(2016, 2025)]
    clean = 100 + 8 * np.sin(2 * np.pi * np.arange(len(days)) / 7) - DIP * days.isin(mondays)
    noise = 2 * np.random.default_rng(0).normal(size=len(days))
    return clean, pd.Series(clean + noise, days)


@pytest.mark.parametrize("estimator", [*FORECASTERS, MODELS[-1]])
def test_the_next_dip_on_easter_monday_is_forecast(estimator):
    clean, y = with_easter_dips()

    # Easter Monday is the fifth step, and so lies beyond the first pass.
    fitted = fit(estimator, y[:-14], context=56, horizon=4, holidays="DE", max_steps=0)
    found = predict(fitted, 14)

    assert clean[-14:].argmin() == 4
    assert np.abs(found.ravel() - clean[-14:]).max() < DIP / 3


def test_a_saved_model_keeps_its_holidays_without_the_package(monkeypatch):
    _, y = with_easter_dips("2024-03-29")
    fitted = fit(Time2VecLSTMForecaster, y[-800:], holidays="DE-BY", max_steps=0)
    monkeypatch.setattr(_extras, "find_spec", lambda module: None)

    loaded = pickle.loads(pickle.dumps(fitted))

    np.testing.assert_array_equal(predict(loaded), predict(fitted))
    assert predict(loaded)[2] < 80
    with pytest.raises(ModuleNotFoundError, match=r"tsformer-plugins\[holidays\]"):
        loaded.fit(y)


def test_an_hourly_holiday_that_training_has_not_met_gets_the_effect_of_the_others():
    hours = pd.date_range("2025-03-01", "2025-05-29 23:00", freq="h")  # to Ascension Day
    holiday = hours.strftime("%m-%d").isin(["04-18", "04-21", "05-01", "05-29"])
    y = 10 * wave(len(hours), "h", hours[0], 24, noise=0.2) - DIP * (
        holiday | (hours.dayofweek > 4)
    )

    fitted = fit(
        Time2VecLSTMForecaster, y[:-24], context=672, horizon=24, holidays="DE", max_steps=0
    )

    np.testing.assert_allclose(fitted.explain(range(1, 25))["holidays"], -DIP, rtol=0.15)


def test_a_model_from_scratch_reads_holidays():
    clean, y = with_easter_dips()

    found = forecast(Time2VecLSTMForecaster, y[-1200:-14], holidays="DE", d_model=8, max_steps=2)

    assert np.abs(found.ravel() - clean[-14:-8]).max() < DIP / 3


@pytest.mark.parametrize(
    ("index", "before", "during", "after"),
    [
        (pd.date_range("2024-03-20", periods=30), "03-31", "04-01", "04-02"),
        (pd.bdate_range("2024-03-20", periods=30), "03-29", "04-01", "04-02"),
        (pd.date_range("2024-03-01", periods=9, freq="W-MON"), "03-25", "04-01", "04-08"),
        (pd.date_range("2024-03-01", periods=9, freq="W-SUN"), "03-31", "04-07", "04-14"),
        (pd.period_range("2024-03-01", periods=9, freq="W"), "03-25", "04-01", "04-08"),
        (pd.date_range("2024-01-01", periods=9, freq="MS"), "03-01", "04-01", "05-01"),
        (pd.date_range("2024-01-01", periods=9, freq="ME"), "03-31", "04-30", "05-31"),
        (pd.date_range("2024-01-01", periods=4, freq="QS"), "01-01", "04-01", "07-01"),
        (pd.date_range("2024-01-01", periods=4, freq="QE"), "03-31", "06-30", "09-30"),
        (
            pd.date_range("2024-03-28", periods=200, freq="h", tz="Australia/Perth"),
            *("03-31", "04-01", "04-02"),
        ),
    ],
)
def test_the_steps_at_and_around_a_holiday_are_flagged(index, before, during, after):
    clock, _ = find_clock(Stamps.of(index))
    edges = clock.day_edges(clock.ticks(index), getattr(index, "tz", None))
    first_of_april = (pd.Timestamp("2024-04-01") - pd.Timestamp(0)).days

    flags = HolidayFlags(((first_of_april,),))(torch.from_numpy(edges)[None])[0].numpy()

    days = (index.start_time if isinstance(index, pd.PeriodIndex) else index).strftime("%m-%d")
    np.testing.assert_array_equal(flags, [days == day for day in (after, during, before)])


def test_names_depend_neither_on_the_locale_nor_on_whether_a_date_is_announced(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "uk")

    assert "Easter Monday" in days_by_name("DE", [2024])
    assert len(days_by_name("TR", [2020, 2060])["Eid al-Fitr"]) == 6


@pytest.mark.parametrize("estimator", [Time2VecLSTMForecaster, Time2VecLSTMModel])
@pytest.mark.parametrize(
    ("place", "dated", "message"),
    [
        ("Atlantis", True, "'Atlantis' names no country"),
        ("DE-XX", True, "'DE-XX' names no subdivision of DE.*'BY'"),
        (["US"], True, r"holidays=\['US'\] is not valid"),
        ("US", False, "'US' needs dates"),
    ],
)
def test_holidays_that_cannot_be_found_are_refused(estimator, place, dated, message):
    y = wave() if dated else wave().reset_index(drop=True)

    with pytest.raises(ValueError, match=message):
        fit(estimator, y, holidays=place)
