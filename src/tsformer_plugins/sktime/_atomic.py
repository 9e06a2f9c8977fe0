"""A call that fails, or is interrupted, leaves the forecaster as it was."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from sktime.forecasting.base import BaseForecaster


class Atomic(BaseForecaster):
    """Relies on a subclass replacing its attributes, and never changing one in place."""

    @contextmanager
    def _all_or_nothing(self, keep: bool = True) -> Iterator[None]:
        """Undo all changes on a failure, sktime's own too. Without `keep`, undo them anyway."""
        before = vars(self) | {"_converter_store_y": copy.copy(self._converter_store_y)}
        kept = False
        try:
            yield
            kept = keep
        finally:
            if not kept:
                self.__dict__ = before

    def fit(self, y: Any, X: Any = None, fh: Any = None) -> Self:
        """Train on `y` and `X`, for the horizon `fh`. If this fails, an earlier fit is kept."""
        with self._all_or_nothing():
            return super().fit(y, X, fh)

    def fit_predict(self, y: Any, X: Any = None, fh: Any = None, X_pred: Any = None) -> Any:
        """`fit`, then `predict` with `X_pred` or `X`. If this fails, an earlier fit is kept."""
        with self._all_or_nothing():
            return super().fit_predict(y, X, fh, X_pred)

    def pretrain(self, y: Any, X: Any = None, fh: Any = None) -> Self:
        """Train on a panel, as a start for `fit`. If this fails, the forecaster is unchanged."""
        with self._all_or_nothing():
            return super().pretrain(y, X, fh)

    def update(self, y: Any, X: Any = None, update_params: bool = True) -> Self:
        """Add or revise observations. If this fails, the forecaster is unchanged.

        The cutoff moves to the end of `y`, unless that is earlier. NaN withdraws a value.
        With `update_params`, the weights also take a few small steps on the recent data.
        """
        with self._all_or_nothing():
            return super().update(y, X, update_params)

    def update_predict_single(
        self, y: Any = None, fh: Any = None, X: Any = None, update_params: bool = True
    ) -> Any:
        """`update`, then `predict`. If this fails, the forecaster is unchanged."""
        with self._all_or_nothing():
            return super().update_predict_single(y, fh, X, update_params)
