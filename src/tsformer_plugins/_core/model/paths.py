"""How forecast errors hang together over time, and random paths that follow it."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr


class Dependence(NamedTuple):
    """An error is the sum of three normal parts: one of its own step, one that all steps share,
    and shocks that add up from the cutoff on and fade by `memory` each step."""

    own: float = 1.0  # the variances of the first two, beside a shock's
    shared: float = 0.2
    memory: float = 0.9

    def covariance(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Of the errors at steps `first` and `second`, which count from 1."""
        square = np.minimum(self.memory, 1 - 1e-9) ** 2
        built_up = (1 - square ** np.minimum(first, second)) / (1 - square)
        shocks = self.memory ** np.abs(first - second) * built_up
        return self.own * (first == second) + self.shared + shocks

    def correlation(self, steps: np.ndarray) -> np.ndarray:
        """[..., step, step], where the fields may be arrays [..., 1, 1]."""
        deviations = np.sqrt(self.covariance(steps[:, None], steps[:, None]))
        return self.covariance(steps[:, None], steps) / deviations / deviations.mT

    def levels(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Paths [..., step] of levels, each uniform from 0 to 1, for a quantile function."""
        errors = lfilter([1], [1, -self.memory], rng.normal(size=shape))
        errors += rng.normal(0, self.own**0.5, shape)
        errors += rng.normal(0, self.shared**0.5, (*shape[:-1], 1))
        steps = np.arange(1, shape[-1] + 1)
        return ndtr(errors / np.sqrt(self.covariance(steps, steps)))

    def levels_at(
        self, paths: np.ndarray, steps: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator
    ) -> np.ndarray:
        """`levels` [row, *shape] at `steps` [row] of the paths that `paths` [row] name."""
        _, path = np.unique(paths, return_inverse=True)
        reach = np.zeros(path.max() + 1, np.int64)
        np.maximum.at(reach, path, steps)
        result = np.empty((len(paths), *shape))
        for n_steps in np.unique(reach):
            alike, rows = np.flatnonzero(reach == n_steps), reach[path] == n_steps
            drawn = self.levels((len(alike), *shape, n_steps), rng)
            result[rows] = drawn[np.searchsorted(alike, path[rows]), ..., steps[rows] - 1]
        return result
