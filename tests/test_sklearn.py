import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    TimeSeriesSplit,
    cross_val_score,
    validation_curve,
)

from tests.helpers import FORECASTERS, RIDGE, each_forecaster, error, small, wave
from tsformer_plugins.sklearn import ForecasterRegressor
from tsformer_plugins.sktime import PyraformerForecaster

Y = wave(200)
X = pd.DataFrame(index=Y.index)


@pytest.mark.parametrize(
    ("forecaster", "scoring"), [(FORECASTERS[0], None), (FORECASTERS[2], "neg_mean_absolute_error")]
)
def test_a_grid_search_picks_the_best_model(forecaster, scoring):
    grid = {"forecaster__context_length": [1, 24], "forecaster__d_model": [4, 8]}
    cv = TimeSeriesSplit(2, test_size=12, gap=2)

    search = GridSearchCV(ForecasterRegressor(small(forecaster)), grid, cv=cv, scoring=scoring)
    search.fit(X[:188], Y[:188])

    assert search.best_params_["forecaster__context_length"] == 24
    assert error(search.predict(X[188:]), Y[188:]) < 0.1


@each_forecaster
def test_columns_are_covariates_and_y_may_be_an_array(forecaster):
    x = X.assign(x=np.random.default_rng(0).normal(size=200))
    y = (Y + 3 * x["x"]).to_numpy()

    regressor = ForecasterRegressor(small(forecaster)).fit(x[:194], y[:194])

    assert error(regressor.predict(x[194:][::-1]), y[194:][::-1]) < 0.3


@pytest.mark.parametrize("cv", [KFold(3), KFold(3, shuffle=True, random_state=0)])
def test_a_split_that_trains_on_the_future_is_refused(cv):
    regressor = ForecasterRegressor(small(PyraformerForecaster))

    with pytest.raises(ValueError, match=r"trains on the future.*TimeSeriesSplit"):
        cross_val_score(regressor, X, Y, cv=cv, error_score="raise")


def test_an_array_has_no_time_index():
    with pytest.raises(TypeError, match="index holds the time stamps"):
        ForecasterRegressor(small(PyraformerForecaster)).fit(np.zeros((200, 1)), Y)


def test_training_scores_are_one_step_ahead():
    lags_alone = small(PyraformerForecaster, time_encoding="none", **RIDGE)
    regressor = ForecasterRegressor(lags_alone)
    name, cv = "forecaster__context_length", TimeSeriesSplit(2, test_size=12)

    training, held_out = validation_curve(
        regressor, X, Y, param_name=name, param_range=[1, 24], cv=cv, error_score="raise"
    )

    residuals = lags_alone.clone().fit(Y[:188]).predict_residuals(Y[:188])
    assert training[1, 1] == pytest.approx(1 - (residuals**2).mean() / Y[:188].var(ddof=0))
    assert training[1].min() > 0.9
    assert held_out[1].min() > held_out[0].max()
