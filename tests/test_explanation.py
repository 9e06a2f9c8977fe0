"""`explain` splits a forecast into what the data were made from."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from tests.helpers import FORECASTERS, MODELS, as_darts, fit, predict, small, wave
from tsformer_plugins.darts import Time2VecLSTMModel
from tsformer_plugins.sktime import Time2VecLSTMForecaster

N, AHEAD = 400, 14
FH = list(range(1, AHEAD + 1))
QUICK = {"context": 112, "horizon": 6, "max_steps": 0}


def shop(seed=0):
    """Sales with a promotion worth 30, and X, which reaches AHEAD days further."""
    rng, days = np.random.default_rng(seed), pd.date_range("2023-11-10", periods=N + AHEAD)
    X = pd.DataFrame(
        {"promotion": rng.random(len(days)) < 0.2, "noise": rng.normal(size=len(days))}, days
    )
    X.iloc[[N + 1, N + 9], 0] = True
    y = 100 + 10 * (days.dayofweek > 4) + 30 * X["promotion"] + 2 * rng.normal(size=len(days))
    return y[:N].rename("sales"), X.astype(float)


@pytest.fixture(autouse=True)
def no_figure_stays_open():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("estimator", [*FORECASTERS, MODELS[-1]])
def test_a_promotion_gets_its_worth_and_noise_gets_nothing(estimator):
    y, X = shop()
    fitted = fit(estimator, y, future=X, **QUICK)

    table = fitted.explain(AHEAD) if estimator in MODELS else fitted.explain(FH, X)

    promoted = X["promotion"][N:] > 0
    assert list(table) == ["base", "promotion", "noise"]
    assert table.index.equals(X.index[N:])
    assert table["promotion"][promoted].between(25, 35).all()
    assert table["promotion"][~promoted].abs().max() < 2
    assert table["noise"].abs().max() < 2
    np.testing.assert_allclose(table.sum(axis=1), predict(fitted, AHEAD, future=X)[:, 0], rtol=1e-6)


def test_categories_holidays_prices_and_past_covariates_are_one_column_each():
    y, X = shop()
    rng = np.random.default_rng(1)
    X["sky"] = rng.choice(["rain", "sun", "wind"], len(X), p=[0.2, 0.6, 0.2])
    X["price"] = rng.choice([9.0, 10.0, 11.0], len(X))
    rain, dearer = X["sky"] == "rain", X["price"] - 10
    closed = X.index.strftime("%m-%d").isin(["12-25", "01-01"])
    y = (y - 20 * rain - 8 * dearer - 50 * closed)[:N]
    fitted = fit(Time2VecLSTMForecaster, y, X.pop("noise")[:N], X, holidays="US", **QUICK)

    table = fitted.explain(FH, X)

    assert list(table) == ["base", "noise", "promotion", "sky", "price", "holidays"]
    assert closed[N:].any()
    for name, truth in {"sky": -20 * rain, "price": -8 * dearer, "noise": 0 * rain}.items():
        np.testing.assert_allclose(table[name], truth[N:], atol=2.5)
    np.testing.assert_allclose(table["holidays"], -50 * closed[N:], atol=10)
    np.testing.assert_allclose(table.sum(axis=1), fitted.predict(FH, X), rtol=1e-6)


def test_a_past_covariate_that_leads_the_target_gets_its_share():
    lead = wave(N + 3, noise=1, period=1e9) - 10
    y = (50 + 10 * lead.shift(3))[3:]

    table = fit(Time2VecLSTMForecaster, y, lead.rename("lead"), d_model=8, max_steps=0).explain(
        [1, 2, 3]
    )

    np.testing.assert_allclose(table["lead"], 10 * (lead[-3:] - lead[-24:].median()), atol=3)


def test_each_series_and_target_of_a_panel_has_its_own_parts(monkeypatch):
    monkeypatch.setattr("tsformer_plugins._core.rollout.BATCH_VALUES", {"cpu": 1})
    (first, X), (second, other_X) = shop(0), shop(1)
    ys = [pd.DataFrame({"up": y, "down": 500 - 2 * y}) for y in (first, second[:-3])]
    Xs = [X, other_X]
    all_y, all_X = (pd.concat(parts, keys=["b", "a"]) for parts in (ys, Xs))
    forecaster = small(Time2VecLSTMForecaster, **QUICK).fit(all_y, all_X)
    series, known = ([as_darts(part) for part in parts] for parts in (ys, Xs))
    model = small(Time2VecLSTMModel, **QUICK).fit(series, future_covariates=known)

    table = forecaster.explain([2, 5, 10])
    in_darts = model.explain(10, [one[["down", "up"]] for one in series], future_covariates=known)

    forecast, promoted = forecaster.predict(), all_X["promotion"][table.index]
    assert table.index.equals(forecast.index)
    for target, worth in {"up": 30, "down": -60}.items():
        np.testing.assert_allclose(table[target].sum(axis=1), forecast[target], rtol=1e-6)
        np.testing.assert_allclose(
            table[target, "promotion"], worth * promoted, atol=abs(worth) / 6
        )
    same_rows = table.rename(index={"b": 0, "a": 1}).index
    np.testing.assert_allclose(in_darts.loc[same_rows, table.columns], table, atol=0.5)
    ax = forecaster.plot_explanation(key="a", target="down")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), forecast.loc["a", "down"], rtol=1e-6)
    with pytest.raises(ValueError, match=r"key='c' is not in the forecast.*\['b', 'a'\]"):
        forecaster.plot_explanation(key="c")


def test_parts_add_up_where_the_floor_makes_them_interact():
    y, X = shop()
    X["strike"], X["storm"] = np.random.default_rng(2).random((2, len(X))) < 0.1
    X.iloc[N + 1, 2:] = True
    y = (y - 80 * X["strike"] - 80 * X["storm"])[:N].clip(lower=0)
    fitted = fit(Time2VecLSTMForecaster, y, future=X, **QUICK)

    table = fitted.explain([2])

    np.testing.assert_allclose(table.sum(axis=1), fitted.predict(), atol=1e-4)
    np.testing.assert_allclose(table["base"], 100 + 10 * (table.index.dayofweek > 4), atol=10)
    assert (table[["strike", "storm"]] < -40).all(axis=None)


def test_without_covariates_the_base_is_the_forecast():
    y = wave().reset_index(drop=True)
    model = small(Time2VecLSTMModel, max_steps=0, output_chunk_shift=2).fit(as_darts(y))

    table, forecast = model.explain(), model.predict(6)

    assert table.index.equals(forecast.time_index)
    np.testing.assert_allclose(table[["base"]], forecast.values(), rtol=1e-6)
    assert len(model.plot_explanation(1).lines[0].get_ydata()) == 1


def test_names_that_clash_are_told_apart():
    y, X = shop()
    past, future = X.set_axis(["base", "x"], axis=1), X.set_axis(["holidays", "x"], axis=1)

    table = fit(Time2VecLSTMModel, y, past, future, holidays="US", **QUICK).explain()

    assert list(table) == [
        "base",
        "base (past)",
        "x (past)",
        "holidays (future)",
        "x (future)",
        "holidays",
    ]


def test_the_plot_stacks_the_largest_parts_and_keeps_names_as_text():
    y, X = shop()
    X = X.rename(columns={"promotion": r"_$\oops$"}).assign(**{f"zero {i}": 0.0 for i in range(10)})
    fitted = fit(Time2VecLSTMForecaster, y.to_period(), future=X.to_period(), **QUICK)

    ax, table = fitted.plot_explanation([1, 2, 3]), fitted.explain()

    ax.figure.canvas.draw()
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert names[:3] + names[-1:] == ["forecast", "base", r"_$\oops$", "3 others"]
    top, _, bottom = ax.patches[1].get_data()
    np.testing.assert_allclose(bottom, table["base"])
    np.testing.assert_allclose(top - bottom, table[r"_$\oops$"], atol=1e-9)


def test_what_cannot_be_explained_is_refused():
    y, X = shop()
    fitted = fit(Time2VecLSTMForecaster, y, future=X[:N], **QUICK)

    with pytest.raises(ValueError, match="only steps after the cutoff"):
        fitted.explain([0, 1], X)
    with pytest.raises(ValueError, match="X lacks future values"):
        fitted.explain([1])
    for estimator in (Time2VecLSTMForecaster, Time2VecLSTMModel):
        with pytest.raises(ValueError, match="fitted"):
            small(estimator).explain(1)
