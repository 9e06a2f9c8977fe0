"""What is measured on the training data before a model is built."""

import numpy as np
import torch
from torch import Tensor

from .panel import Panel

# Below this share of its level, a variation is rounding error.
FLAT = 1e-14


def series_means(values: Tensor, lengths: np.ndarray) -> Tensor:
    """The mean [series, variable] of values [variable, row] in each series; NaN if it has none."""
    series = torch.from_numpy(np.arange(len(lengths)).repeat(lengths)).to(values.device)
    zeros = values.new_zeros(len(values), len(lengths))
    totals = zeros.index_add(1, series, values.nan_to_num())
    return (totals / zeros.index_add(1, series, (values == values).to(values.dtype))).T


def error_units(panel: Panel, season: int) -> Tensor:
    """The unit [series, target] in which errors are counted, so that every series counts alike.

    It is the mean absolute change over a season, with a small share of the mean absolute
    deviation so that a perfectly seasonal series has a unit too. A constant series has 0.
    """
    target, sizes = panel.target, panel.layout.sizes
    level = series_means(target, sizes)
    deviation = series_means((target - level.T[:, panel.layout.series]).abs(), sizes)
    change = series_means((target - target.roll(season, 1)).abs(), sizes)
    unit = change.where(change == change, deviation) + 0.02 * deviation
    return unit.where(deviation > FLAT * level.abs(), 0)
