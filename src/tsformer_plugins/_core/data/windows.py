"""Which windows a model trains and validates on."""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .panel import Panel, slices
from .statistics import error_units
from .task import Task


class Example(NamedTuple):
    """A batch with what it should forecast. All but `batch` are [batch, target, ...]."""

    batch: Any  # a `Batch`, or what a model has made of one
    target: Tensor  # [..., horizon], NaN where missing or held out
    weight: Tensor  # [..., horizon], 0 where the target is NaN
    unit: Tensor  # [..., 1]: the size of a typical change in the window's series


def evenly_spread(count: int, at_most: int) -> Tensor:
    """A fixed sample of the numbers below `count`, in order."""
    if count <= at_most:
        return torch.arange(count)
    # Steps of the golden ratio cover the range evenly and cannot alias with a season.
    points = torch.arange(at_most, dtype=torch.float64) * 0.6180339887498949 % 1
    return (points * count).long().sort().values


class Windows:
    """A set of windows of a panel: one per origin, or one per origin and target column."""

    def __init__(
        self,
        panel: Panel,
        task: Task,
        by_column: bool = False,
        stride: int = 1,
        max_per_series: int | None = None,
        complete: bool = False,
    ) -> None:
        """`complete` keeps to windows that lie wholly inside their series, if it has any."""
        self.panel, self.task, self.by_column = panel, task, by_column
        layout = panel.layout
        self.units = error_units(panel, task.season)
        series, position = layout.series, layout.positions
        reach = task.shift + (task.horizon if complete else 1)
        last = layout.lengths - reach
        first = np.minimum(task.context_length, last if complete else layout.lengths // 4)
        back = last[series] - position
        keep = (position >= np.maximum(first, 1)[series]) & (back >= 0)
        if stride > 1:
            keep &= back % stride == 0
        if max_per_series is not None:
            keep &= back < stride * max_per_series
        rows = np.flatnonzero(keep)

        seen = np.r_[0, (~panel.target.isnan()).any(0).cumsum(0).cpu().numpy()]
        ahead = rows + task.shift
        useful = seen[rows] > seen[rows - task.context_length]
        useful &= seen[ahead + task.horizon] > seen[ahead]
        rows = rows[useful]
        # One column per origin: its row, its series, and the row at which its labels stop.
        table = np.stack([rows, series[rows], layout.stops[series[rows]]])
        self.table = torch.from_numpy(table)

    def __len__(self) -> int:
        return self.table.shape[1] * self.per_origin

    @property
    def per_origin(self) -> int:
        return len(self.panel.target) if self.by_column else 1

    @property
    def columns_per_window(self) -> int:
        return len(self.panel.target) // self.per_origin

    @property
    def n_values(self) -> int:
        """About how many distinct target values the windows forecast."""
        return len(self) * self.columns_per_window

    def _with(self, **changes: object) -> "Windows":
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def to(self, device: torch.device) -> "Windows":
        return self._with(panel=self.panel.to(device), units=self.units.to(device))

    def whole(self) -> "Windows":
        """The same origins, each with all its columns."""
        return self._with(by_column=False)

    def split(self, fraction: float) -> tuple["Windows", "Windows | None"]:
        """Hold out the end of each series. No training label lies in the hold-out."""
        layout, task = self.panel.layout, self.task
        at_least = np.minimum(task.shift + task.horizon, layout.lengths // 4)
        held = np.maximum(np.round(fraction * layout.lengths).astype(np.int64), at_least)
        rows, series, _ = self.table
        boundary = torch.from_numpy(layout.stops - held)[series]
        early = rows + task.shift < boundary
        if fraction == 0 or early.all() or not early.any():
            return self, None
        training = torch.stack([rows, series, boundary])[:, early]
        return self._with(table=training), self._with(table=self.table[:, ~early])

    def split_somehow(self) -> tuple["Windows", "Windows | None"]:
        """The ends of the series or, if they are too short to have ends, the last of them."""
        training, held_out = self.split(0.1)
        if held_out is not None or (n_held := self.table.shape[1] // 5) == 0:
            return training, held_out
        return self._with(table=self.table[:, :-n_held]), self._with(table=self.table[:, -n_held:])

    def describe(self, ids: Tensor) -> Tensor:
        """Window numbers [...] as [..., 4]: origin, series, end of labels and column."""
        entries = self.table.T[ids // self.per_origin]
        described = torch.cat([entries, (ids % self.per_origin)[..., None]], -1)
        return described.to(self.units.device)

    def evenly_chosen(self, at_most: int) -> Tensor:
        """A fixed, evenly spread sample of the windows, as `describe` gives them."""
        return self.describe(evenly_spread(len(self), at_most))

    def favouring_recent(self, at_most: int, generator: torch.Generator) -> Tensor:
        """A sample of the windows, each with a chance in proportion to how late it comes."""
        if len(self) <= at_most:
            return self.evenly_chosen(at_most)
        layout, (rows, series, _) = self.panel.layout, self.table.numpy()
        lateness = torch.from_numpy(layout.positions[rows] / layout.lengths[series])
        keys = torch.rand(len(rows), self.per_origin, generator=generator).log() / lateness[:, None]
        return self.describe(keys.flatten().topk(at_most).indices.sort().values)

    def stretches(self, described: Tensor, at_most: int) -> tuple[Tensor, ...]:
        """The places in `described` [window, 4] of runs in time, each about a horizon or longer."""
        to_end = described[:, 2] - described[:, 0]
        count = min(max(int(to_end.median()) * 2 // self.task.horizon, 1), at_most)
        return to_end.argsort(stable=True).chunk(count)

    def gather(self, described: Tensor) -> Example:
        """The example for described windows [batch, 4]."""
        origins, series, stops, column = described.unbind(1)
        panel, task = self.panel, self.task
        columns = column if self.by_column else None
        first = origins + task.shift
        target = slices(panel.target, first, task.horizon, columns)
        steps = torch.arange(task.horizon, device=first.device)
        target = target.masked_fill(steps >= (stops - first)[:, None, None], torch.nan)
        weight = (target == target).float()
        if panel.weights is not None:
            weight *= slices(panel.weights, first, task.horizon, columns)
        units = self.units[series, column, None] if self.by_column else self.units[series]
        return Example(self.batch(origins, series, columns), target, weight, units[..., None])

    def batch(self, origins: Tensor, series: Tensor, columns: Tensor | None) -> Any:
        return self.panel.gather(self.task, origins, series, columns)
