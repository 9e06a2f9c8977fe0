"""How much each of Time2Vec's periods matters, measured while the training data are at hand."""

import torch
from torch.func import functional_call

from ..model.modes import evaluating
from ..model.whole import Model
from ..networks.layers.time_encoding import Time2Vec
from ..rollout import windows_per_batch
from .encoded import AnyWindows

# The windows to measure on: enough for this many forecast values, within these bounds.
VALUES, WINDOWS = 128, (4, 32)


@torch.no_grad()
def period_effects(model: Model, windows: AnyWindows) -> list[float] | None:
    """Silence each frequency in turn, and measure how far the standardised forecasts move."""
    if not isinstance(model.time, Time2Vec) or not model.time.n_periodic or not len(windows):
        return None
    columns, gain = windows.columns_per_window, model.time.gain
    at_once = windows_per_batch(model.spec, columns, model.device)
    count = min(max(VALUES // model.spec.task.horizon, WINDOWS[0]), WINDOWS[1]) // columns
    described = windows.evenly_chosen(max(min(count, at_once), 1))
    silenced = torch.eye(len(gain) + 1, device=gain.device)[:, 1:, None]  # none, then each
    medians = []
    with evaluating(model):
        for gains in (gain * (1 - silenced)).split(max(at_once // len(described), 1)):
            batch = windows.gather(torch.cat([described] * len(gains))).batch
            each = {"time.gain": gains.repeat_interleave(len(described), 0)}
            medians.append(functional_call(model, each, (batch,)).median.reshape(len(gains), -1))
    found = torch.cat(medians)
    return (found[1:] - found[0]).square().mean(1).sqrt().tolist()
