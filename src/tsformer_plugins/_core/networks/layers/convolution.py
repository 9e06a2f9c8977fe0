"""The width-3 convolution, in the form that is fastest on each kind of processor."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .attention import take_rows
from .dense import LARGE_PRODUCT, eager_cpu, has_fast_convolutions

# Below this many inputs, one plain product is the fastest form.
FEW_FEATURES = 16
# Winograd's F(4, 3) makes 4 outputs from 6 inputs with 6 products, in place of 12.
OF_INPUTS = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
OF_KERNEL = ((6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 24))  # over 24
TO_OUTPUTS = ((1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 1))


def as_product(x: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    """Convolve x [sequence, token, in] with kernel [out, in, 3]."""
    around = torch.cat([F.pad(x[:, :-1], (0, 0, 1, 0)), x, F.pad(x[:, 1:], (0, 0, 0, 1))], 2)
    return F.linear(around, kernel.mT.flatten(1), bias)


def as_winograd(x: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    """`as_product` in half the multiplications, and with too much rounding for 16 bits."""
    n_sequences, n_tokens, n_in = x.shape
    n_tiles = -(-n_tokens // 4)
    padded = F.pad(x, (0, 0, 1, 4 * n_tiles + 1 - n_tokens))
    tiles = take_rows(padded, torch.arange(6)[:, None, None] + 4 * torch.arange(n_tiles))
    weights = torch.einsum("pk,oik->pio", x.new_tensor(OF_KERNEL) / 24, kernel)
    products = (x.new_tensor(OF_INPUTS) @ tiles.flatten(1)).view(6, -1, n_in) @ weights
    outputs = (x.new_tensor(TO_OUTPUTS) @ products.flatten(1)).view(4, n_sequences, n_tiles, -1)
    outputs = outputs.permute(1, 2, 0, 3).flatten(1, 2)[:, :n_tokens]
    return outputs if bias is None else outputs + bias


class Convolution(nn.Module):
    """A width-3 convolution along the tokens of [sequence, token, feature], zero-padded."""

    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__()
        self.kernel = nn.Conv2d(n_in, n_out, (3, 1), padding=(1, 0))

    def forward(self, x: Tensor) -> Tensor:
        narrow, weight = x.shape[2] < FEW_FEATURES, self.kernel.weight
        if eager_cpu(x) and (narrow or not has_fast_convolutions()):
            large = not narrow and x.numel() * len(weight) >= LARGE_PRODUCT
            exact = x.element_size() >= 4 and not torch.is_autocast_enabled("cpu")
            form = as_winograd if large and exact else as_product
            return form(x, weight[..., 0], self.kernel.bias)
        # As a channels-last image, neither the input nor the output needs a copy.
        image = x.contiguous().unsqueeze(2).permute(0, 3, 1, 2)
        return self.kernel(image).permute(0, 2, 3, 1).squeeze(2).contiguous()
