"""Tokens in, steps out: the input embedding and the read-out."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...config.spec import Spec
from .dense import Convolution, Dense, Dropout
from .time_encoding import time_features


def sinusoidal_positions(n_tokens: int, width: int) -> Tensor:
    """The Transformer's position table, [token, width]."""
    rates = 10_000 ** -(torch.arange(0, width, 2, dtype=torch.float64) / width)
    angles = torch.arange(n_tokens)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width].float()


class Embedding(nn.Module):
    """A width-3 convolution of the values, plus position, plus time and static features."""

    positions: Tensor

    def __init__(self, spec: Spec, n_tokens: int) -> None:
        super().__init__()
        self.values = Convolution(spec.token_features, spec.d_model)
        n_conditions = time_features(spec) + spec.static_features
        self.conditions = Dense(n_conditions, spec.d_model, bias=False) if n_conditions else None
        self.dropout = Dropout(spec.settings.dropout)
        positions = sinusoidal_positions(n_tokens, spec.d_model)
        self.register_buffer("positions", positions, persistent=False)

    def forward(self, values: Tensor, conditions: Tensor) -> Tensor:
        """Both inputs are [sequence, token, feature]; the result is [sequence, token, width]."""
        x = self.values(values) + self.positions
        if self.conditions is not None:
            x = x + self.conditions(conditions)
        return self.dropout(x)


class Readout(nn.Module):
    """A linear layer from each state to its run of steps.

    What is known about a single step (its covariates, or its time) meets the state in a small
    hidden layer, so that it acts on that step however many steps share the state.
    """

    HIDDEN = 16

    def __init__(
        self, spec: Spec, n_in: int, steps_per_state: int, with_time: bool = False
    ) -> None:
        super().__init__()
        self.horizon = spec.task.horizon
        self.steps_per_state = steps_per_state
        self.n_known = 2 * spec.task.n_future + with_time * time_features(spec)
        self.linear = Dense(n_in, steps_per_state * spec.outputs_per_step)
        if self.n_known:
            self.from_state = Dense(n_in, self.HIDDEN)
            self.from_step = Dense(self.n_known, self.HIDDEN, bias=False)
            # Covariates start large enough to reach the GELU's bend, however many features follow.
            n_covariates = 2 * spec.task.n_future
            self.from_step.weight.data[:, :n_covariates] *= (
                3 * (self.n_known / max(n_covariates, 1)) ** 0.5
            )
            self.to_step = Dense(self.HIDDEN, spec.outputs_per_step)
        if spec.settings.linear_path:
            # The whole model then starts as exactly the ridge regression.
            for weights in self.final_weights():
                nn.init.zeros_(weights)

    def final_weights(self) -> list[nn.Parameter]:
        """The weights in which the output is linear."""
        return [*self.linear.parameters(), *(self.to_step.parameters() if self.n_known else ())]

    def forward(self, states: Tensor, steps: Tensor) -> Tensor:
        """states [sequence, state, n_in] and steps [sequence, horizon, feature] give
        [sequence, horizon, output]."""
        output = self.linear(states).unflatten(2, (self.steps_per_state, -1)).flatten(1, 2)
        output = output[:, : self.horizon]
        if not self.n_known:
            return output
        shared = self.from_state(states).unsqueeze(2).expand(-1, -1, self.steps_per_state, -1)
        hidden = shared.flatten(1, 2)[:, : self.horizon] + self.from_step(
            steps[..., : self.n_known]
        )
        return output + self.to_step(F.gelu(hidden))
