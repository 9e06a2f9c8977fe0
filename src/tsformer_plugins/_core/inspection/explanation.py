"""Splits a forecast into a base and a part for each covariate, by forecasts without them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from ..data.panel import Batch
from ..model.whole import Model
from ..rollout import roll_out

BASE = "base"


class Question(NamedTuple):
    """The forecasts to explain, with one window for each series."""

    # Each batch comes with any past covariates after its origins, as `roll_out` takes them.
    batches: Iterable[tuple[Batch, Tensor | None]]
    steps: np.ndarray  # [series, stamp]: from 1
    index: pd.Index  # of the answer: one series after another
    targets: Sequence[Hashable]


class Part(NamedTuple):
    """A covariate as the user knows it."""

    name: Hashable
    kind: str  # "past", "future", "static" or "holidays"
    rows: slice  # of `Batch.past_covariates`, of the static ones, or of a time stamp
    categorical: bool = False


def parts_of(model: Model) -> list[Part]:
    task, columns = model.spec.task, model.columns
    parts = []
    for kind, start, width in (
        ("past", 0, task.n_past),
        ("future", task.n_past, task.n_future),
        ("static", 0, task.n_static),
    ):
        for name in getattr(columns, kind) or [f"{kind} {i}" for i in range(width)]:
            rows = slice(start, start := start + columns.width([name]))
            parts.append(Part(name, kind, rows, name in columns.categories))
    if task.holidays:
        parts.append(Part("holidays", "holidays", task.edge_rows))
    return parts


def labels(parts: list[Part]) -> list[Hashable]:
    """The table's columns. A name that two of them share is followed by the covariate's kind."""
    counts = Counter([BASE, *(part.name for part in parts)])
    own = (
        name if counts[name] == 1 or kind == "holidays" else f"{name} ({kind})"
        for name, kind, *_ in parts
    )
    return [BASE, *own]


def usual_value(context: Tensor, future: Tensor, categorical: bool) -> Tensor:
    """What one covariate [batch, row, time] is compared with, as [batch, row, 1]: the commonest
    category of the context, a flag that is off, or else the context's median."""
    if categorical:
        counts = context.nansum(2)
        return F.one_hot(counts.argmax(1), counts.shape[1])[..., None].to(context.dtype)
    values = torch.cat([context, future], 2)
    is_flag = ((values == 0) | (values == 1) | values.isnan()).all(2, keepdim=True)
    is_flag &= (values == 0).any(2, keepdim=True)
    return context.nanmedian(2, keepdim=True).values.masked_fill(is_flag, 0)


def without(parts: Iterable[Part], batch: Batch, later: Tensor) -> tuple[Batch, Tensor]:
    """The inputs with `parts` at their usual values. What is missing stays so.

    A known covariate keeps its context, from which the model reads its effect.
    """
    context, static = batch.past_covariates.clone(), batch.static.clone()
    future, stamps = torch.cat([later, batch.future_covariates], 1), batch.future_stamps.clone()
    for _, kind, rows, categorical in parts:
        if kind == "holidays":
            stamps[:, rows] = 0  # steps without a day hold no holiday
        elif kind == "static":
            static[..., rows] = torch.nan  # which the model reads as the training data's mean
        elif rows.stop > rows.start:
            usual = usual_value(context[:, rows], future[:, rows], categorical)
            for values in (future, context) if kind == "past" else (future,):
                values[:, rows] = usual.where(~values[:, rows].isnan(), torch.nan)
    later, known = future.tensor_split([later.shape[1]], 1)
    changed = batch._replace(
        past_covariates=context, future_covariates=known, static=static, future_stamps=stamps
    )
    return changed, later


def split_forecast(
    model: Model, parts: list[Part], batch: Batch, later: Tensor | None, n_steps: int
) -> Tensor:
    """The base, then each of `parts`, as [batch, step, target, 1 + part].

    A part is the mean of what it adds to the base alone, and of what it adds to all the others.
    What interactions then leave over is shared out by size.
    """
    batch = batch.to(model.device)
    if later is None:
        n_batch, _, reach = batch.future_covariates.shape
        later = batch.past_target.new_full((n_batch, model.spec.task.n_past, reach), torch.nan)
    ahead = later.to(model.device)

    @cache
    def forecast(absent: frozenset[int]) -> Tensor:
        window, past = without((parts[i] for i in absent), batch, ahead)
        return roll_out(model, window, n_steps, later_covariates=past).point.mT[..., None]

    every = frozenset(range(len(parts)))
    whole, base = forecast(frozenset()), forecast(every)
    if not parts:
        return whole
    twice = [forecast(every - {i}) - base + whole - forecast(frozenset({i})) for i in sorted(every)]
    effects = torch.cat(twice, 3) / 2
    shares = (effects.abs() / effects.abs().sum(3, keepdim=True)).nan_to_num()
    effects = effects + shares * (whole - base - effects.sum(3, keepdim=True))
    return torch.cat([whole - effects.sum(3, keepdim=True), effects], 3)


@torch.inference_mode()
def explanation(model: Model, question: Question) -> pd.DataFrame:
    parts, steps, targets = parts_of(model), question.steps, question.targets
    pieces, done = [], 0
    for batch, later in question.batches:
        split = split_forecast(model, parts, batch, later, int(steps.max())).cpu().numpy()
        pieces.append(split[np.arange(len(split))[:, None], steps[done : done + len(split)] - 1])
        done += len(split)
    columns = pd.Index(labels(parts), tupleize_cols=False)
    if len(targets) > 1:
        columns = pd.MultiIndex.from_product([pd.Index(targets, tupleize_cols=False), columns])
    return pd.DataFrame(np.concatenate(pieces).reshape(steps.size, -1), question.index, columns)


def one_forecast(table: pd.DataFrame, key: Hashable, target: Hashable) -> pd.DataFrame:
    """The rows of one series and the columns of one target in an explanation; None is the first."""

    def chosen(labels: pd.Index, wanted: Hashable, parameter: str) -> np.ndarray:
        found = labels.droplevel(-1).to_flat_index() if labels.nlevels > 1 else pd.Index([])
        if wanted is None and not len(found):
            return np.ones(len(labels), bool)
        if wanted is not None and wanted not in found:
            raise ValueError(
                f"{parameter}={wanted!r} is not in the forecast. Leave it out, or use one of "
                f"{found.unique()[:10].tolist()}."
            )
        return found.isin([found[0] if wanted is None else wanted])

    table = table.loc[chosen(table.index, key, "key"), chosen(table.columns, target, "target")]
    times, names = (axis.get_level_values(-1) for axis in table.axes)
    return table.set_axis(times).set_axis(names, axis=1)
