"""Informer's ProbSparse self-attention."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...config.spec import Spec
from ..layers.attention import Attention, add_rows, attend, take_rows
from ..layers.dense import Dense, eager_cpu, linear, softmax
from ..layers.randomness import Stochastic

# From this many tokens, the fused kernel repays its slower products by not storing the scores.
FUSED_FROM = 2048


class ProbSparseAttention(Attention, Stochastic):
    """Self-attention in which only the most peaked queries attend; the rest take the mean value.

    All queries are scored against one shared key sample, which is a plain matrix product. The
    sample is redrawn in training and stored for evaluation, so forecasts are repeatable.

    No token is projected. Each head's weights are applied to its few sampled keys and active
    queries instead, which then meet the tokens as they are. The result is the same.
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
        if self.n_active == x.shape[1]:
            queries, keys, values = (self.heads(f(x)) for f in (self.query, self.key, self.value))
            attended = attend(queries, keys, values, causal=self.causal)
            return self.merge(x[:, skip:], attended[:, :, skip:])
        return self._attend_sparsely(x, skip)

    def _attend_sparsely(self, x: Tensor, skip: int) -> Tensor:
        means = self._means(x, skip)
        lazy = linear(means, self.output.weight @ self.value.weight, self.output(self.value.bias))
        active = self._select(x)
        probes = self._probes(self._queries(x, active), self.key)
        if self.causal:
            read = read_earlier(x, probes, active.flatten(1), skip)
        else:
            read = read_all(x, probes) - means
        # What an active query reads beyond the mean is added to what a lazy one would get.
        read = read.unflatten(1, (self.n_heads, -1)).transpose(0, 1)
        gains = self._by_head(read, self._weights(self.value).mT)
        places, kept = active.transpose(0, 1), x
        if skip:
            gains = gains * (places >= skip)[..., None]
            places, kept = (places - skip).clamp(min=0), x[:, skip:]
        gains = self._by_head(gains, self.output.weight.T.unflatten(0, (self.n_heads, -1)))
        return self.residual(kept, add_rows(lazy.expand_as(kept), places, gains))

    def _means(self, x: Tensor, skip: int) -> Tensor:
        """The mean [sequence, token or 1, width] of what each token from `skip` on may read."""
        if not self.causal:
            return x.mean(1, keepdim=True)
        skipped, kept = x.split([skip, x.shape[1] - skip], 1)
        totals = kept.cumsum(1) + skipped.sum(1, keepdim=True)
        return totals / torch.arange(skip + 1, x.shape[1] + 1, device=x.device)[:, None]

    def _weights(self, layer: Dense) -> Tensor:
        """[head, dim, width]."""
        return layer.weight.unflatten(0, (self.n_heads, -1))

    @staticmethod
    def _by_head(rows: Tensor, weights: Tensor) -> Tensor:
        """rows [head, sequence, row, a] times weights [head, a, b]."""
        return (rows.flatten(1, 2) @ weights).unflatten(1, rows.shape[1:3])

    def _probes(self, rows: Tensor, layer: Dense) -> Tensor:
        """Probes [sequence, head * row, width]. A token times its probe is what `layer`'s weights
        make of that token, times one of rows [head, sequence, row, dim]."""
        return self._by_head(rows, self._weights(layer)).transpose(0, 1).flatten(1, 2)

    @torch.no_grad()
    def _select(self, x: Tensor) -> Tensor:
        """The tokens [sequence, head, active] with the largest maximum-minus-mean score."""
        sample = self.key_sample
        if self.training:
            noise = torch.rand(x.shape[1], device=x.device, generator=self.generator)
            sample = noise.topk(len(sample), sorted=False).indices
        keys = self.heads(self.key(x.index_select(1, sample)))
        offsets = (keys @ self.query.bias.view(self.n_heads, -1, 1)).flatten(1, 2)
        scores = torch.baddbmm(offsets, self._probes(keys.transpose(0, 1), self.query), x.mT)
        scores = scores.unflatten(1, (self.n_heads, -1))
        return (scores.amax(2) - scores.mean(2)).topk(self.n_active, sorted=False).indices

    def _queries(self, x: Tensor, active: Tensor) -> Tensor:
        """[head, sequence, active, dim], scaled."""
        queries = self._by_head(take_rows(x, active.transpose(0, 1)), self._weights(self.query).mT)
        return (queries + self.query.bias.view(self.n_heads, 1, 1, -1)) * queries.shape[3] ** -0.5


def read_all(x: Tensor, probes: Tensor) -> Tensor:
    """What each of probes [sequence, probe, width] reads of x [sequence, token, width]."""
    if eager_cpu(x) and x.shape[1] >= FUSED_FROM:
        tokens = x[:, None]
        return F.scaled_dot_product_attention(probes[:, None], tokens, tokens, scale=1)[:, 0]
    return softmax(probes @ x.mT) @ x


def read_earlier(x: Tensor, probes: Tensor, places: Tensor, skip: int) -> Tensor:
    """`read_all` up to each probe's place [sequence, probe], less the mean of those tokens.

    The result for a place before `skip` is not to be used.
    """
    if skip and eager_cpu(x):
        places, kept = places.topk(max(int((places >= skip).sum(1).max()), 1), sorted=False)
        read = read_earlier(x, take_rows(probes, kept), places, 0)
        return add_rows(torch.zeros_like(probes), kept[None], read[None])
    earlier = torch.arange(x.shape[1], device=x.device) <= places[..., None]
    even = earlier / (places[..., None] + 1).to(x.dtype)
    return (softmax((probes @ x.mT).where(earlier, -torch.inf)) - even) @ x
