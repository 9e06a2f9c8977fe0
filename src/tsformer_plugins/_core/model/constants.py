"""Small tensors of fixed numbers."""

from collections.abc import Sequence

import torch
from torch import Tensor


def constant(values: Sequence, like: Tensor) -> Tensor:
    """`values` in the format and on the device of `like`.

    A GPU is handed them one by one, since a CUDA graph cannot copy from the host's memory.
    """
    if like.is_cpu:
        return like.new_tensor(values)
    table = torch.tensor(values, dtype=torch.float64)
    return torch.stack([like.new_full((), v) for v in table.flatten().tolist()]).view(table.shape)
