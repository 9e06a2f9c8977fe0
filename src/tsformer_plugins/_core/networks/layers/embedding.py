"""The Transformers' input embedding."""

import torch
from torch import Tensor, nn

from ...config.spec import Spec
from .convolution import Convolution
from .dense import Dense, Dropout, linear
from .time_encoding import time_features


def sinusoidal_positions(first: int, n_tokens: int, width: int) -> Tensor:
    """The Transformer's position table, [token, width]."""
    rates = 10_000 ** -(torch.arange(0, width, 2, dtype=torch.float64) / width)
    angles = torch.arange(first, first + n_tokens)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width].float()


class Embedding(nn.Module):
    """A width-3 convolution of the values, plus position, plus its conditions."""

    positions: Tensor

    def __init__(self, spec: Spec, n_tokens: int, first: int = 0) -> None:
        """`first` is the first token's place among all those of a window."""
        super().__init__()
        self.values = Convolution(spec.token_features, spec.d_model)
        n_conditions = spec.window_statistics + time_features(spec) + spec.static_features
        self.conditions = Dense(n_conditions, spec.d_model, bias=False) if n_conditions else None
        self.n_statistics = spec.window_statistics
        self.dropout = Dropout(spec.settings.dropout)
        # Weights that serve any context count positions from the cutoff.
        first = first - spec.past_tokens if spec.settings.pretrained else 0
        positions = sinusoidal_positions(first, n_tokens, spec.d_model)
        self.register_buffer("positions", positions, persistent=False)

    def forward(self, values: Tensor, conditions: Tensor) -> Tensor:
        """Both inputs are [sequence, token, feature]; the result is [sequence, token, width]."""
        x = self.values(values) + self.positions
        if self.conditions is not None:
            weight, n = self.conditions.weight, self.n_statistics
            if n:  # all of a window's tokens have the same
                x = x + linear(conditions[:, :1, :n], weight[:, :n])
            if n < weight.shape[1]:
                x = x + linear(conditions[..., n:], weight[:, n:])
        return self.dropout(x)
