"""Small series, small models, and one way to drive both frameworks."""

import copy

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries

from tsformer_plugins.darts import InformerModel, PyraformerModel, Time2VecLSTMModel
from tsformer_plugins.sktime import (
    InformerForecaster,
    PyraformerForecaster,
    Time2VecLSTMForecaster,
)

FORECASTERS = [InformerForecaster, PyraformerForecaster, Time2VecLSTMForecaster]
MODELS = [InformerModel, PyraformerModel, Time2VecLSTMModel]
SMALL = {"max_steps": 10, "random_state": 0}
# The ridge regression alone: quick, and exact enough to show that data are read rightly.
RIDGE = {"d_model": 8, "max_steps": 0}
CONTEXT, HORIZON = 24, 6
FH = list(range(1, HORIZON + 1))

each_forecaster = pytest.mark.parametrize("forecaster", FORECASTERS)
each_model = pytest.mark.parametrize("model", MODELS)
# For what no network takes part in, such as reading tables.
each_framework = pytest.mark.parametrize("estimator", [PyraformerForecaster, Time2VecLSTMModel])
one_forecaster = pytest.mark.parametrize("forecaster", [Time2VecLSTMForecaster])
each_estimator = pytest.mark.parametrize("estimator", FORECASTERS + MODELS)


def wave(n=150, freq="h", start="2021-03-01", period=12, noise=0.05, seed=0, **index_options):
    """A sine of height 1 around 10. A forecast that has missed it errs by about 0.64."""
    values = 10 + np.sin(2 * np.pi * np.arange(n) / period)
    values += noise * np.random.default_rng(seed).normal(size=n)
    return pd.Series(values, pd.date_range(start, periods=n, freq=freq, **index_options), name="y")


def panel(series):
    return pd.concat(series, names=["id", "time"]).to_frame("y")


def error(forecast, truth):
    """The mean absolute difference between values of any container."""
    return np.abs(values(forecast) - values(truth)).mean()


def values(data):
    return np.ravel(data.values() if isinstance(data, TimeSeries) else np.asarray(data, float))


def as_darts(data):
    return None if data is None else TimeSeries.from_dataframe(pd.DataFrame(data))


def small(estimator, context=CONTEXT, horizon=HORIZON, **params):
    if estimator in FORECASTERS:
        return estimator(context_length=context, horizon=horizon, **SMALL | params)
    return estimator(context, horizon, **SMALL | params)


def fit(estimator, y, past=None, future=None, **params):
    """A small estimator of either framework, fitted on pandas data."""
    if estimator in MODELS:
        return small(estimator, **params).fit(as_darts(y), as_darts(past), as_darts(future))
    given = [pd.DataFrame(part) for part in (past, future) if part is not None]
    if past is not None:
        params["past_covariates"] = tuple(given[0].columns)
    return small(estimator, **params).fit(y, pd.concat(given, axis=1) if given else None)


def predict(fitted, n=HORIZON, y=None, past=None, future=None):
    """The next `n` steps as [step, column], after `y` if given."""
    if type(fitted) in MODELS:
        return fitted.predict(n, as_darts(y), as_darts(past), as_darts(future)).values()
    given = [pd.DataFrame(part) for part in (past, future) if part is not None]
    X = pd.concat(given, axis=1) if given else None
    if y is not None:
        fitted = copy.deepcopy(fitted).update(y, X, update_params=False)
    return fitted.predict(list(range(1, n + 1)), X).to_numpy().reshape(n, -1)


def forecast(estimator, y, n=HORIZON, **arguments):
    return predict(fit(estimator, y, **arguments), n)
