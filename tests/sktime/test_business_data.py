"""Ordinary events in business data, with default settings.

Where nothing is tuned, only the pretrained network can tell which forecast suits the data.
"""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import each_forecaster, error, one_forecaster, panel

DAYS = pd.date_range("2023", periods=330)
WEEK = range(1, 8)
TUNED_OR_NOT = pytest.mark.parametrize("max_steps", [0, None])


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def weekly(rng, days=DAYS):
    return pd.Series(200 + 30 * (days.dayofweek == 4) + rng.normal(0, 3, len(days)), days)


def untrained(forecaster, y, horizon=7, X=None, **params):
    return forecaster(max_steps=0, **params).fit(y, X, fh=range(1, horizon + 1))


@each_forecaster
@TUNED_OR_NOT
@pytest.mark.parametrize("shift", [-80, 120])
def test_a_level_shift_after_the_fit_is_followed(forecaster, max_steps, shift, rng):
    y = weekly(rng) + shift * (np.arange(330) >= 310)
    fitted = forecaster(max_steps=max_steps, random_state=0).fit(y[:300], fh=WEEK)

    assert error(fitted.update(y[300:323], update_params=False).predict(), y[323:]) < 0.1 * abs(
        shift
    )


@each_forecaster
@pytest.mark.parametrize(("age", "value"), [(1, -9999), (7, 0), (3, 1e7)])
def test_one_bad_value_is_not_replayed(forecaster, age, value, rng):
    y = weekly(rng)
    spoilt = y[:323].mask(np.arange(323) == 323 - age, value)

    assert error(untrained(forecaster, spoilt).predict(), y[323:]) < 5


@each_forecaster
@pytest.mark.parametrize("slope", [-0.5, 2])
def test_a_line_goes_on(forecaster, slope, rng):
    line = pd.Series(500 + slope * np.arange(72), pd.period_range("2018", periods=72, freq="M"))

    forecast = untrained(forecaster, line[:60] + rng.normal(0, 0.1, 60), 12).predict()

    assert error(forecast, line[60:]) < 1.5 * abs(slope)


@each_forecaster
def test_growth_by_a_share_goes_on(forecaster):
    y = pd.Series(50 * 1.1 ** np.arange(24), pd.period_range("2000", periods=24, freq="Y"))

    assert (
        error(untrained(forecaster, y[:20], 4).predict() / y[20:], np.ones(4)) < 0.08
    )  # flat: 0.21


@each_forecaster
def test_a_season_grows_with_the_level(forecaster, rng):
    months = pd.period_range("2015", periods=108, freq="M")
    y = pd.Series(100 * 1.015 ** np.arange(108) * np.where(months.month == 12, 1.8, 1), months)

    noisy = y[:96] * rng.normal(1, 0.01, 96)
    forecast = forecaster(random_state=0).fit(noisy, fh=range(1, 13)).predict()

    assert error(forecast / y[96:], np.ones(12)) < 0.08  # last year again: 0.16


@each_forecaster
def test_a_random_walk_stays_where_it_is_and_noise_returns_to_its_mean(forecaster, rng):
    shocks = rng.normal(size=(40, 200))
    walks, noise = (
        untrained(forecaster, panel(dict(enumerate(map(pd.Series, x))))).predict([1])
        for x in (shocks.cumsum(1), shocks)
    )

    assert error(walks, shocks.sum(1)) < 0.3
    assert error(noise, np.zeros(40)) < 0.25


