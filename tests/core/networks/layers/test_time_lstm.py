import pytest
import torch

from tests.core import references
from tests.core.build import assert_same_with_gradients, noise
from tsformer_plugins._core.networks.time2vec_lstm import network
from tsformer_plugins._core.networks.time2vec_lstm.time_gates import TimeGatedLSTM


@pytest.mark.parametrize("cell", ["tlstm1", "tlstm3"])
def test_the_cells_follow_the_papers_equations(cell):
    layer = TimeGatedLSTM(3, 4, 5, cell).double()
    x, time = noise(2, 7, 3).requires_grad_(), noise(2, 7, 4, seed=1).requires_grad_()

    plain = references.time_gated_lstm(layer, x, time)

    assert_same_with_gradients(layer(x, time), plain, [x, time, *layer.parameters()])


def test_a_long_run_in_pieces_equals_the_whole(monkeypatch):
    monkeypatch.setattr(network, "PIECE", 4)
    layer, x = torch.nn.LSTM(3, 5, batch_first=True).double(), noise(2, 11, 3).requires_grad_()

    assert_same_with_gradients(network.run_lstm(layer, x), layer(x)[0], [x, *layer.parameters()])
