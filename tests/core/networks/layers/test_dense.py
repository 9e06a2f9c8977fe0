import pytest
import torch
from torch.nn import functional as F

from tests.core.build import assert_same_with_gradients, noise
from tsformer_plugins._core.networks.layers import dense
from tsformer_plugins._core.networks.layers.randomness import draw_from


def test_a_large_product_equals_the_plain_one(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    inputs = [noise(*shape).requires_grad_() for shape in ((8, 200, 96), (80, 96), (80,))]

    assert inputs[0].numel() * 80 > dense.LARGE_PRODUCT
    assert_same_with_gradients(dense.linear(*inputs), F.linear(*inputs), inputs)


def test_a_short_softmax_equals_torchs():
    x = noise(3, 4, 5).requires_grad_()

    assert_same_with_gradients(dense.softmax(x), x.softmax(-1), [x])


def test_a_sliced_feed_forward_equals_the_whole(monkeypatch):
    block, x = dense.FeedForward(8, 16, 0.0).double(), noise(3, 31, 8).requires_grad_()
    monkeypatch.setattr(dense, "SLICE_ELEMENTS", 100)

    plain = block.residual.norm(x + block.down(F.gelu(block.up(x))))

    assert_same_with_gradients(block(x), plain, [x, *block.parameters()])


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_the_feed_forward_drops_as_plain_dropout_does(dtype):
    block = dense.FeedForward(8, 64, 0.3).to(dtype)
    x = noise(3, 31, 8).to(dtype).requires_grad_()

    draw_from(block, torch.Generator().manual_seed(0))
    plain = block.residual(x, block.down(block.dropout(F.gelu(block.up(x)))))
    draw_from(block, torch.Generator().manual_seed(0))
    found = block(x)

    tolerance = {"atol": 30 * torch.finfo(dtype).eps, "rtol": 0}
    slopes = [torch.autograd.grad(y[..., 0].sum(), x)[0] for y in (found, plain)]
    torch.testing.assert_close(found, plain, **tolerance)
    torch.testing.assert_close(*slopes, **tolerance)


@pytest.mark.parametrize("rate", [0.05, 0.5])
def test_dropout_drops_its_rate_and_keeps_the_mean(rate):
    dropout = dense.Dropout(rate)
    dropout.generator = torch.Generator().manual_seed(0)

    dropped = dropout(torch.ones(1001, 999))

    assert (dropped == 0).float().mean() == pytest.approx(rate, abs=2e-3)
    assert dropped.mean() == pytest.approx(1, abs=4e-3)
    assert dropout.eval()(torch.ones(100)).eq(1).all()
