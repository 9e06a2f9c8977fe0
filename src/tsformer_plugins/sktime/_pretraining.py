"""Keeps pretrained weights through clones and searches."""

from dataclasses import fields
from typing import Any, Self

from sktime.forecasting.base import BaseForecaster

from .._core.config.settings import Objective, TrainingSettings


class KeepsPretraining(BaseForecaster):
    """sktime and scikit-learn would each drop `pretrained_` without a word."""

    def set_params(self, **params: Any) -> Self:
        """Set parameters and forget the fit, but keep any pretraining.

        A pretrained forecaster refuses changes to its architecture, so that a search cannot
        silently score untrained models. Call `reset()` first to drop the pretraining.
        """
        if not hasattr(self, "pretrained_"):
            return super().set_params(**params)
        free = {f.name for f in fields(TrainingSettings) + fields(Objective)} | {
            "device",
            "verbose",
        }
        own = self.get_params()
        if fixed := [k for k, v in params.items() if k in own and k not in free and v != own[k]]:
            raise ValueError(
                f"Changing {fixed} would discard the pretrained weights. Search over training "
                "parameters only, pretrain one forecaster per architecture, or call reset() first."
            )
        return self._set_params_at("pretrained", params)

    def __sklearn_clone__(self) -> Self:
        return self.clone()  # keeps the pretraining, which scikit-learn's own clone would drop
