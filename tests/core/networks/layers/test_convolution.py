import pytest
import torch
from torch.nn import functional as F

from tests.core.build import assert_same_with_gradients, noise
from tsformer_plugins._core.networks.layers import convolution


def conv1d(layer, x):
    return F.conv1d(x.mT, layer.kernel.weight[..., 0], layer.kernel.bias, padding=1).mT


@pytest.fixture(params=["onednn", "product", "winograd"])
def form(request, monkeypatch):
    monkeypatch.setattr(convolution, "has_fast_convolutions", lambda: request.param == "onednn")
    monkeypatch.setattr(convolution, "LARGE_PRODUCT", 0 if request.param == "winograd" else 1e9)


@pytest.mark.parametrize("n_tokens", [1, 8, 9, 11])
def test_each_form_is_a_width_three_conv1d(form, n_tokens):
    layer, x = convolution.Convolution(16, 6).double(), noise(3, n_tokens, 16).requires_grad_()

    assert_same_with_gradients(layer(x), conv1d(layer, x), [x, *layer.parameters()])


def test_in_bfloat16_each_form_rounds_no_more_than_a_product(form):
    layer, x = convolution.Convolution(64, 32), noise(3, 40, 64).float()

    with torch.autocast("cpu", torch.bfloat16):
        found = layer(x)

    assert (found - conv1d(layer, x)).abs().mean() < 3e-3
