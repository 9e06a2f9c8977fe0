"""Attention along the edges of a sparse graph, with no work on any other pair. For a CPU."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

# torch says once, at the first of them, that sparse matrices are in beta.
with warnings.catch_warnings(action="ignore"):
    torch.empty(0, 0).to_sparse_csr()


class Edges(NamedTuple):
    """Which query reads which key. Each head of each node is a row of its own."""

    queries: Tensor  # [edge], sorted
    keys: Tensor  # [edge]
    query_starts: Tensor  # [query]: its first edge
    by_key: Tensor  # [edge]: the order that sorts the keys
    readers: Tensor  # [edge]: the queries in that order
    key_starts: Tensor  # [key]: its first edge in that order

    @classmethod
    def of(cls, query: np.ndarray, key: np.ndarray, n_keys: int, n_heads: int) -> "Edges":
        """For one sequence, from the nodes [edge] at both ends. Every query has an edge."""
        query, key = ((x[:, None] * n_heads + np.arange(n_heads)).ravel() for x in (query, key))
        order = np.lexsort((key, query))
        query, key = query[order], key[order]
        by_key = key.argsort(kind="stable")
        query_starts = query.searchsorted(np.arange(query[-1] + 1))
        key_starts = key[by_key].searchsorted(np.arange(n_keys * n_heads))
        parts = query, key, query_starts, by_key, query[by_key], key_starts
        return cls(*map(torch.from_numpy, parts))

    def repeated(self, n_sequences: int) -> "Edges":
        """For sequences whose rows lie end to end."""
        n_edges, n_queries, n_keys = map(len, (self.keys, self.query_starts, self.key_starts))
        strides = n_queries, n_keys, n_edges, n_edges, n_queries, n_edges
        sequence = torch.arange(n_sequences)[:, None]
        return Edges(*((x + n * sequence).flatten() for x, n in zip(self, strides, strict=True)))

    def products(self, at_queries: Tensor, at_keys: Tensor) -> Tensor:
        """The dot product [edge] of the rows [row, dim] at both ends."""
        bounds = F.pad(self.query_starts, (0, 1), value=len(self.keys))
        zeros, shape = at_keys.new_zeros(len(self.keys)), (len(at_queries), len(at_keys))
        pattern = torch.sparse_csr_tensor(bounds, self.keys, zeros, shape, check_invariants=False)
        return torch.sparse.sampled_addmm(pattern, at_queries, at_keys.T).values()

    def to_queries(self, at_keys: Tensor, weights: Tensor) -> Tensor:
        """Each query's sum [query, dim] of rows [key, dim], by weights [edge]."""
        return F.embedding_bag(
            self.keys, at_keys, self.query_starts, mode="sum", per_sample_weights=weights
        )

    def to_keys(self, at_queries: Tensor, weights: Tensor) -> Tensor:
        """Each key's sum [key, dim] of rows [query, dim], by weights [edge]."""
        weights = weights.index_select(0, self.by_key)
        return F.embedding_bag(
            self.readers, at_queries, self.key_starts, mode="sum", per_sample_weights=weights
        )

    def among_rivals(self, values: Tensor, reduction: str) -> Tensor:
        """For each of values [edge], the `reduction` of all those of its query."""
        reduced = values.new_empty(len(self.query_starts))
        reduced.scatter_reduce_(0, self.queries, values, reduction, include_self=False)
        return reduced.index_select(0, self.queries)


class AlongEdges(torch.autograd.Function):
    """Softmax attention on rows [row, dim]. Autograd would sort the edges anew in each step."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, values: Tensor, edges: Edges) -> Tensor:
        scores = edges.products(queries, keys) * keys.shape[1] ** -0.5
        shares = (scores - edges.among_rivals(scores, "amax")).exp()
        shares /= edges.among_rivals(shares, "sum")
        ctx.save_for_backward(queries, keys, values, shares, *edges)
        return edges.to_queries(values.detach(), shares)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        queries, keys, values, shares, *parts = (x.detach() for x in ctx.saved_tensors)
        edges, gradient = Edges(*parts), gradient.contiguous()
        pulls = shares * edges.products(gradient, values)
        pulls = (pulls - shares * edges.among_rivals(pulls, "sum")) * keys.shape[1] ** -0.5
        of_queries, of_keys = edges.to_queries(keys, pulls), edges.to_keys(queries, pulls)
        return of_queries, of_keys, edges.to_keys(gradient, shares), None


def attend_along(edges: Edges, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """All are [sequence, node, head, dim], and `edges` are those of one sequence."""
    dtype = torch.promote_types(queries.dtype, torch.float32)
    rows = (x.to(dtype).contiguous().flatten(0, 2) for x in (queries, keys, values))
    return AlongEdges.apply(*rows, edges.repeated(len(queries))).view(queries.shape)
