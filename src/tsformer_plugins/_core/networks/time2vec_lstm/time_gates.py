"""The time-gated LSTM cells of the Time2Vec paper."""

import torch
from torch import Tensor, nn

from ..layers.dense import Dense


class TimeGatedLSTM(nn.Module):
    """TLSTM1 has a forget gate and one time gate; TLSTM3 has no forget gate and two."""

    def __init__(self, n_in: int, n_time: int, width: int, cell: str) -> None:
        super().__init__()
        self.forgets = cell == "tlstm1"
        self.width = width
        n_gates, n_time_gates = (4, 1) if self.forgets else (3, 2)
        self.gates = Dense(n_in, n_gates * width)  # candidate, input, (forget,) output
        self.recurrent = nn.Linear(width, n_gates * width, bias=False)
        self.time_gates = Dense(n_in, n_time_gates * width)
        self.time_gates_from_time = Dense(n_time, n_time_gates * width, bias=False)
        self.output_from_time = Dense(n_time, width, bias=False)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        """x [sequence, token, n_in] and time [sequence, token, n_time] give
        [sequence, token, width]."""
        x, time = x.transpose(0, 1), time.transpose(0, 1)
        # Whatever does not depend on the state is computed for all tokens at once.
        others, output = self.gates(x).split([self.gates.out_features - self.width, self.width], 2)
        drives = torch.cat([others, output + self.output_from_time(time)], 2)
        time_gates = (self.time_gates(x) + self.time_gates_from_time(time).sigmoid()).sigmoid()
        recurrent = self.recurrent.weight.T
        hidden = cell = drives.new_zeros(x.shape[1], self.width)
        states = []
        for drive, time_gate in zip(drives.unbind(), time_gates.unbind(), strict=True):
            candidate, gates = torch.addmm(drive, hidden, recurrent).tensor_split([self.width], 1)
            candidate = candidate.tanh()
            if self.forgets:
                i, f, o = gates.sigmoid().chunk(3, 1)
                exposed = cell = torch.addcmul(f * cell, i * time_gate, candidate)
            else:
                (i, o), (t1, t2) = gates.sigmoid().chunk(2, 1), time_gate.chunk(2, 1)
                exposed, cell = cell.lerp(candidate, i * t1), cell.lerp(t2 * candidate, i)
            hidden = o * exposed.tanh()
            states.append(hidden)
        return torch.stack(states, 1)
