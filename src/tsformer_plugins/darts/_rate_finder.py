"""How the result of `lr_find` is read."""

import numpy as np
from pytorch_lightning.tuner.lr_finder import _LRFinder
from scipy.ndimage import maximum_filter1d

# The share of the sweep's rates that must all be good, so that none at the edge of divergence wins.
NEIGHBOURS = 0.15


class RateFinder(_LRFinder):
    """Lightning suggests the steepest fall of a slow average. From weights that already forecast
    well, that comes at once, at a hundredth of the best rate."""

    def __init__(self, sweep: _LRFinder, losses: list[float]) -> None:
        """`losses` are those of one batch at each of the sweep's rates, and need no averaging."""
        vars(self).update(vars(sweep))
        self.results = sweep.results | {"loss": losses}

    def suggestion(self, skip_begin: int = 10, skip_end: int = 1) -> float | None:
        """The rate with the lowest loss, but for the first and last few."""
        width = max(round(NEIGHBOURS * self.num_training), 1)
        losses = maximum_filter1d(np.nan_to_num(self.results["loss"], nan=np.inf), width)
        places = range(skip_begin, len(losses) - skip_end)
        self._optimal_idx = min(places, key=losses.__getitem__, default=None)
        return None if self._optimal_idx is None else self.results["lr"][self._optimal_idx]
