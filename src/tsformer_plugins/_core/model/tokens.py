"""From a scaled batch to a network's tokens."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..config.spec import Spec
from ..data.panel import Batch
from ..networks.base import Tokens
from .scaling import Scaled


def token_stamps(spec: Spec, batch: Batch) -> Tensor:
    """[batch, stamp, token]. A token has the time of its first step."""
    past, future = batch.past_stamps, batch.future_stamps
    second = (spec.task.context_length - 1) % spec.patch + 1
    return torch.cat(
        [past[..., :1], past[..., second :: spec.patch], future[..., :: spec.patch]], 2
    )


def tokenise(
    spec: Spec,
    channels: Tensor,
    covariates: Tensor | None,
    statistics: Tensor,
    static: Tensor,
    time: Tensor,
) -> Tokens:
    """`channels` are [batch, target, channel, context], `covariates` [batch, channel, context +
    horizon], `statistics` and `static` [batch, target, feature], and `time` [batch, token,
    feature]."""
    context, horizon, dtype = spec.task.context_length, spec.task.horizon, channels.dtype
    n_sequences = 1 if spec.mixed else channels.shape[1]  # per window

    def shared(x: Tensor) -> Tensor:
        """[batch, ...] for each of a window's sequences."""
        return x[:, None].expand(-1, n_sequences, *x.shape[1:]).flatten(0, 1)

    def own(x: Tensor) -> Tensor:
        """[batch, target, feature, ...] to [sequence, its targets' features, ...]."""
        return x.flatten(1, 2) if spec.mixed else x.flatten(0, 1)

    # Patches are aligned at the cutoff, so the oldest and the furthest may be partial.
    before = spec.past_tokens * spec.patch - context
    after = spec.future_tokens * spec.patch - horizon
    values = F.pad(own(channels), (before, horizon + after))  # [sequence, channel, padded time]
    if covariates is not None:
        values = torch.cat([values, F.pad(shared(covariates), (before, after))], 1)
    patches = values.unflatten(2, (-1, spec.patch)).transpose(1, 2).flatten(2)
    time = shared(time.to(dtype))
    statistics, static = (
        own(x)[:, None].expand(-1, time.shape[1], -1) for x in (statistics, static)
    )
    return Tokens(patches, torch.cat([statistics, time, static], 2))


def with_masks(scaled: Scaled) -> Tensor:
    """[batch, 2 * variable, time]: each variable's values, then whether they were observed."""
    values = scaled.normalised
    return torch.stack([values, scaled.observed.to(values.dtype)], 2).flatten(1, 2)
