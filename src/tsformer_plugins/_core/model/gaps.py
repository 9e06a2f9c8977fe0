"""Guesses for missing values, where a linear map needs one for every step."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..networks.layers.dense import eager_cpu


def nearest_observed(observed: Tensor) -> tuple[Tensor, Tensor]:
    """The positions [..., time] of the observations at or before, and at or after, each step.

    Where one side has none the other stands in, and where both have none, the last position.
    """
    last = observed.shape[-1] - 1
    position = torch.arange(last + 1, device=observed.device)
    before = position.where(observed, -1).cummax(-1).values
    after = position.where(observed, last + 1).flip(-1).cummin(-1).values.flip(-1)
    before = before.where(before >= 0, after).clamp(max=last)
    return before, after.where(after <= last, before)


def fill_gaps(values: Tensor, observed: Tensor, lag: int = 1) -> Tensor:
    """Guess what is missing in [..., time].

    Short holes are interpolated. Others take the value a multiple of `lag` away, if there is one.
    """
    if eager_cpu(values) and observed.all():  # on a GPU, asking would cost more than filling
        return values
    before, after = nearest_observed(observed)
    position, width = torch.arange(values.shape[-1], device=values.device), after - before
    share = ((position - before) / width.clamp(min=1)).to(values.dtype)
    interpolated = values.gather(-1, before).lerp(values.gather(-1, after), share)
    if lag == 1:
        return interpolated
    pad = (-values.shape[-1] % lag, 0)
    table, known = (F.pad(x, pad).unflatten(-1, (-1, lag)).mT for x in (values, observed))
    source, _ = nearest_observed(known)
    seasonal, found = (x.gather(-1, source).mT.flatten(-2)[..., pad[0] :] for x in (table, known))
    return seasonal.where(found & ((width == 0) | (width > lag / 6)), interpolated)
