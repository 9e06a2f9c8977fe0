"""Linear layers, dropout and the feed-forward block, in the forms that are fastest on a CPU."""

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
# Below this many inputs, oneDNN's convolution is slower than a product.
FEW_FEATURES = 16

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


def has_onednn() -> bool:
    """Without it, as on a Mac, torch's convolutions are many times slower than its products."""
    return torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, for x of shape [..., feature].

    With AVX-512, large CPU products run as a 1x1 convolution. That reaches oneDNN, which uses it
    on every vendor's processor, where the BLAS behind `F.linear` can be half as fast.
    """
    large = eager_cpu(x) and x.numel() * len(weight) >= LARGE_PRODUCT
    if not (large and has_onednn() and torch.backends.cpu.get_cpu_capability() == "AVX512"):
        return F.linear(x, weight, bias)
    n_images = math.gcd(x.numel() // x.shape[-1], 32)  # oneDNN shares out whole images best
    image = x.contiguous().view(n_images, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    product = F.conv2d(image, weight[:, :, None, None], bias)
    return product.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Dense(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Dropout(Stochastic):
    """Dropout that draws the places to drop, which are few, and not a coin for every place."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        count = math.ceil(-math.log1p(-self.rate) * x.numel())  # some places are drawn twice
        places = torch.randint(x.numel(), (count,), device=x.device, generator=self.generator)
        return (x.flatten() * (1 / (1 - self.rate))).index_fill_(0, places, 0).view(x.shape)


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
        return self.residual(x, self.down(self.dropout(F.gelu(self.up(x)))))


class Convolution(nn.Module):
    """A width-3 convolution along the tokens of [sequence, token, feature], zero-padded."""

    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__()
        self.kernel = nn.Conv2d(n_in, n_out, (3, 1), padding=(1, 0))

    def forward(self, x: Tensor) -> Tensor:
        if eager_cpu(x) and (x.shape[2] < FEW_FEATURES or not has_onednn()):
            around = torch.cat(
                [F.pad(x[:, :-1], (0, 0, 1, 0)), x, F.pad(x[:, 1:], (0, 0, 0, 1))], 2
            )
            return F.linear(around, self.kernel.weight[..., 0].mT.flatten(1), self.kernel.bias)
        # As a channels-last image, neither the input nor the output needs a copy.
        image = x.contiguous().unsqueeze(2).permute(0, 3, 1, 2)
        return self.kernel(image).permute(0, 2, 3, 1).squeeze(2).contiguous()
