"""From a scaled batch to a network's tokens, and from its output back to columns."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ..config.spec import Spec
from ..data.panel import Batch
from ..networks.base import Tokens
from .scaling import Scaled


def tokenise(
    spec: Spec,
    batch: Batch,
    target: Scaled,
    covariates: Scaled | None,
    static: Tensor | None,
    encode_time: Callable[[Tensor], Tensor],
) -> Tokens:
    """`target` is [batch, target, context], `covariates` [batch, covariate, context + horizon]
    and `static` [batch, target, feature]."""
    context, horizon, dtype = spec.task.context_length, spec.task.horizon, target.normalised.dtype
    n_sequences = 1 if spec.mixed else target.normalised.shape[1]  # per window

    def per_sequence(shared: Tensor) -> Tensor:
        return shared[:, None].expand(-1, n_sequences, *shared.shape[1:]).flatten(0, 1)

    # Patches are aligned at the cutoff, so the oldest and the furthest may be partial.
    before = spec.past_tokens * spec.patch - context
    after = spec.future_tokens * spec.patch - horizon

    # A token has the time of its first step.
    stamps = batch.past_stamps
    first_stamps = torch.cat([stamps[..., :1], stamps[..., spec.patch - before :: spec.patch]], 2)
    steps = per_sequence(encode_time(batch.future_stamps).to(dtype))
    past_time = per_sequence(encode_time(first_stamps).to(dtype))
    conditions = torch.cat([past_time, steps[:, :: spec.patch]], 1)

    values = with_masks(target).unflatten(1, (n_sequences, -1)).flatten(0, 1)
    values = F.pad(values, (before, horizon + after))  # [sequence, variable, padded time]
    if covariates is not None:
        shared = per_sequence(with_masks(covariates))
        values = torch.cat([values, F.pad(shared, (before, after))], 1)
        known_ahead = shared[:, 2 * spec.task.n_past :, context:]
        steps = torch.cat([known_ahead.mT, steps], 2)
    if static is not None:
        static = static.reshape(-1, 1, spec.static_features).expand(-1, conditions.shape[1], -1)
        conditions = torch.cat([conditions, static], 2)
    patches = values.unflatten(2, (-1, spec.patch)).transpose(1, 2).flatten(2)
    return Tokens(patches, conditions, steps)


def with_masks(scaled: Scaled) -> Tensor:
    """[batch, 2 * variable, time]: each variable's values, then whether they were observed."""
    values = scaled.normalised
    return torch.stack([values, scaled.observed.to(values.dtype)], 2).flatten(1, 2)


def by_target(spec: Spec, output: Tensor, n_targets: int) -> Tensor:
    """A network's [sequence, horizon, target * output] as [batch, target, horizon, output]."""
    columns = output.unflatten(2, (spec.targets_per_sequence, -1)).transpose(1, 2)
    return columns.reshape(-1, n_targets, *columns.shape[2:])
