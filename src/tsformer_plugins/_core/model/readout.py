"""From a network's states to what each step of the horizon needs."""

from torch import Tensor, nn
from torch.nn import functional as F

from ..config.spec import Spec
from ..networks.base import Network
from ..networks.layers.dense import Dense


class Readout(nn.Module):
    """The papers' linear layer from each state to its run of steps, and beside it a small
    perceptron in which the state meets what is known about a single step."""

    def __init__(
        self, spec: Spec, network: Network, n_step: int, n_task: int, n_outputs: int
    ) -> None:
        """`n_step` features of a step mean the same in every task, and `n_task` are this task's."""
        super().__init__()
        self.horizon, self.n_targets = spec.task.horizon, spec.targets_per_sequence
        self.steps_per_state, hidden = network.steps_per_state, spec.readout_width
        self.linear = Dense(network.state_width, self.n_targets * self.steps_per_state)
        self.from_state = Dense(network.state_width, self.n_targets * hidden)
        self.from_step = Dense(n_step, hidden, bias=False)
        self.from_task = Dense(n_task, hidden, bias=False) if n_task else None
        self.hidden = Dense(hidden, hidden)
        self.output = Dense(hidden, n_outputs)
        # With a guide, the model then starts as the plain mean of the guide's forecasts.
        for layer in (self.output, self.linear) if spec.settings.linear_path else (self.output,):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, states: Tensor, steps: Tensor, task: Tensor) -> tuple[Tensor, Tensor]:
        """Values [batch, target, horizon] and outputs [batch, target, horizon, output], from states
        [batch, sequence, state, width] and features [batch, target or 1, horizon, feature]."""

        def by_target(x: Tensor) -> Tensor:
            if self.n_targets == 1:
                return x
            return x.unflatten(3, (self.n_targets, -1)).transpose(2, 3).flatten(1, 2)

        values = by_target(self.linear(states)).flatten(2)[..., : self.horizon]
        x = by_target(self.from_state(states))
        if x.shape[2] > 1:  # a single state serves every step as it is
            x = x[:, :, :, None].expand(-1, -1, -1, self.steps_per_state, -1)
            x = x.flatten(2, 3)[:, :, : self.horizon]
        x = x + self.from_step(steps)
        if self.from_task is not None:
            x = x + self.from_task(task)
        return values, self.output(F.silu(x + self.hidden(F.silu(x))))
