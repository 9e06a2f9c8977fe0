"""Informer's ProbSparse self-attention."""

import math

import torch
from torch import Tensor, nn

from ...config.spec import Spec
from ..layers.attention import Attention, attend, take_rows
from ..layers.randomness import Stochastic


class ProbSparseAttention(Attention, Stochastic):
    """Self-attention in which only the most peaked queries attend; the rest take the mean value.

    All queries are scored against one shared key sample, which is a plain matrix product. The
    sample is redrawn in training and stored for evaluation, so forecasts are repeatable.
    """

    key_sample: Tensor

    def __init__(self, spec: Spec, n_tokens: int, causal: bool = False) -> None:
        super().__init__(spec)
        self.causal = causal
        wanted = spec.settings.factor * max(math.ceil(math.log(n_tokens)), 1)
        self.n_active = n_tokens if spec.settings.attention == "full" else min(wanted, n_tokens)
        order = nn.init.uniform_(torch.empty(n_tokens)).argsort()
        self.register_buffer("key_sample", order[:wanted].clone())

    def forward(self, x: Tensor, skip: int = 0) -> Tensor:  # type: ignore[override]
        """Map [sequence, token, width] to the same, less the first `skip` tokens."""
        keys, values = self.heads(self.key(x)), self.heads(self.value(x))
        if self.n_active == x.shape[1]:
            attended = attend(self.heads(self.query(x)), keys, values, causal=self.causal)
        else:
            attended = self._attend_sparsely(x, keys, values)
        return self.merge(x[:, skip:], attended[:, :, skip:])

    def _attend_sparsely(self, x: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        active = self._select(x, keys)
        # Only the active queries need a gradient, so they alone are projected again with one.
        inputs = take_rows(x, active.transpose(0, 1))
        weight = self.query.weight.unflatten(0, (self.n_heads, -1))
        queries = torch.baddbmm(
            self.query.bias.view(self.n_heads, 1, -1), inputs.flatten(1, 2), weight.mT
        )
        queries = queries.unflatten(1, (x.shape[0], -1)).transpose(0, 1)
        position = torch.arange(x.shape[1], device=x.device)
        mask = position <= active[..., None] if self.causal else None
        attended = attend(queries, keys, values, mask)
        if self.causal:
            lazy = values.cumsum(2) / (position[:, None] + 1)
        else:
            lazy = values.mean(2, keepdim=True).expand_as(values)
        return lazy.scatter(2, active[..., None].expand_as(attended), attended.to(lazy.dtype))

    @torch.no_grad()
    def _select(self, x: Tensor, keys: Tensor) -> Tensor:
        """The tokens [sequence, head, active] with the largest maximum-minus-mean score."""
        sample = self.key_sample
        if self.training:
            noise = torch.rand(keys.shape[2], device=keys.device, generator=self.generator)
            sample = noise.topk(len(sample), sorted=False).indices
        scores = keys[:, :, sample] @ self.heads(self.query(x)).mT
        return (scores.amax(2) - scores.mean(2)).topk(self.n_active, sorted=False).indices
