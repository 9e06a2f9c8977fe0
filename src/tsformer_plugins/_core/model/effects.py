"""What known covariates and special dates add to a series."""

import torch
from torch import Tensor, nn

from ..data.dates import SLOTS
from ..data.panel import Batch
from ..data.task import Task
from .regression import window_slopes
from .scaling import Scaled

# The covariates whose effect a window corrects. The cost of that grows with their square.
MOST_CORRECTED = 8


def correctable(task: Task) -> Tensor:
    """The places of the known covariates that a window has evidence on.

    A derived one needs two of its cycles. A shorter window would fit its noise with it.
    """
    year = task.clock.cycle_lengths().get("year", 1) if task.clock else 0
    cycles = [0.0] * task.n_future + [year] * 3 * len(task.holidays)
    cycles += [max(task.waves, default=0)] * 2 * len(task.waves)
    held = [place for place, cycle in enumerate(cycles) if 2 * cycle <= task.context_length]
    return torch.tensor(held, dtype=torch.int64)


class Effects(nn.Module):
    """Effects that the training data showed, which each window then corrects by its own evidence.

    They are in units of a series' typical change, so that they grow with the series, and serve a
    window that is flat or lacks the event.
    """

    slopes: Tensor  # [target, known]
    corrected: Tensor  # [MOST_CORRECTED or fewer]: places among the known covariates
    dates: Tensor  # [kind of date, slot]
    profile: Tensor  # [phase]: the usual shape of `task.profile`

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task
        self.register_buffer("corrected", correctable(task)[:MOST_CORRECTED])
        self.register_buffer("slopes", torch.zeros(task.n_targets, task.n_known))
        self.register_buffer("dates", torch.zeros(len(task.dates), max(SLOTS.values())))
        n_phases = task.clock.cycle_lengths()[task.profile] if task.clock and task.profile else 0
        self.register_buffer("profile", torch.zeros(round(n_phases)))

    def phases(self, shares: Tensor) -> Tensor:
        """The place in `profile` of each of `shares` of its cycle."""
        return (shares * len(self.profile) + 0.5).long() % len(self.profile)

    def of_dates(self, stamps: Tensor) -> Tensor:
        """The effect [..., 1, time] of the dates in stamps [..., stamp, time]."""
        first = 1 + len(self.task.cycles)
        total = torch.zeros_like(stamps[..., :1, :])
        for row, table in enumerate(self.dates, first):
            total = total + table[stamps[..., row, None, :].long()]
        if self.task.profile:
            row = 1 + self.task.cycles.index(self.task.profile)
            total = total + self.profile[self.phases(stamps[..., row, None, :])]
        return total

    def forward(self, batch: Batch, covariates: Scaled | None) -> Tensor:
        """The effect [batch, target, context + horizon], in the user's units."""
        task, unit = self.task, batch.statistic("change")
        effect = unit * self.of_dates(torch.cat([batch.past_stamps, batch.future_stamps], 2))
        if covariates is None or not task.n_known:
            return effect
        context = slice(task.context_length)
        values, observed = (part[:, task.n_past :] for part in covariates[:2])
        counts = observed[..., context].sum(2, keepdim=True).clamp(min=1)
        known = (values - values[..., context].sum(2, keepdim=True) / counts) * observed
        effect = effect + unit * (self.slopes @ known)
        if not len(self.corrected):
            return effect
        unexplained = batch.past_target - effect[..., context]
        known, observed = (part.index_select(1, self.corrected) for part in (known, observed))
        measured = known[..., context].where(observed[..., context], torch.nan)
        slopes = window_slopes(unexplained.detach(), measured.detach(), task.season)
        return effect + slopes @ known.double()
