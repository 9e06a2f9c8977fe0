"""`update_predict` without refitting, with all cutoffs in one batch."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._core.tables import locate
from .._core.tables.request import rolling_request

if TYPE_CHECKING:
    from ._base import NetworkForecaster, Table


def batched_update_predict(
    forecaster: "NetworkForecaster", y: "Table", cv: Any, X: pd.DataFrame | None, reset: bool
) -> "Table | None":
    """What sktime's loop over the splits returns, or None where only that loop applies."""
    fh = cv.get_fh()
    steps = fh.to_pandas()
    regular = forecaster._history.clock.regular and y.index.nlevels == 1
    if not (regular and fh.is_relative and steps.dtype.kind == "i" and steps[0] > 0):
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
    if not ends:
        return None

    history, cutoffs = forecaster._with(y[revealed], X), y.index[ends]
    wanted = rolling_request(history, cutoffs, steps)
    points = locate.predict_from_cutoffs(forecaster._model, history, cutoffs, wanted)
    if not reset:
        forecaster.update(y[revealed], X, update_params=False)
        forecaster._check_fh(fh)
    index = wanted.labels(history)
    if len(steps) == 1:
        return forecaster._table(points, index)
    wide = np.full((len(index), len(cutoffs), points.shape[1]), np.nan)
    wide[wanted.codes.ravel(), np.arange(len(cutoffs)).repeat(len(steps))] = points
    columns = pd.Index(list(cutoffs))
    if y.ndim == 2:
        columns = pd.MultiIndex.from_product([columns, forecaster._columns])
    return pd.DataFrame(wide.reshape(len(index), -1), index, columns, copy=False)
