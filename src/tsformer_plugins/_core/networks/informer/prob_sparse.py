"""Informer's ProbSparse self-attention."""

import math

import torch
from torch import Tensor, nn

from ...config.spec import Spec
from ..layers.attention import Attention, add_rows, attend, take_rows
from ..layers.dense import Dense, eager_cpu, linear, softmax
from ..layers.randomness import Stochastic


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
        means = self._means(x, skip)
        lazy = linear(means, self.output.weight @ self.value.weight, self.output(self.value.bias))
        active = self._select(x)
        gains = self._gains(x, active, skip) * (active >= skip).transpose(0, 1)[..., None]
        gains = self._by_head(gains, self.output.weight.T.unflatten(0, (self.n_heads, -1)))
        places = (active - skip).clamp(min=0).transpose(0, 1)
        kept = x[:, skip:] if skip else x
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

    def _gains(self, x: Tensor, active: Tensor, skip: int) -> Tensor:
        """What attending adds [head, sequence, active, dim] to the mean value, from `skip` on."""
        queries = self._by_head(take_rows(x, active.transpose(0, 1)), self._weights(self.query).mT)
        queries = queries + self.query.bias.view(self.n_heads, 1, 1, -1)
        probes = self._probes(queries * queries.shape[3] ** -0.5, self.key)
        places = active.flatten(1)
        if skip and eager_cpu(x):  # many active queries lie among the skipped tokens
            places, kept = places.topk(max(int((places >= skip).sum(1).max()), 1), sorted=False)
            mixed = self._mixed(x, take_rows(probes, kept), places)
            mixed = add_rows(torch.zeros_like(probes), kept[None], mixed[None])
        else:
            mixed = self._mixed(x, probes, places)
        mixed = mixed.unflatten(1, (self.n_heads, -1)).transpose(0, 1)
        return self._by_head(mixed, self._weights(self.value).mT)

    def _mixed(self, x: Tensor, probes: Tensor, places: Tensor) -> Tensor:
        """What each probe reads [sequence, probe, width] at its place, less the mean token."""
        scores = probes @ x.mT
        if not self.causal:
            return (softmax(scores) - 1 / x.shape[1]) @ x
        read = torch.arange(x.shape[1], device=x.device) <= places[..., None]
        even = read / (places[..., None] + 1).to(x.dtype)
        return (softmax(scores.where(read, -torch.inf)) - even) @ x