@each_forecaster
def test_the_day_and_the_week_are_both_followed(forecaster, rng):
    hours = pd.date_range("2024", periods=24 * 42, freq="h")
    y = pd.Series(50 + 40 * ((hours.hour // 8 == 1) & (hours.dayofweek < 5)), hours, float)

    forecast = untrained(forecaster, y[:-72] + rng.normal(size=936), 72).predict()

    assert error(forecast, y[-72:]) < 1


@each_forecaster
def test_last_years_peak_returns(forecaster, rng):
    weeks = pd.date_range("2020", periods=208, freq="W")
    y = pd.Series(100 + 80 * (np.arange(208) % 52 == 50), weeks, float)

    forecast = (
        forecaster(random_state=0).fit(y[:200] + rng.normal(0, 3, 200), fh=range(1, 9)).predict()
    )

    assert np.abs(forecast - y[200:]).max() < 40


@each_forecaster
def test_a_steady_series_gets_a_narrower_interval_than_a_wandering_one(forecaster, rng):
    shocks = rng.normal(size=(20, 300))
    y = panel(dict(enumerate(map(pd.Series, [*shocks[:10], *shocks[10:].cumsum(1)]))))

    width = np.diff(untrained(forecaster, y, 16).predict_interval([16], coverage=0.8))

    assert width.reshape(2, 10).mean(1) == pytest.approx([2.56, 4 * 2.56], rel=0.3)


@each_forecaster
def test_intervals_follow_the_day_of_the_week(forecaster, rng):
    rate = np.where(DAYS.dayofweek > 4, 900, 4)
    fitted = forecaster(random_state=0).fit(pd.Series(rng.poisson(rate[:323]), DAYS[:323]), fh=WEEK)

    width = np.diff(fitted.predict_interval(coverage=0.8)).ravel()

    assert width[rate[323:] == 4].max() < 0.2 * width[rate[323:] == 900].min()


@each_forecaster
def test_slow_sellers_add_up_and_are_never_negative(forecaster, rng):
    y = panel({i: pd.Series(rng.poisson(0.2, 330), DAYS) for i in range(12)})

    fitted = forecaster(random_state=0).fit(y, fh=WEEK)

    assert fitted.predict()["y"].mean() == pytest.approx(0.2, rel=0.15)
    least, median = fitted.predict_quantiles(alpha=[1e-6, 0.5]).to_numpy().T
    assert (least.min(), median.mean()) == pytest.approx((0, 0), abs=0.03)
    assert least.min() >= 0


@one_forecaster
@pytest.mark.parametrize("max_steps", [0, None])
def test_lumps_add_up_though_a_short_context_shows_few(forecaster, max_steps, rng):
    lumps = (rng.random((30, 330)) < 0.06) * rng.integers(4, 9, (30, 330))
    y = panel({i: pd.Series(values, DAYS) for i, values in enumerate(lumps)})

    fitted = forecaster(context_length=42, max_steps=max_steps, random_state=0).fit(y, fh=WEEK)

    assert fitted.predict()["y"].mean() == pytest.approx(0.06 * 6, rel=0.2)


@one_forecaster
@pytest.mark.parametrize(("loss", "expected"), [("mae", 0), ("mse", 0.4), ("huber", 0.17)])
def test_an_explicit_loss_keeps_its_meaning(forecaster, loss, expected, rng):
    y = panel({i: pd.Series(2.0 * (rng.random(330) < 0.2), DAYS) for i in range(8)})

    forecast = forecaster(loss=loss, random_state=0).fit(y, fh=WEEK).predict()

    assert forecast["y"].mean() == pytest.approx(expected, abs=0.1)


@one_forecaster
def test_nonnegative_goes_by_series_and_column_and_can_be_set(forecaster, rng):
    fading = pd.Series(np.linspace(60, 1, 60) + rng.random(60))
    columns = {"stock": fading, "balance": fading.mask(fading.index == 0, -1)}
    y = pd.concat({"a": pd.DataFrame(columns), "b": pd.DataFrame(columns) - 2})

    def least(**params):
        low = untrained(forecaster, y, 20, **params).predict_quantiles(alpha=0.1)
        return (low.groupby(level=0).min() < 0).to_numpy().tolist()

    assert least() == [[False, True], [True, True]]
    assert least(nonnegative=True) == [[False, False]] * 2
    assert least(nonnegative=False) == [[True, True]] * 2


@one_forecaster
@pytest.mark.parametrize("context", [None, 28])
def test_a_promotion_acts_after_a_flat_stretch(forecaster, context, rng):
    X = pd.DataFrame({"promo": (rng.random(330) < 0.1) * (np.arange(330) < 270)}, DAYS)
    X.iloc[326] = True
    y = X["promo"] * rng.poisson(80, 330)

    fitted = forecaster(context_length=context, random_state=0).fit(y[:323], X[:323], fh=WEEK)

    assert fitted.predict(X=X[323:]).tolist() == pytest.approx([0, 0, 0, 80, 0, 0, 0], abs=15)


@one_forecaster
@pytest.mark.parametrize("context", [None, 14])
def test_a_price_counts_alike_in_any_unit(forecaster, context, rng):
    shares = {unit: pd.Series(rng.uniform(0.7, 1.3, 330), DAYS) for unit in (0.01, 5, 4000)}
    X = pd.concat({unit: (unit * share).to_frame("price") for unit, share in shares.items()})
    y = pd.concat({k: 300 - 100 * s + rng.normal(size=330) for k, s in shares.items()}).to_frame(
        "y"
    )

    fitted = untrained(forecaster, y.groupby(level=0).head(323), X=X, context_length=context)

    assert (fitted.predict(X=X) - y).abs().groupby(level=0).mean().max().item() < 5  # 15 without


@one_forecaster
def test_a_sentinel_in_a_covariate_is_ignored(forecaster, rng):
    X = pd.DataFrame({"temperature": rng.normal(15, 5, 330)}, DAYS)
    y = weekly(rng) + 4 * X["temperature"]
    X.iloc[[40, 321]] = 9999

    assert error(untrained(forecaster, y[:323], X=X).predict(), y[323:]) < 4


@one_forecaster
@pytest.mark.parametrize(
    ("special", "end"),
    [
        (lambda days: days.day == 15, "2024-03-11"),
        (lambda days: days.is_month_end, "2024-02-25"),
        (lambda days: days.strftime("%m%d") == "0704", "2024-07-01"),
        (
            lambda days: (days.month == 11) & (days.dayofweek == 3) & ((days.day - 1) // 7 == 3),
            "2024-11-24",
        ),
    ],
    ids=["mid-month", "month's end", "a date", "a month's fourth Thursday"],
)
def test_special_dates_need_no_long_context(forecaster, special, end, rng):
    days = pd.date_range("2018", pd.Timestamp(end) + pd.Timedelta(days=7))
    y = weekly(rng, days) + 70 * special(days)

    forecast = untrained(forecaster, y[:end], context_length=56).predict()

    assert special(days[-7:]).sum() == 1
    assert np.abs(forecast - y[-7:]).max() < 20


@one_forecaster
@pytest.mark.parametrize("end", ["2024-10-26 23:00", "2024-10-27 23:00", "2024-03-31 12:00"])
def test_a_peak_keeps_its_local_hour_across_a_clock_change(forecaster, end, rng):
    hours = pd.date_range(end=end, periods=700, freq="h", tz="Europe/Berlin")
    y = pd.Series(20 + 30 * (hours.hour == 9) + rng.normal(size=700), hours)

    forecast = untrained(forecaster, y, 24).predict()

    assert forecast[forecast > 30].index.hour.tolist() == [9]
