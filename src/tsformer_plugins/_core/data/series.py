"""What the adapters hand to the core: plain arrays of one or more series."""

from dataclasses import dataclass, field
from datetime import tzinfo

import numpy as np
import torch
from torch import Tensor

from .clock import Clock
from .columns import Columns
from .earlier import STATISTICS, running_by_series
from .panel import Layout, Panel
from .task import Task


@dataclass(frozen=True, kw_only=True)
class SeriesSet:
    """Series end to end, one row per time step, float64 with NaN for what is missing."""

    lengths: np.ndarray  # [series]
    ticks: np.ndarray  # [row]
    target: np.ndarray  # [target, row]
    covariates: np.ndarray  # [past + future, row]
    n_past: int = 0
    static: np.ndarray | None = None  # [series, target, static]
    weights: np.ndarray | None = None  # [target, row]
    columns: Columns = field(default_factory=Columns)
    clock: Clock | None = None
    zone: tzinfo | None = None

    @property
    def n_static(self) -> int:
        return 0 if self.static is None else self.static.shape[2]

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def earlier(self, name: str, rows: np.ndarray) -> Tensor:
        """One of `earlier.STATISTICS` [target, row] at `rows`, each row's own value included."""
        statistics = running_by_series(torch.from_numpy(self.target), self.lengths)
        return statistics[rows, :, list(STATISTICS).index(name)].T

    def to_panel(self, task: Task, padding: tuple[int, int] | None = None) -> Panel:
        """`padding` is the rows before and after each series: by default, room for any window."""
        before, after = padding or (task.context_length, task.shift + task.horizon)
        n_variables = len(self.target) + len(self.covariates) + 1 + len(task.stamps)
        layout = Layout(self.lengths, before, after, n_variables)
        nearest = layout.positions.clip(0, (self.lengths - 1)[layout.series])
        inside = nearest == layout.positions

        def padded(values: np.ndarray, fill: float, dtype: type = np.float64) -> Tensor:
            result: np.ndarray = np.full((len(values), layout.n_rows), fill, dtype)
            for row, source in zip(result, values, strict=True):
                row[inside] = source
            return torch.from_numpy(result)

        if task.clock is None:
            stamps = np.zeros((1, layout.n_rows))
        else:
            ticks = self.ticks[self.starts[layout.series] + nearest]
            ticks += (layout.positions - nearest) * task.clock.step
            stamps = task.clock.stamps(ticks, task.stamps, self.zone)
        no_static = np.empty((len(self.lengths), len(self.target), 0))
        target = padded(self.target, np.nan)
        return Panel(
            layout,
            target,
            padded(self.covariates, np.nan),
            torch.from_numpy(no_static if self.static is None else self.static),
            torch.from_numpy(stamps),
            running_by_series(target, layout.sizes),
            None if self.weights is None else padded(self.weights, 0, np.float32),
        )
