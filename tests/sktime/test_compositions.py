"""The forecasters inside sktime's own tools. A forecast that misses the wave has a MAPE of 6%."""

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.compose import (
    EnsembleForecaster,
    ForecastingPipeline,
    TransformedTargetForecaster,
)
from sktime.forecasting.conformal import ConformalIntervals
from sktime.forecasting.model_evaluation import evaluate
from sktime.forecasting.model_selection import (
    ForecastingGridSearchCV,
    ForecastingRandomizedSearchCV,
)
from sktime.forecasting.naive import NaiveForecaster
from sktime.forecasting.reconcile import ReconcilerForecaster
from sktime.split import ExpandingWindowSplitter, SingleWindowSplitter
from sktime.transformations.boxcox import LogTransformer
from sktime.transformations.exponent import ExponentTransformer

from tests.helpers import FH, RIDGE, each_forecaster, error, fit, one_forecaster, small, wave
from tsformer_plugins.sktime import PyraformerForecaster

Y = wave(156)
TRAIN, TEST = Y[:150], Y[150:]
CV = ExpandingWindowSplitter(FH, initial_window=120, step_length=12)


@each_forecaster
def test_a_transformed_target(forecaster):
    pipeline = TransformedTargetForecaster([LogTransformer(), small(forecaster)]).fit(TRAIN)

    np.testing.assert_allclose(
        pipeline.predict(FH), np.exp(fit(forecaster, np.log(TRAIN)).predict(FH))
    )
    assert error(pipeline.predict(FH), TEST) < 0.1


@one_forecaster
def test_transformed_covariates(forecaster):
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=156)}, Y.index)
    y = Y + X["x"] ** 2

    pipeline = ForecastingPipeline([ExponentTransformer(2, offset=0), small(forecaster)]).fit(
        y[:150], X[:150]
    )

    assert error(pipeline.predict(FH, X[150:]), y[150:]) < 0.25


@one_forecaster
@pytest.mark.parametrize("strategy", ["refit", "update", "no-update_params"])
def test_evaluate(forecaster, strategy):
    X = pd.DataFrame({"seen": wave(156, period=5), "known": wave(156, period=7)})

    folds = evaluate(
        small(forecaster, past_covariates=("seen",)), CV, Y, X, strategy, error_score="raise"
    )

    assert len(folds) == 3
    assert folds["test_MeanAbsolutePercentageError"].max() < 0.015


@one_forecaster
@pytest.mark.parametrize("search", [ForecastingGridSearchCV, ForecastingRandomizedSearchCV])
def test_a_search_picks_the_context_that_shows_the_season(forecaster, search):
    options = {"n_iter": 2} if search is ForecastingRandomizedSearchCV else {}

    blind = small(forecaster, time_encoding="none", **RIDGE)
    found = search(blind, CV, {"context_length": np.array([1, 24])}, **options).fit(TRAIN)

    assert found.best_params_ == {"context_length": 24}
    assert error(found.predict(FH), TEST) < 0.1


def test_a_search_without_fh_returns_a_model_as_good_as_the_one_it_scored():
    y = wave(1020, "D", period=7, noise=0.2) + wave(1020, "D", period=120, noise=0)
    fh, model = list(range(1, 61)), PyraformerForecaster(max_steps=0, random_state=0)
    search = ForecastingGridSearchCV(model, SingleWindowSplitter(fh), {"pretrained": [True]})

    returned = search.fit(y[:960]).best_forecaster_

    scored = returned.clone().fit(y[:960], fh=fh)
    assert returned.get_fitted_params()["horizon"] >= 60
    assert error(returned.predict(fh), y[960:]) < 1.1 * error(scored.predict(), y[960:])


@one_forecaster
def test_an_ensemble(forecaster):
    members = [("network", small(forecaster)), ("naive", NaiveForecaster(sp=12))]

    result = EnsembleForecaster(members).fit(TRAIN).predict(FH)

    np.testing.assert_allclose(
        result, (fit(forecaster, TRAIN).predict(FH) + TRAIN[-12:-6].to_numpy()) / 2
    )


@one_forecaster
def test_conformal_intervals(forecaster):
    y = TRAIN.to_period()
    conformal = ConformalIntervals(small(forecaster, max_steps=1), initial_window=130).fit(
        y, fh=[1, 2]
    )

    lower, upper = conformal.predict_interval(coverage=0.9).to_numpy().T

    assert ((upper - lower > 0.02) & (upper - lower < 0.5)).all()
    assert error((lower + upper) / 2, TEST[:2]) < 0.15


@each_forecaster
def test_a_reconciled_hierarchy(forecaster):
    keys = [("north", "a"), ("north", "b"), ("south", "c"), ("south", "d")]
    parts = {key: (i + 1) * wave(156, seed=i).to_period() for i, key in enumerate(keys)}
    y = pd.concat(
        {k: s[:150] for k, s in parts.items()}, names=["region", "shop", "time"]
    ).to_frame()

    result = ReconcilerForecaster(small(forecaster), method="ols").fit(y, fh=FH).predict()

    total = result.loc["__total", "__total"]
    np.testing.assert_allclose(total, sum(result.loc[key] for key in keys))
    assert error(total, sum(parts.values())[150:]) < 0.7
