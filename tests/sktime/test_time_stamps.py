"""Every kind of time index is continued rightly, or refused by name."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pandas import offsets
from sktime.forecasting.base import ForecastingHorizon
from sktime.split import ExpandingWindowSplitter

from tests.helpers import FH, RIDGE, error, fit, panel, predict, wave
from tsformer_plugins.darts import PyraformerModel
from tsformer_plugins.sktime import PyraformerForecaster

HOLIDAYS = ["2021-04-02", "2021-05-31", "2021-09-06", "2021-10-01"]
OFFSETS = [
    "2B",
    "SMS-10",
    "SME-20",
    "SMS-3",
    "LWOM-FRI",
    "WOM-3THU",
    "BQE",
    "30D",
    "3bh",
    offsets.CustomBusinessDay(weekmask="Tue Sat"),
    offsets.CustomBusinessDay(holidays=HOLIDAYS),
    offsets.CustomBusinessDay(2, holidays=HOLIDAYS),
    offsets.CustomBusinessMonthEnd(holidays=HOLIDAYS),
    offsets.BusinessHour(start="22:00", end="06:00"),
    offsets.BusinessHour(start=["09:30", "13:00"], end=["11:30", "15:30"]),
    offsets.CustomBusinessHour(weekmask="Mon Sat", holidays=["2021-03-08"]),
    offsets.FY5253Quarter(weekday=5, startingMonth=1, variation="nearest"),
    offsets.Easter(),
]


def fitted_on(y, X=None):
    return fit(PyraformerForecaster, y, future=X, **RIDGE)


def on(index):
    """A wave on `index`, without its `freq`."""
    return wave(len(index)).set_axis(pd.Index(list(index)))


def opening_hours(freq, first, last, days=range(5), weeks=5, **options):
    every = pd.date_range(
        "2021-03-01", f"{pd.Timestamp('2021-03-01') + weeks * offsets.Week()}", freq=freq, **options
    )
    every = every[every.indexer_between_time(first, last)]
    return every[every.day_of_week.isin(days)]


@pytest.mark.parametrize("offset", OFFSETS, ids=str)
def test_any_offset_in_both_frameworks(offset):
    y = wave(156, offset)

    ours, theirs = fitted_on(y[:150]), fit(PyraformerModel, y[:150], **RIDGE)

    assert ours.predict(FH).index.equals(y.index[150:])
    assert ours.predict([-9, 0]).index.equals(y.index[[140, 149]])
    assert theirs.predict(6).time_index.equals(y.index[150:])
    assert ours.predict([5]).iloc[0] == pytest.approx(ours.predict(FH).iloc[4], rel=1e-4)
    assert error(theirs.predict(6), y[150:]) < 0.15
    if not getattr(offset, "holidays", None):  # which are gaps, and shift the wave
        assert error(ours.predict(FH), y[150:]) < 0.15
    assert ours.update(y[150:153]).predict([3]).index[0] == y.index[155]


def test_an_offset_of_a_month_and_some_days():
    y = wave(156, pd.DateOffset(months=1, days=3))

    assert fitted_on(y[:-6]).predict(FH).index.equals(y.index[-6:])


@pytest.mark.parametrize("estimator", [PyraformerForecaster, PyraformerModel])
@pytest.mark.parametrize(("freq", "other"), [("B", "D"), ("Easter", "MS"), ("SMS-10", "W")])
def test_another_offset_is_refused(estimator, freq, other):
    fitted = fit(estimator, wave(60, offsets.Easter() if freq == "Easter" else freq), max_steps=0)

    with pytest.raises(ValueError, match="frequency"):
        predict(fitted, y=wave(40, other, "2090"))


@pytest.mark.parametrize("missing", [[], [20, 21, 77]])
@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2021-03-01", periods=120, freq=freq)
        for freq in ("2B", "3B", "SMS-10", "LWOM-FRI", "WOM-2TUE", OFFSETS[9])
    ]
    + [pd.date_range("2021-03-01", periods=120, freq=offsets.CDay(weekmask="1111110"))],
    ids=lambda index: index.freqstr,
)
def test_an_offset_is_found_without_freq(index, missing):
    y = on(index)

    result = fitted_on(y[:-6].drop(y.index[missing])).predict(FH)

    assert result.index.equals(y.index[-6:])
    assert error(result, y[-6:]) < 0.15


@pytest.mark.parametrize("day", [29, 30])
@pytest.mark.parametrize("n_months", [49, 50, 51])
def test_a_late_day_of_the_month_outlasts_february(day, n_months):
    start = pd.Timestamp(2019, 1, day)
    y = on([start + pd.DateOffset(months=n) for n in range(n_months + 6)])

    result = fitted_on(y[:n_months]).predict([-3, *FH])

    assert result.index.equals(y.index[[-10, *range(-6, 0)]])


SHOP = opening_hours("h", "08:00", "18:00", range(6))
SESSIONS = {
    "exchange": opening_hours("30min", "09:30", "15:30"),
    "across a clock change": opening_hours("h", "09:30", "15:30", tz="Europe/Berlin").shift(
        30, "min"
    ),
    "eight to four": opening_hours("h", "08:00", "15:00"),
    "every day": opening_hours("h", "09:00", "16:00", range(7)),
    "two weeks": opening_hours("15min", "09:00", "16:45", weeks=2),
    "short saturdays": SHOP[(SHOP.day_of_week < 5) | (SHOP.hour < 13)],
    "lunch break": SHOP[SHOP.hour != 12],
    "nights": opening_hours("h", "20:00", "03:00", range(7)),
    "weekdays round the clock": opening_hours("2h", "00:00", "23:00")[:-1],
}


@pytest.mark.parametrize("name", SESSIONS)
def test_opening_hours_continue_in_the_next_session(name):
    y = on(SESSIONS[name])

    fitted = pickle.loads(pickle.dumps(fitted_on(y[:-40].drop(y.index[[50, 51, 90]]))))
    first = fitted.predict(range(1, 41))
    second = fitted.update(y[-40:-30], update_params=False).predict(range(1, 31))

    assert first.index.equals(y.index[-40:])
    assert second.index.equals(y.index[-30:])
    assert error(first[:6], y[-40:-34]) < 0.15


def test_the_season_of_opening_hours_is_one_session():
    fitted = PyraformerForecaster(max_steps=0).fit(0 * on(SESSIONS["exchange"]))

    assert fitted.get_fitted_params()["season"] == 13


def test_closed_times_are_dropped_from_x_and_refused_in_y():
    X = wave(1000, period=5).rename("x")
    y = on(SESSIONS["eight to four"])
    fitted, night = fitted_on(y[:-8], X), y.index[-9] + pd.Timedelta(hours=5)

    pd.testing.assert_series_equal(fitted.predict(FH), fitted_on(y[:-8], X[y.index]).predict(FH))
    with pytest.raises(ValueError, match=f"{night}.*asfreq"):
        fitted.update(pd.Series([1.0], [night]))
    with pytest.raises(ValueError, match=f"{night}.*asfreq"):
        fitted.predict(ForecastingHorizon(pd.DatetimeIndex([night]), is_relative=False))


def test_a_backtest_over_opening_hours():
    y = on(SESSIONS["exchange"])
    fitted = fit(PyraformerForecaster, y[:-30], max_steps=1)
    cv = ExpandingWindowSplitter([1], initial_window=3, step_length=10)

    for update_params in (False, True):
        result = fitted.update_predict(y[-30:], cv, update_params=update_params)
        assert result.index.equals(y.index[[-27, -17, -7]])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("freq", "n"), [("D", 30), ("h", 80)])
def test_rows_missing_at_random_are_not_closed_times(freq, n, seed):
    y = wave(n + 24, freq)
    kept = (np.random.default_rng(seed).random(n) < 0.7) | (np.arange(n) == n - 1)

    assert fitted_on(y[:n][kept]).predict(range(1, 25)).index.equals(y.index[n:])


@pytest.mark.parametrize("estimator", [PyraformerForecaster, PyraformerModel])
@pytest.mark.parametrize("unit", ["ns", "us"])
def test_steps_of_ten_years(estimator, unit):
    y = wave(16, "10YS", "1890", unit=unit)

    result = fit(estimator, y[:14], horizon=2, max_steps=0).predict(2)

    assert pd.Index(
        getattr(result, "time_index", None) if estimator is PyraformerModel else result.index
    ).equals(y.index[14:])


@pytest.mark.parametrize(
    ("fine", "coarse"),
    [("D", "W"), ("h", "D"), ("MS", "QS"), ("D", "MS"), ("W", "ME"), ("MS", "ME")],
)
def test_a_panel_of_two_frequencies_is_refused(fine, coarse):
    y = {"a": wave(60, fine), "b": wave(60, coarse).iloc[np.arange(60) != 9]}

    with pytest.raises(ValueError, match=r"mixes frequencies.*series 'b'"):
        fitted_on(panel(y))


def test_an_update_cannot_add_a_series_of_another_frequency():
    fitted = fitted_on(panel({"a": wave(60, "D")}))

    with pytest.raises(ValueError, match=r"fitted on a frequency.*7 day"):
        fitted.update(panel({"a": wave(70, "D")[60:], "b": wave(9, "W")}))


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("2020-01", periods=30, freq="M").strftime("%Y%m"),
        pd.period_range("2020-01", periods=12, freq="M").strftime("%Y%m"),
        pd.period_range("2020-01", periods=30, freq="Q").strftime("%Y%q"),
        pd.date_range("2020-01-06", periods=70, freq="W").strftime("%G%V"),
        pd.date_range("2020-01-06", periods=70).strftime("%Y%m%d"),
    ],
)
def test_dates_written_as_numbers_are_refused(index):
    with pytest.raises(ValueError, match=r"dates written as numbers.*to_datetime"):
        fitted_on(on(index.astype(int)))


@pytest.mark.parametrize(
    ("start", "step"), [(1990, 1), (19_990, 1), (202_001, 1), (1_850_000_000, 60)]
)
def test_large_counts_are_not_dates(start, step):
    index = start + step * np.arange(41)

    assert fitted_on(on(index[:40])).predict([step]).index[0] == index[40]
