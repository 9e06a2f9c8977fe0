"""Pyramidal attention (PAM) in linear time, for just the nodes that are needed."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...config.spec import Spec
from ..layers.attention import Attention, attend, take_rows
from .pyramid_graph import PyramidGraph

# Queries per block. Nodes in time order share most of their keys, so a block has few more.
BLOCK = 16
# Unpruned, parents are rare, and larger blocks spread the cost of their children.
WHOLE_GRAPH_BLOCK = 48
# Up to this many queries, one masked product is faster than gathering blocks.
SINGLE_BLOCK = 64


class PyramidAttention(Attention):
    """Computes the nodes `outputs` from the nodes `inputs`, which hold all their neighbours."""

    query_rows: Tensor
    key_rows: Tensor
    mask: Tensor

    def __init__(
        self, spec: Spec, graph: PyramidGraph, inputs: np.ndarray, outputs: np.ndarray
    ) -> None:
        super().__init__(spec)
        self.n_queries = len(outputs)
        row, slot = np.full((2, graph.n_nodes), -1)
        row[inputs], slot[outputs] = np.arange(len(inputs)), np.arange(len(outputs))
        used = slot[graph.queries] >= 0
        query, key = slot[graph.queries[used]], row[graph.keys[used]]

        size = BLOCK if len(outputs) < graph.n_nodes else WHOLE_GRAPH_BLOCK
        size = size if len(outputs) > SINGLE_BLOCK else len(outputs)
        n_blocks = -(-len(outputs) // size)
        block = query // size
        distinct, pair = np.unique(block * len(inputs) + key, return_inverse=True)
        owner = distinct // len(inputs)
        column = np.arange(len(distinct)) - np.searchsorted(owner, owner)
        key_rows = np.zeros((n_blocks, column.max() + 1), np.int64)
        key_rows[owner, column] = distinct % len(inputs)
        mask = np.zeros((n_blocks * size, key_rows.shape[1]), bool)
        mask[query, column[pair]] = True
        mask[len(outputs) :, 0] = True  # filler queries need a key, or their softmax is NaN

        buffers = {
            "query_rows": row[outputs],
            "key_rows": key_rows.ravel(),
            "mask": mask.reshape(n_blocks, 1, size, -1),
        }
        for name, array in buffers.items():
            self.register_buffer(name, torch.from_numpy(array), persistent=False)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        """[sequence, input node, width] to [sequence, output node, width]."""
        selected = take_rows(x, self.query_rows)
        n_blocks, _, size, _ = self.mask.shape
        if n_blocks == 1:
            return super().forward(selected, x, self.mask)

        def blocks(nodes: Tensor) -> Tensor:
            return self.heads(nodes.view(x.shape[0] * n_blocks, -1, nodes.shape[-1]))

        attended = attend(
            blocks(F.pad(self.query(selected), (0, 0, 0, n_blocks * size - self.n_queries))),
            blocks(take_rows(self.key(x), self.key_rows)),
            blocks(take_rows(self.value(x), self.key_rows)),
            self.mask.repeat(x.shape[0], 1, 1, 1),
        )
        attended = attended.transpose(1, 2).reshape(x.shape[0], n_blocks * size, -1)
        return self.merge(selected, self.heads(attended[:, : self.n_queries]))
