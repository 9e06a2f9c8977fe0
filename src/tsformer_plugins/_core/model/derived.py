"""Known covariates that follow from the time stamps alone: holidays, and waves of a period."""

import math

import torch
from torch import Tensor, nn

from ..data.task import Task


class HolidayFlags(nn.Module):
    """Whether a step comes just after a holiday, contains it, or comes just before it."""

    passed: Tensor  # [day]: how many days with any holiday precede each day from `first_day`
    counts: Tensor  # [passed, holiday]: how many of those belong to each of `task.holidays`

    def __init__(self, holidays: tuple[tuple[int, ...], ...]) -> None:
        super().__init__()
        together = torch.tensor(holidays[0])
        self.first_day = holidays[0][0]
        passed = torch.searchsorted(together, torch.arange(self.first_day, holidays[0][-1] + 2))
        bounds = torch.cat([together, together[-1:] + 1])
        counts = torch.stack([torch.searchsorted(torch.tensor(own), bounds) for own in holidays], 1)
        self.register_buffer("passed", passed.int(), persistent=False)
        self.register_buffer("counts", counts.int(), persistent=False)

    def forward(self, edges: Tensor) -> Tensor:
        """Flags [batch, 3 * holiday, time], from the `clock.DAY_EDGES` [batch, 4, time]."""
        days = (edges.long() - self.first_day).clamp(0, len(self.passed) - 1)
        counts = self.counts[self.passed[days].long()]
        return (counts[:, 1:] > counts[:, :-1]).mT.flatten(1, 2).to(edges.dtype)


class DerivedCovariates(nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task
        self.holidays = HolidayFlags(task.holidays) if task.holidays else None

    def forward(self, stamps: Tensor) -> Tensor:
        """[batch, task.n_derived, time], from stamps [batch, stamp, time]."""
        parts = [stamps[:, :0]]
        if self.holidays is not None:
            parts.append(self.holidays(stamps[:, self.task.edge_rows]))
        for period in self.task.waves:
            cycles = stamps[:, :1] / period
            # Within one cycle, float32 is exact enough, and every runtime has its sine.
            angle = (cycles - cycles.floor()).float() * math.tau
            parts += [angle.sin().to(stamps.dtype), angle.cos().to(stamps.dtype)]
        return torch.cat(parts, 1)
