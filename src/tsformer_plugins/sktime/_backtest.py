"""The splits and the result of `update_predict`, in a loop or with all cutoffs in one batch."""

from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster
from sktime.forecasting.base._base import _format_moving_cutoff_predictions


def one_by_one(forecaster: BaseForecaster, y: Any, cv: Any, X: Any, update_params: bool) -> Any:
    """sktime's loop, less its first move of the cutoff, which needs an index with a `freq`."""
    forecasts, cutoffs = [], []
    for window, _ in cv.split(y):
        forecasts.append(
            forecaster.update_predict_single(y.iloc[window], cv.get_fh(), X, update_params)
        )
        cutoffs.append(forecaster.cutoff)
    return _format_moving_cutoff_predictions(forecasts, cutoffs)


def batchable_splits(y: Any, cv: Any) -> tuple[Any, pd.Index] | None:
    """The rows of `y` that `cv` reveals, and its cutoffs; None where only a loop applies."""
    fh = cv.get_fh()
    steps = fh.to_pandas()
    if not (y.index.nlevels == 1 and fh.is_relative and steps.dtype.kind == "i" and steps[0] > 0):
        return None
    revealed = np.zeros(len(y), bool)
    ends: list[int] = []
    for window, _ in cv.split(y):
        if not len(window) or (ends and window[-1] <= ends[-1]):
            return None
        # A later window that reveals earlier rows would leak them into earlier forecasts.
        if ends and not revealed[window[window <= ends[-1]]].all():
            return None
        revealed[window] = True
        ends.append(window[-1])
    return (y[revealed], y.index[ends]) if ends else None


def side_by_side(
    points: np.ndarray,
    rows: np.ndarray,
    index: pd.Index,
    cutoffs: pd.Index,
    targets: pd.Index | None,
) -> pd.DataFrame:
    """`points` [cutoff * step, target] at `rows` [cutoff, step] of `index`, with a column for each
    cutoff, as sktime's loop returns them. `targets` is None for a Series."""
    wide = np.full((len(index), len(cutoffs), points.shape[1]), np.nan)
    wide[rows.ravel(), np.arange(len(cutoffs)).repeat(rows.shape[1])] = points
    columns = pd.Index(list(cutoffs))
    if targets is not None:
        columns = pd.MultiIndex.from_product([columns, targets])
    return pd.DataFrame(wide.reshape(len(index), -1), index, columns, copy=False)
