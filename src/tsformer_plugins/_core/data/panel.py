"""All series in one array, and windows gathered from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..limits import MAX_FILLER_VALUES
from .earlier import STATISTICS
from .task import Task


class Batch(NamedTuple):
    """A model's input, float64 and in the user's units. NaN marks what is missing."""

    past_target: Tensor  # [batch, target, context]
    past_covariates: Tensor  # [batch, past + future, context]
    future_covariates: Tensor  # [batch, future, horizon]
    static: Tensor  # [batch, target, static]
    past_stamps: Tensor  # [batch, stamp, context]
    future_stamps: Tensor  # [batch, stamp, horizon]
    earlier: Tensor  # [batch, target, statistic]: of the whole series, before the origin

    def statistic(self, name: str) -> Tensor:
        """One of `earlier.STATISTICS`, as [batch, target, 1]."""
        return self.earlier[..., list(STATISTICS).index(name), None]

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(part.to(device) for part in self))


class Layout:
    """Where each series lies on the row axis, with `before` and `after` rows of padding."""

    def __init__(self, lengths: np.ndarray, before: int, after: int, n_variables: int) -> None:
        if len(lengths) * (before + after) * n_variables > MAX_FILLER_VALUES:
            raise ValueError(
                f"Padding {len(lengths):,} series to a context of {before:,} and a horizon of "
                f"{after:,} steps is past the limit of {MAX_FILLER_VALUES:,} values. "
                "Use a shorter context or horizon, or fewer series at a time."
            )
        self.lengths = lengths
        self.sizes = lengths + before + after
        self.starts = np.cumsum(self.sizes) - self.sizes + before
        self.stops = self.starts + lengths
        self.n_rows = int(self.sizes.sum())

    @cached_property
    def series(self) -> np.ndarray:
        """The series [row] that each row belongs to."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    @cached_property
    def positions(self) -> np.ndarray:
        """Each row's position [row] in its series: negative in the padding before it."""
        return np.arange(self.n_rows) - self.starts.repeat(self.sizes)


@dataclass(frozen=True)
class Panel:
    """Series laid end to end with NaN padding, so that every window is a contiguous slice.

    A window is named by its origin: the row after its context.
    """

    layout: Layout
    target: Tensor  # [target, row]
    covariates: Tensor  # [past + future, row]
    static: Tensor  # [series, target, static]
    stamps: Tensor  # [stamp, row]
    running: Tensor  # [row, target, statistic]: of each series up to and including the row
    weights: Tensor | None = None  # [target, row]

    def to(self, device: torch.device) -> "Panel":
        tensors = {name: v.to(device) for name, v in vars(self).items() if isinstance(v, Tensor)}
        return replace(self, **tensors)  # type: ignore[arg-type]

    def gather(
        self,
        task: Task,
        origins: Tensor,
        series: Tensor,
        columns: Tensor | None = None,
        n_steps: int | None = None,
    ) -> Batch:
        """The windows at `origins` [batch]: whole, or just `columns` [batch] of the target."""
        context, horizon = task.context_length, n_steps or task.horizon
        past, future = origins - context, origins + task.shift
        latest = origins - 1
        return Batch(
            slices(self.target, past, context, columns),
            slices(self.covariates, past, context),
            slices(self.covariates[task.n_past :], future, horizon),
            self.static[series] if columns is None else self.static[series, columns, None],
            slices(self.stamps, past, context),
            slices(self.stamps, future, horizon),
            self.running[latest] if columns is None else self.running[latest, columns, None],
        )


def slices(data: Tensor, starts: Tensor, length: int, columns: Tensor | None = None) -> Tensor:
    """Cut [batch, variable, length] from contiguous data [variable, row]."""
    if len(data) == 0:
        return data.new_empty(len(starts), 0, length)
    if columns is None:
        columns = torch.arange(len(data), device=data.device)[None]
    offsets = columns.view(len(columns), -1) * data.shape[1] + starts[:, None]
    windows = data.view(-1).unfold(0, length, 1)
    return windows.index_select(0, offsets.flatten()).view(len(starts), -1, length)
