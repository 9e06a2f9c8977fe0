"""What a fitted model has learned, as tables."""

import numpy as np
import pandas as pd
import torch

from ..data.panel import Batch
from ..model.modes import full_precision
from ..model.whole import Model
from ..networks.layers.time_encoding import Time2Vec

INFLUENCE_STEPS = 32


def learned_periods(model: Model) -> pd.DataFrame:
    if not isinstance(model.time, Time2Vec) or not model.time.n_periodic:
        raise ValueError(
            "This model learns no periods. "
            "Fit it with time_encoding='time2vec' and a periodic time2vec_function."
        )
    periods = model.time.frequencies().reciprocal().cpu().numpy()
    clock = model.spec.task.clock
    table = pd.DataFrame(
        {
            "period": periods,
            "duration": [clock.duration(p) for p in periods] if clock else periods,
            "effect": model.record.period_effects or np.nan,
        }
    )
    return table.sort_values("effect", ascending=False, kind="stable", ignore_index=True)


def training_history(model: Model) -> pd.DataFrame:
    columns = ["step", "training_loss", "validation_loss"]
    return pd.DataFrame(model.record.history, columns=columns).set_index("step")


def input_influence(model: Model, window: Batch, names: list) -> pd.DataFrame:
    """Each past step's share of the forecast's absolute gradient, for a batch of one window."""
    task = model.spec.task
    window = window.to(model.device)
    past = window.past_target.clone().requires_grad_()
    total = torch.zeros_like(past)
    steps = np.unique(np.linspace(0, task.horizon - 1, INFLUENCE_STEPS).astype(int))
    with torch.enable_grad(), full_precision(model.device):
        forecast = model(window._replace(past_target=past))
        scale = forecast.frame.scale.detach()
        standardised = model.distribution(forecast).point / scale
        for step in steps:
            (gradient,) = torch.autograd.grad(
                standardised[..., step].sum(), past, retain_graph=True
            )
            total += (gradient * scale).nan_to_num().abs()
    shares = (total[0] / total.sum().clamp(min=1e-300)).T.cpu().numpy()
    index = pd.RangeIndex(1 - task.context_length, 1, name="step")
    return pd.DataFrame(shares, index, names)
