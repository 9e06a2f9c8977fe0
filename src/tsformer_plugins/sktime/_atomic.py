"""A call that fails, or is interrupted, leaves the forecaster as it was."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from sktime.forecasting.base import BaseForecaster


class Atomic(BaseForecaster):
    """Relies on a subclass replacing its attributes, and never changing one in place."""

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """sktime moves the cutoff before it hands over the data; undo that too on a failure."""
        before = vars(self) | {"_converter_store_y": copy.copy(self._converter_store_y)}
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def update(self, y: Any, X: Any = None, update_params: bool = True) -> Self:
        """Add observations and move the cutoff. If this fails, the forecaster is unchanged.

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
