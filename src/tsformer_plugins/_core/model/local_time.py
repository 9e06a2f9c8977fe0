"""Lines a window up by the clock on the wall, so that a season survives a clock change."""

import torch
from torch import Tensor

from ..data.panel import Batch
from ..data.task import Task


def by_local_time(task: Task, batch: Batch, past: Tensor) -> tuple[Tensor, Tensor]:
    """`past` [batch, target, context] with a step for each step of local time up to the cutoff,
    and how many of those [batch, 1, horizon] each future step lies ahead."""
    steps = task.shift + torch.arange(1, task.horizon + 1, device=past.device)
    if not task.clock_changes:
        return past, steps.expand(past.shape[0], 1, -1)
    at_cutoff = batch.past_stamps[:, -1:, -1:]
    moved, ahead = (
        (stamps[:, -1:] - at_cutoff).round().long()
        for stamps in (batch.past_stamps, batch.future_stamps)
    )
    source = torch.arange(task.context_length, device=past.device) - moved
    source = source.clamp(0, task.context_length - 1).expand_as(past)
    return past.gather(2, source), steps + ahead
