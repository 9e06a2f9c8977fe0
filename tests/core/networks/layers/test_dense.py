import pytest
import torch
from torch.nn import functional as F

from tests.core.build import assert_same_with_gradients, noise
from tsformer_plugins._core.networks.layers import dense


def test_a_large_product_equals_the_plain_one(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    inputs = [noise(*shape).requires_grad_() for shape in ((8, 200, 96), (80, 96), (80,))]

    assert inputs[0].numel() * 80 > dense.LARGE_PRODUCT
    assert_same_with_gradients(dense.linear(*inputs), F.linear(*inputs), inputs)


def test_a_sliced_feed_forward_equals_the_whole(monkeypatch):
    block, x = dense.FeedForward(8, 16, 0.0).double(), noise(3, 31, 8).requires_grad_()
    monkeypatch.setattr(dense, "SLICE_ELEMENTS", 100)

    plain = block.residual.norm(x + block.down(F.gelu(block.up(x))))

    assert_same_with_gradients(block(x), plain, [x, *block.parameters()])


@pytest.mark.parametrize("onednn", [True, False])
def test_the_convolution_is_a_width_three_conv1d(onednn, monkeypatch):
    monkeypatch.setattr(dense, "has_onednn", lambda: onednn)
    layer, x = dense.Convolution(16, 6).double(), noise(2, 9, 16).requires_grad_()

    plain = F.conv1d(x.mT, layer.kernel.weight[..., 0], layer.kernel.bias, padding=1).mT

    assert_same_with_gradients(layer(x), plain, [x, *layer.parameters()])


@pytest.mark.parametrize("rate", [0.05, 0.5])
def test_dropout_drops_its_rate_and_keeps_the_mean(rate):
    dropout = dense.Dropout(rate)
    dropout.generator = torch.Generator().manual_seed(0)

    dropped = dropout(torch.ones(1001, 999))

    assert (dropped == 0).float().mean() == pytest.approx(rate, abs=2e-3)
    assert dropped.mean() == pytest.approx(1, abs=4e-3)
    assert dropout.eval()(torch.ones(100)).eq(1).all()
