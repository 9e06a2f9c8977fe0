"""Multi-head softmax attention."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...config.parameters import WIDTH, integer, parameter
from ...config.settings import ModelSettings
from ...config.spec import Spec
from .dense import AddNorm, Dense, FeedForward, eager_cpu, softmax

# Multiply-adds per head below which two plain products train faster than the fused CPU kernel.
# With very few keys, they also forecast faster.
TINY_ATTENTION = 20_000


@dataclass(kw_only=True, eq=False, repr=False)
class TransformerSettings(ModelSettings):
    n_heads: int = parameter(4, integer(1, 256), "Number of attention heads.")
    d_head: int | None = parameter(
        None, WIDTH, "Width of each head. None is d_model / n_heads, rounded up."
    )
    d_ff: int | None = parameter(
        None, WIDTH, "Hidden width of the feed-forward blocks. None is twice d_model."
    )


def feed_forward(spec: Spec) -> FeedForward:
    return FeedForward(spec.d_model, spec.settings.d_ff or 2 * spec.d_model, spec.settings.dropout)


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None, causal: bool = False
) -> Tensor:
    """Softmax attention on [..., head, token, dim]. `mask` is True where a query may read a key."""
    (n_queries, dim), n_keys = queries.shape[-2:], keys.shape[-2]
    tiny = n_queries * n_keys * dim <= TINY_ATTENTION
    if not (
        tiny and eager_cpu(queries) and (queries.requires_grad or n_keys <= min(n_queries, 16))
    ):
        return F.scaled_dot_product_attention(queries, keys, values, mask, is_causal=causal)
    if causal:
        mask = torch.ones(n_queries, n_queries, dtype=torch.bool).tril()
    scores = (queries * dim**-0.5) @ keys.mT
    if mask is not None:
        scores = scores + torch.where(mask, 0.0, -torch.inf).to(scores.dtype)
    return softmax(scores) @ values


def flat_rows(x: Tensor, tokens: Tensor) -> Tensor:
    """Where `tokens` [chosen] or [..., sequence, chosen] lie in `x.flatten(0, 1)`."""
    return tokens + x.shape[1] * torch.arange(x.shape[0], device=x.device)[:, None]


def take_rows(x: Tensor, tokens: Tensor) -> Tensor:
    """From x [sequence, token, width], the `tokens` [chosen] or [..., sequence, chosen]."""
    rows = flat_rows(x, tokens)
    return x.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)


def add_rows(x: Tensor, tokens: Tensor, rows: Tensor) -> Tensor:
    """x [sequence, token, width] plus rows [head, sequence, chosen, width] at `tokens` [head,
    sequence, chosen], which may repeat."""
    if eager_cpu(x):
        places = flat_rows(x, tokens).flatten()
        return x.flatten(0, 1).index_add(0, places, rows.flatten(0, 2)).view(x.shape)
    # A GPU would add repeated rows in any order, and so round differently each time.
    tokens, rows = (part.transpose(0, 1).flatten(1, 2) for part in (tokens, rows))
    lands = torch.arange(x.shape[1], device=x.device)[:, None] == tokens[:, None]
    return x + lands.to(rows.dtype) @ rows


class Attention(nn.Module):
    """Full attention with its residual connection. The sparse kinds share its weights' layout."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.n_heads = spec.settings.n_heads
        inner = self.n_heads * (spec.settings.d_head or -(-spec.d_model // self.n_heads))
        self.query = Dense(spec.d_model, inner)
        # A key bias would shift all of a query's scores alike, which softmax ignores.
        self.key = Dense(spec.d_model, inner, bias=False)
        self.value = Dense(spec.d_model, inner)
        self.output = Dense(inner, spec.d_model)
        self.residual = AddNorm(spec.d_model, spec.settings.dropout)

    def heads(self, x: Tensor) -> Tensor:
        """[sequence, token, head * dim] to [sequence, head, token, dim]."""
        return x.unflatten(-1, (self.n_heads, -1)).transpose(1, 2)

    def merge(self, x: Tensor, attended: Tensor) -> Tensor:
        """Add attended [sequence, head, token, dim] to x [sequence, token, width]."""
        return self.residual(x, self.output(attended.transpose(1, 2).flatten(2)))

    def forward(self, x: Tensor, memory: Tensor, mask: Tensor | None = None) -> Tensor:
        """x [sequence, query, width] reads memory [sequence, key, width].

        `mask` [query, key] is True where a query may read a key.
        """
        attended = attend(
            self.heads(self.query(x)),
            self.heads(self.key(memory)),
            self.heads(self.value(memory)),
            mask,
        )
        return self.merge(x, attended)
