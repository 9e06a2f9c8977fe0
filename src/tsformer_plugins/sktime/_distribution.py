"""The head's distribution as one of skpro's."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from skpro.distributions.base import BaseDistribution

from .._core.model.distribution import MEDIAN, Distribution
from .._core.model.paths import Dependence


class ForecastDistribution(BaseDistribution):
    """What `predict_proba` returns.

    Parameters
    ----------
    knots : array [row, column, knot]
        Quantiles at fixed levels, between which the quantile function is interpolated.
    floor : array [row, column]
        The least possible value, which may have a chance of its own.
    tails : float
        The degrees of freedom of the Student's t whose shape the tails have.
    places : array [row, 2], optional
        Each row's path, and its step there. Without these, rows are sampled independently.
    dependence : tuple
        How the steps of a path hang together.
    random_state : int, optional
        Makes the sequence of samples repeatable.
    """

    _tags = {
        "capabilities:exact": ["mean", "var", "cdf", "ppf", "pdf"],
        "capabilities:approx": ["energy", "pdfnorm"],
        "distr:measuretype": "mixed",
        "distr:paramtype": "nonparametric",
        "broadcast_init": "off",
    }

    def __init__(
        self,
        knots: np.ndarray,
        floor: np.ndarray,
        tails: float,
        places: np.ndarray | None = None,
        dependence: tuple = (),
        random_state: Any = None,
        index: pd.Index | None = None,
        columns: pd.Index | None = None,
    ) -> None:
        self.knots, self.floor, self.tails = knots, floor, tails
        self.places, self.dependence, self.random_state = places, dependence, random_state
        super().__init__(index=index, columns=columns)
        self._shape = np.shape(floor)
        self._rng = np.random.default_rng(random_state)

    @property
    def _core(self) -> Distribution:
        knots = torch.as_tensor(self.knots)
        return Distribution(knots[..., MEDIAN], knots, torch.as_tensor(self.floor), self.tails)

    def _subset_params(self, rowidx: Any, colidx: Any, coerce_scalar: bool = False) -> dict:
        rows, columns = (slice(None) if part is None else part for part in (rowidx, colidx))
        cell = (lambda x: x[rows, columns]) if coerce_scalar else (lambda x: x[rows][:, columns])
        places = None if coerce_scalar or self.places is None else self.places[rows]
        parts = {"knots": cell(self.knots), "floor": cell(self.floor), "places": places}
        return parts | {
            "tails": self.tails,
            "dependence": self.dependence,
            "random_state": self._rng,
        }

    def _like_self(self, values: Any) -> np.ndarray:
        return np.broadcast_to(values, self.shape).astype(float)

    def _mean(self) -> np.ndarray:
        return self._core.mean().numpy()

    def _var(self) -> np.ndarray:
        return self._core.variance().numpy()

    def _ppf(self, p: Any) -> np.ndarray:
        return self._core.quantiles(self._like_self(p)[..., None])[..., 0].numpy()

    def _cdf(self, x: Any) -> np.ndarray:
        return self._core.probability_below(torch.as_tensor(self._like_self(x)))

    def _pdf(self, x: Any) -> np.ndarray:
        """Of the part above the floor."""
        return self._core.density(torch.as_tensor(self._like_self(x)))

    def _sample(self, n_samples: int | None = None) -> Any:
        count = 1 if n_samples is None else n_samples
        if self.places is None:
            levels = self._rng.random((*self.shape, count))
        else:
            paths, steps = self.places.T
            levels = Dependence(*self.dependence).levels_at(
                paths, steps, (self.shape[1], count), self._rng
            )
        values = np.moveaxis(self._core.quantiles(levels).numpy(), -1, 0)
        if self.ndim == 0:
            return float(values[0]) if n_samples is None else pd.DataFrame(values)
        samples = [pd.DataFrame(sample, self.index, self.columns) for sample in values]
        return samples[0] if n_samples is None else pd.concat(samples, keys=range(count))
