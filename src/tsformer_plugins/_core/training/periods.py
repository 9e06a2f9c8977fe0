"""How much each of Time2Vec's periods matters, measured while the training data are at hand."""

import torch

from ..model.modes import evaluating
from ..model.whole import Model
from ..networks.layers.time_encoding import Time2Vec
from ..rollout import windows_per_batch
from .encoded import AnyWindows

SEQUENCES = 32


@torch.no_grad()
def period_effects(model: Model, windows: AnyWindows) -> list[float] | None:
    """Silence each frequency in turn, and measure how far the standardised forecasts move."""
    if not isinstance(model.time, Time2Vec) or not model.time.n_periodic or not len(windows):
        return None
    columns = windows.columns_per_window
    count = min(SEQUENCES // columns, windows_per_batch(model.spec, columns, model.device))
    batch = windows.gather(windows.evenly_chosen(max(count, 1))).batch
    with evaluating(model):
        whole, effects = model(batch).median, []
        for gain in model.time.gain:
            amplitude = gain.clone()
            gain.zero_()
            effects.append(float((model(batch).median - whole).square().mean().sqrt()))
            gain.copy_(amplitude)
    return effects
