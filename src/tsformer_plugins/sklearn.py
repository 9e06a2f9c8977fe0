"""An sktime forecaster as a scikit-learn regressor, for scikit-learn's own searches."""

from typing import Any, Self

import numpy as np
import pandas as pd

from ._extras import require

require("sktime", "sktime")

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted
from sktime.forecasting.base import ForecastingHorizon

__all__ = ["ForecasterRegressor"]


class ForecasterRegressor(RegressorMixin, BaseEstimator):
    """Lets `GridSearchCV` and `cross_val_score` drive an sktime forecaster.

    The index of X holds the time stamps, and its columns, if any, are covariates. Use a splitter
    that keeps time order, such as `TimeSeriesSplit`.

    Parameters
    ----------
    forecaster : sktime forecaster
        It is cloned at fit. Its parameters are reached as `forecaster__d_model` and so on.

    Attributes
    ----------
    forecaster_ : sktime forecaster
        The fitted clone.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime.datasets import load_airline
    >>> from tsformer_plugins.sklearn import ForecasterRegressor
    >>> from tsformer_plugins.sktime import PyraformerForecaster
    >>> y = load_airline()
    >>> X = pd.DataFrame(index=y.index)
    >>> regressor = ForecasterRegressor(PyraformerForecaster(max_steps=10))
    >>> regressor.fit(X[:-12], y[:-12]).predict(X[-12:]).shape
    (12,)
    """

    def __init__(self, forecaster: Any) -> None:
        self.forecaster = forecaster

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Fit on `y`, whose rows are at the time stamps of `X`."""
        times = time_index(X)
        if not times.is_monotonic_increasing:
            raise ValueError(
                "The time stamps of X are not in order, as after a shuffled split, which would "
                "train on the future. Sort X and y by time, and use TimeSeriesSplit."
            )
        if isinstance(y, pd.Series | pd.DataFrame):
            if isinstance(y.index, type(times)) and not y.index.equals(times):
                raise ValueError("X and y have different time stamps. Give them the same index.")
            y = y.set_axis(times)
        else:
            y = (pd.Series if np.ndim(y) == 1 else pd.DataFrame)(np.asarray(y), times)
        self.forecaster_ = self.forecaster.clone().fit(y, covariates(X))
        self.cutoff_, self.times_ = times[-1], times
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Forecast the time stamps of `X`, which must follow the training data or be among them.

        Those among them, as in a training score, are each forecast one step ahead.
        """
        check_is_fitted(self)
        times = time_index(X)
        skipped = times[(times <= self.cutoff_) & ~times.isin(getattr(self, "times_", []))]
        if len(skipped):
            raise ValueError(
                f"X asks for {skipped.min()}, but the model was trained up to {self.cutoff_}: this "
                "split trains on the future. Use TimeSeriesSplit, not KFold or a number for cv."
            )
        horizon = ForecastingHorizon(times.sort_values(), is_relative=False)
        forecast = self.forecaster_.predict(horizon, covariates(X.sort_index()))
        return forecast.loc[times].to_numpy()


def time_index(X: Any) -> pd.Index:
    if not isinstance(X, pd.DataFrame) or X.index.nlevels > 1:
        raise TypeError(
            "X must be a DataFrame whose index holds the time stamps of one series. "
            "Without covariates, pass pd.DataFrame(index=y.index)."
        )
    return X.index


def covariates(X: pd.DataFrame) -> pd.DataFrame | None:
    return X if X.shape[1] else None
