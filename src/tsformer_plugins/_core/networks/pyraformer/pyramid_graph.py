"""Which node of Pyraformer's tree attends to which. Index arithmetic only."""

from collections.abc import Sequence

import numpy as np


class PyramidGraph:
    """A tree over `n_leaves` nodes, numbered level by level from the finest.

    Level sizes are floored, and the last parent adopts the remainder. A level that would be
    empty is left out, with all above it.
    """

    def __init__(self, n_leaves: int, n_children: Sequence[int], n_neighbors: int) -> None:
        self.sizes = [n_leaves]
        for count in n_children:
            if self.sizes[-1] < count:
                break
            self.sizes.append(self.sizes[-1] // count)
        self.n_children = tuple(n_children[: len(self.sizes) - 1])
        self.starts = np.cumsum([0, *self.sizes])
        self.n_nodes = int(self.starts[-1])
        self.last_nodes = self.starts[1:] - 1

        pairs = []
        for level, size in enumerate(self.sizes):
            nodes = np.arange(size)
            for offset in range(-(n_neighbors // 2), n_neighbors // 2 + 1):
                inside = nodes[(nodes + offset >= 0) & (nodes + offset < size)]
                pairs.append(np.stack([inside, inside + offset]) + self.starts[level])
            if level < len(self.n_children):
                link = (
                    np.stack([nodes, self._parents(level)]) + self.starts[level : level + 2, None]
                )
                pairs += [link, link[::-1]]
        self.queries, self.keys = np.concatenate(pairs, axis=1)

    def _parents(self, level: int) -> np.ndarray:
        """The parent of each node on `level`, counted within the level above."""
        nodes = np.arange(self.sizes[level])
        return np.minimum(nodes // self.n_children[level], self.sizes[level + 1] - 1)

    def convolved(self, level: int) -> np.ndarray:
        """The nodes of `level` that its convolution reads, in runs of one parent each.

        The last parent reads its newest children, so the newest data are never dropped.
        """
        count, size = self.n_children[level], self.sizes[level]
        return np.r_[: (self.sizes[level + 1] - 1) * count, size - count : size]

    def needed(self, outputs: np.ndarray, n_layers: int) -> list[np.ndarray]:
        """The nodes that enter each layer, and lastly `outputs`, walking the graph backwards."""
        stages = [outputs]
        for _ in range(n_layers):
            stages.append(np.unique(self.keys[np.isin(self.queries, stages[-1])]))
        return stages[::-1]

    def leaves_seen(self, n_layers: int) -> np.ndarray:
        """Whether each leaf can affect the last nodes, through attention or convolution."""
        seen = np.zeros(self.n_nodes, bool)
        seen[self.needed(self.last_nodes, n_layers)[0]] = True
        for level in reversed(range(len(self.n_children))):
            parents = seen[self.starts[level + 1] : self.starts[level + 2]]
            children = self.starts[level] + self.convolved(level)
            seen[children] |= parents.repeat(self.n_children[level])
        return seen[: self.sizes[0]]

    def in_time_order(self, nodes: np.ndarray) -> np.ndarray:
        """`nodes` sorted by their first leaf, which puts each subtree in one run."""
        strides = np.cumprod([1, *self.n_children])
        first_leaf = np.concatenate(
            [np.arange(n) * s for n, s in zip(self.sizes, strides, strict=True)]
        )
        return nodes[np.argsort(first_leaf[nodes], kind="stable")]
