"""Facts about a whole series up to each of its steps, for what a context is too short to show."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor


def last_observation(values: Tensor) -> Tensor:
    steps = torch.arange(values.shape[-1], device=values.device)
    return values.gather(-1, steps.where(values == values, 0).cummax(-1).values)


def never_negative(values: Tensor) -> Tensor:
    """1 from the first observation until the first negative one, and else 0."""
    observed = (values == values).cumsum(-1) > 0
    return (observed & ((values < 0).cumsum(-1) == 0)).to(values.dtype)


def typical_change(values: Tensor) -> Tensor:
    """The geometric mean of the changes between observations, leaving out those of 0.

    An outlier hardly moves it, and a flat stretch not at all. It is 0 before the first change.
    """
    sizes = last_observation(values).diff(prepend=values[..., :1]).abs()
    changed = sizes > 0
    return (sizes.where(changed, 1).log().cumsum(-1) / changed.cumsum(-1)).exp().nan_to_num()


# Each maps values [..., time] to [..., time] by cumulative operations, so that no step reads a
# later one. NaN is a missing value.
STATISTICS: dict[str, Callable[[Tensor], Tensor]] = {
    "last": last_observation,
    "never negative": never_negative,
    "change": typical_change,
}


def running(values: Tensor) -> Tensor:
    """The STATISTICS [..., time, statistic] of values [..., time], each step's own included."""
    return torch.stack([statistic(values) for statistic in STATISTICS.values()], -1)


def running_by_series(values: Tensor, sizes: np.ndarray) -> Tensor:
    """`running` as [row, variable, statistic], for series of `sizes` [series] that lie end to end
    in values [variable, row]."""
    if (sizes == sizes[0]).all():
        return running(values.unflatten(1, (len(sizes), -1))).flatten(1, 2).transpose(0, 1)
    result = values.new_empty(*values.shape, len(STATISTICS))
    firsts, octaves = np.cumsum(sizes) - sizes, np.log2(sizes).astype(int)
    # Series of like size share a call. The shorter run on into rows that are then dropped.
    for octave in np.unique(octaves):
        alike = octaves == octave
        steps = np.arange(sizes[alike].max())
        rows = torch.from_numpy((firsts[alike, None] + steps).clip(max=values.shape[1] - 1))
        inside = torch.from_numpy(steps < sizes[alike, None])
        result[:, rows[inside]] = running(values[:, rows])[:, inside]
    return result.transpose(0, 1)
