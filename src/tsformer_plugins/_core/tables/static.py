"""The columns of X that have one value for each series."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .history import History


def with_static(history: History, X: pd.DataFrame, series: np.ndarray) -> History:
    """Add the values in `X`, whose rows belong to `series` [row]. NaN says nothing."""
    columns, held = history.columns.of_static, history.static_values
    # Since the history holds them, all may be left out, as past covariates may.
    given = columns.covariate_values(X.loc[:, X.columns.isin(columns.covariates)])
    lowest, highest = held.copy(), held.copy()
    for i, name in enumerate(columns.covariates):
        np.fmin.at(lowest[i], series, given[i])
        np.fmax.at(highest[i], series, given[i])
        if (varies := lowest[i] < highest[i]).any():
            raise ValueError(
                f"Column {name!r} of X is in static_covariates, but has more than one value in the "
                f"rows{history.name(int(varies.argmax()))} that the model has been given. "
                "Correct it, or take it out of static_covariates."
            )
        unfamiliar = columns.unfamiliar(lowest)[i] & np.isnan(held[i])
        if unfamiliar.any():
            columns.warn_unfamiliar(name, X[name][unfamiliar[series]].dropna())
    return replace(history, static=lowest)
