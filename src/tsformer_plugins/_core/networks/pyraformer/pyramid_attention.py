"""Pyramidal attention (PAM) in linear time, for just the nodes that are needed."""

import numpy as np
import torch
from torch import Tensor

from ...config.spec import Spec
from ..layers.attention import Attention, attend, take_rows
from ..layers.dense import eager_cpu
from .edge_attention import Edges, attend_along
from .pyramid_graph import PyramidGraph

# The keys that a block adds to those of the blocks before it. Nodes in time order share most of
# their keys, so it has few more.
BLOCK = 40
# Up to this many keys, one masked product takes the place of blocks.
SINGLE_BLOCK = 96


def blocks_of(query: np.ndarray, key: np.ndarray, size: int) -> np.ndarray:
    """The block [query] of each query, from the edges. Pruning leaves some stretches with few
    queries and many keys, so blocks are cut by their keys, and none needs much filler."""
    first_reader = np.full(key.max() + 1, query.max())
    np.minimum.at(first_reader, key, query)
    keys_so_far = np.bincount(first_reader, minlength=query.max() + 1).cumsum()
    return np.unique((keys_so_far - 1) // size, return_inverse=True)[1]


def places(blocks: np.ndarray) -> np.ndarray:
    """Each entry's place within its block, for sorted `blocks`."""
    return np.arange(len(blocks)) - np.searchsorted(blocks, blocks)


class PyramidAttention(Attention):
    """Computes the nodes `outputs` from the nodes `inputs`, which hold all their neighbours.

    A CPU follows the edges one by one. A GPU and an exported file attend within masked blocks.
    """

    query_rows: Tensor
    blocked_queries: Tensor
    query_slots: Tensor
    key_rows: Tensor
    mask: Tensor

    def __init__(
        self, spec: Spec, graph: PyramidGraph, inputs: np.ndarray, outputs: np.ndarray
    ) -> None:
        super().__init__(spec)
        row, slot = np.full((2, graph.n_nodes), -1)
        row[inputs], slot[outputs] = np.arange(len(inputs)), np.arange(len(outputs))
        used = slot[graph.queries] >= 0
        query, key = slot[graph.queries[used]], row[graph.keys[used]]
        self.edges = Edges.of(query, key, len(inputs), self.n_heads)

        block = blocks_of(query, key, BLOCK if len(inputs) > SINGLE_BLOCK else len(inputs))
        line, n_blocks = places(block), block[-1] + 1
        blocked_queries = np.zeros((n_blocks, line.max() + 1), np.int64)
        blocked_queries[block, line] = np.arange(len(outputs))
        distinct, pair = np.unique(block[query] * len(inputs) + key, return_inverse=True)
        owner = distinct // len(inputs)
        column = places(owner)
        key_rows = np.zeros((n_blocks, column.max() + 1), np.int64)
        key_rows[owner, column] = distinct % len(inputs)
        mask = np.zeros((*blocked_queries.shape, key_rows.shape[1]), bool)
        mask[block[query], line[query], column[pair]] = True
        mask[~mask.any(2), 0] = True  # filler queries need a key, or their softmax is NaN

        buffers = {
            "query_rows": row[outputs],
            "blocked_queries": blocked_queries.ravel(),
            "query_slots": block * blocked_queries.shape[1] + line,
            "key_rows": key_rows.ravel(),
            "mask": mask[:, None],
        }
        for name, array in buffers.items():
            self.register_buffer(name, torch.from_numpy(array), persistent=False)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        """[sequence, input node, width] to [sequence, output node, width]."""
        selected = take_rows(x, self.query_rows)
        if eager_cpu(x):
            projected = self.query(selected), self.key(x), self.value(x)
            by_head = (part.unflatten(2, (self.n_heads, -1)) for part in projected)
            return self.merge(selected, attend_along(self.edges, *by_head).transpose(1, 2))
        n_blocks, _, size, _ = self.mask.shape
        if n_blocks == 1:
            return super().forward(selected, x, self.mask)

        def blocks(nodes: Tensor) -> Tensor:
            return self.heads(nodes.view(x.shape[0] * n_blocks, -1, nodes.shape[-1]))

        attended = attend(
            blocks(take_rows(self.query(selected), self.blocked_queries)),
            blocks(take_rows(self.key(x), self.key_rows)),
            blocks(take_rows(self.value(x), self.key_rows)),
            self.mask.repeat(x.shape[0], 1, 1, 1),
        )
        attended = attended.transpose(1, 2).reshape(x.shape[0], n_blocks * size, -1)
        return self.merge(selected, self.heads(take_rows(attended, self.query_slots)))
