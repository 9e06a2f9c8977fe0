"""Windows that the guide has read once, for a fit that trains the network on each many times."""

from typing import Any

import torch
from torch import Tensor

from ..data.windows import Windows
from ..model.whole import ForecastModel, Inputs, Model, map_tensors
from ..rollout import windows_per_batch

MAX_BYTES = 2**28


class KeptWindows(Windows):
    """Its batches are `Inputs`. So are those of its splits, which share them."""

    def __init__(self, windows: Windows, inputs: Inputs) -> None:
        """`inputs` are [window, ...]."""
        vars(self).update(vars(windows))
        self.inputs = inputs
        self.firsts = torch.full((self.panel.layout.n_rows,), -1)  # of the windows at each origin
        self.firsts[self.table[0]] = torch.arange(0, len(self), self.per_origin)

    def batch(self, origins: Tensor, series: Tensor, columns: Tensor | None) -> Any:
        ids = self.firsts[origins]
        if (ids < 0).any():  # darts also asks for windows that have no observation
            return super().batch(origins, series, columns)
        ids = ids if columns is None else ids + columns
        return map_tensors(lambda tensor: tensor.index_select(0, ids), self.inputs)


@torch.no_grad()
def kept_if_repaid(model: Model, windows: Windows, n_drawn: float) -> Windows:
    """`KeptWindows`, if a fit on a CPU that draws `n_drawn` of them saves time, and they fit."""
    repaid = model.device.type == "cpu" and 0 < len(windows) <= n_drawn
    if not (repaid and isinstance(model, ForecastModel)):
        return windows

    def inputs_of(ids: Tensor) -> Inputs:
        return model.inputs(windows.gather(windows.describe(ids)).batch)

    parts: list[Tensor] = []
    map_tensors(parts.append, first := inputs_of(torch.arange(1)))
    if len(windows) * sum(part.nbytes for part in parts) > MAX_BYTES:
        return windows
    inputs = map_tensors(lambda part: part.new_empty(len(windows), *part.shape[1:]), first)
    size = windows_per_batch(model.spec, windows.columns_per_window, model.device)
    for ids in torch.arange(len(windows)).split(size):
        map_tensors(lambda kept, new, at=ids: kept.index_copy_(0, at, new), inputs, inputs_of(ids))
    return KeptWindows(windows, inputs)
