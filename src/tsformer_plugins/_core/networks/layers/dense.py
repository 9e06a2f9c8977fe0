"""The plain layers, in the forms that are fastest on a CPU."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .randomness import Stochastic

# Multiply-adds from which oneDNN's set-up cost is repaid.
LARGE_PRODUCT = 8_000_000
# Hidden activations per slice of the feed-forward block, so that a slice stays in cache.
SLICE_ELEMENTS = 2_000_000

SHORTCUTS: ContextVar[bool] = ContextVar("shortcuts", default=True)


def eager_cpu(x: Tensor) -> bool:
    """Whether to take a CPU shortcut. Shortcuts give the same result, but are chosen by the
    batch, so that a graph, which must serve every batch, does without them."""
    return x.is_cpu and not torch.compiler.is_compiling() and SHORTCUTS.get()


@contextmanager
def without_shortcuts() -> Iterator[None]:
    """For a graph that is recorded from an eager run. Other threads keep theirs."""
    token = SHORTCUTS.set(False)
    try:
        yield
    finally:
        SHORTCUTS.reset(token)


def has_fast_convolutions() -> bool:
    """Without oneDNN or without AVX-512, torch's convolutions are slower than its products."""
    onednn = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    return bool(onednn) and torch.backends.cpu.get_cpu_capability() == "AVX512"


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, for x of shape [..., feature].

    With AVX-512, large CPU products run as a 1x1 convolution. That reaches oneDNN, which uses it
    on every vendor's processor, where the BLAS behind `F.linear` can be half as fast.
    """
    large = eager_cpu(x) and x.numel() * len(weight) >= LARGE_PRODUCT
    if not (large and has_fast_convolutions()):
        return F.linear(x, weight, bias)
    n_images = math.gcd(x.numel() // x.shape[-1], 32)  # oneDNN shares out whole images best
    image = x.contiguous().view(n_images, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    product = F.conv2d(image, weight[:, :, None, None], bias)
    return product.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def softmax(x: Tensor) -> Tensor:
    """Over the last axis. torch's own is slow where that is shorter than a vector register."""
    if eager_cpu(x) and x.shape[-1] < 16:
        return x.movedim(-1, 0).softmax(0).movedim(0, -1)
    return x.softmax(-1)


class Dense(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Dropout(Stochastic):
    """Dropout that draws the places to drop, which are few, and not a coin for every place."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    @property
    def active(self) -> bool:
        return self.training and self.rate > 0

    def places(self, x: Tensor) -> Tensor:
        """What to drop of `x.flatten()`."""
        count = math.ceil(-math.log1p(-self.rate) * x.numel())  # some places are drawn twice
        return torch.randint(x.numel(), (count,), device=x.device, generator=self.generator)

    def forward(self, x: Tensor) -> Tensor:
        if not self.active:
            return x
        return (x.flatten() * (1 / (1 - self.rate))).index_fill_(0, self.places(x), 0).view(x.shape)


class AddNorm(nn.Module):
    """The papers' residual connection: dropout, add, then normalise."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, update: Tensor) -> Tensor:
        return self.norm(x + self.dropout(update))


class FeedForward(nn.Module):
    """The position-wise block with its residual connection, on [sequence, token, width]."""

    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.up = Dense(width, hidden)
        self.dropout = Dropout(dropout)
        self.down = Dense(hidden, width)
        self.residual = AddNorm(width, dropout)

    def forward(self, x: Tensor) -> Tensor:
        rows = max(SLICE_ELEMENTS // self.up.out_features // 32, 1) * 32
        if not eager_cpu(x) or x.shape[0] * x.shape[1] <= rows:
            return self._block(x)
        return torch.cat([self._block(part) for part in x.flatten(0, 1).split(rows)]).view(x.shape)

    def _block(self, x: Tensor) -> Tensor:
        hidden, weight = self.up(x).contiguous(), self.down.weight
        if self.dropout.active:
            # Far below 0, GELU and its gradient are 0, so autograd need not know of this dropout.
            hidden.data.view(-1).index_fill_(0, self.dropout.places(hidden), -1e4)
            weight = weight / (1 - self.dropout.rate)
        return self.residual(x, linear(F.gelu(hidden), weight, self.down.bias))
