"""Informer's ProbSparse self-attention."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..randomness import Stochastic
from ..spec import Spec
from .attention import Attention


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
            attended = F.scaled_dot_product_attention(
                self.heads(self.query(x)), keys, values, is_causal=self.causal
            )
        else:
            attended = self._attend_sparsely(x, keys, values)
        return self.merge(x[:, skip:], attended[:, :, skip:])

    def _attend_sparsely(self, x: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        queries = self.heads(self.query(x))
        active = self._select(queries, keys)
        rows = active[..., None].expand(-1, -1, -1, queries.shape[-1])
        position = torch.arange(x.shape[1], device=x.device)
        mask = position <= active[..., None] if self.causal else None
        attended = F.scaled_dot_product_attention(queries.gather(2, rows), keys, values, mask)
        if self.causal:
            lazy = values.cumsum(2) / (position[:, None] + 1)
        else:
            lazy = values.mean(2, keepdim=True).expand_as(values)
        return lazy.scatter(2, rows, attended.to(lazy.dtype))

    @torch.no_grad()
    def _select(self, queries: Tensor, keys: Tensor) -> Tensor:
        """The tokens [sequence, head, active] with the largest maximum-minus-mean score."""
        sample = self.key_sample
        if self.training:
            noise = torch.rand(keys.shape[2], device=keys.device, generator=self.generator)
            sample = noise.topk(len(sample), sorted=False).indices
        scores = keys[:, :, sample] @ queries.mT
        return (scores.amax(2) - scores.mean(2)).topk(self.n_active, sorted=False).indices
