"""The core's `Batch` for windows that darts has cut, and the time stamps of any window."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from .._core.data.earlier import running
from .._core.data.offsets import stepped, widened
from .._core.data.panel import Batch
from .._core.data.task import Task
from ._conversion import check_frequencies


def stamps_around(
    task: Task, n_steps: int, starts: Sequence | None = None, schemas: Sequence | None = None
) -> tuple[Tensor, Tensor]:
    """Stamps [batch, stamp, context] and [batch, stamp, n_steps] of forecasts from `starts`.

    Without `starts` and `schemas`, the batch is one forecast that follows the training data.
    """
    clock, offsets = task.clock, np.r_[np.arange(-task.context_length, 0) - task.shift, :n_steps]
    if clock is None:
        stamps = np.zeros((1, 1, len(offsets)))
    elif starts is None or schemas is None:
        first = round(task.span) + 1 + task.shift
        stamps = clock.stamps(clock.origin + (first + offsets[None]) * clock.step, task.stamps)
    else:
        frequencies = [schema["time_freq"] for schema in schemas]
        check_frequencies(clock, dict(zip(frequencies, starts, strict=True)))
        index = pd.Index(starts)
        ticks = clock.ticks(index)[:, None] + offsets * clock.step
        for row, frequency in enumerate(frequencies):
            # The steps of these are not evenly spaced on the clock, so pandas takes them.
            skips = isinstance(frequency, pd.offsets.CustomBusinessDay | pd.offsets.BusinessHour)
            if skips or not clock.regular:
                start = widened(index[[row]])
                every = clock.ticks(stepped(start, frequency, offsets[0], offsets[-1]))
                ticks[row] = every[offsets - offsets[0]]
        stamps = clock.stamps(ticks, task.stamps)
    by_window = torch.from_numpy(stamps).transpose(0, 1)
    return by_window[..., : task.context_length], by_window[..., task.context_length :]


def with_stamps(
    task: Task, batch: Batch, starts: Sequence | None, schemas: Sequence | None
) -> Batch:
    past, future = (
        stamps.to(batch.past_target.device).expand(len(batch.past_target), -1, -1)
        for stamps in stamps_around(task, batch.future_covariates.shape[2], starts, schemas)
    )
    return batch._replace(past_stamps=past, future_stamps=future)


def by_variable(values: Tensor | None, like: Tensor, n_steps: int) -> Tensor:
    """darts' [batch, time, component], or None, as [batch, component, n_steps], padded with NaN."""
    if values is None:
        return like.new_empty(len(like), 0, n_steps)
    return F.pad(values.double().mT, (0, n_steps - values.shape[1]), value=torch.nan)


def bare_batch(task: Task, x: Any, n_steps: int) -> Batch:
    """Any of darts' batches, `n_steps` ahead. Components go by position, and each window has to
    stand in for its series."""
    target = x.past_target.double().mT.contiguous()
    past, known = (
        by_variable(part, target, task.context_length)
        for part in (x.past_covariates, x.historic_future_covariates)
    )
    nothing = target[..., :0]
    static = nothing if x.static_covariates is None else x.static_covariates.double()
    batch = Batch(
        past_target=target,
        past_covariates=torch.cat([past, known], 1),
        future_covariates=by_variable(x.future_covariates, target, n_steps),
        static=static.expand(-1, target.shape[1], -1),
        past_stamps=nothing,
        future_stamps=nothing,
        earlier=running(target)[:, :, -1],
    )
    schemas = getattr(x, "series_schema", None)
    return with_stamps(task, batch, getattr(x, "pred_time", None), schemas)
