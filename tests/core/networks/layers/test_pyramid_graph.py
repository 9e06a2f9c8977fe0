import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core import references
from tsformer_plugins._core.networks.pyraformer.pyramid_graph import PyramidGraph


@pytest.mark.parametrize(
    ("n_leaves", "n_neighbors", "n_heads", "n_pairs"),
    [(169, 3, 4, 17_648), (192, 3, 4, 20_176), (169, 3, 6, 26_472), (337, 5, 6, 74_280)],
)
def test_the_papers_pair_counts(n_leaves, n_neighbors, n_heads, n_pairs):
    assert 4 * n_heads * len(PyramidGraph(n_leaves, (4, 4, 4), n_neighbors).queries) == n_pairs


def test_pruning_leaves_few_nodes_to_compute():
    graph = PyramidGraph(169, (4, 4, 4), 3)

    assert graph.n_nodes == 223
    assert [len(stage) for stage in graph.needed(graph.last_nodes, 4)[1:]] == [159, 63, 19, 4]


@given(st.integers(1, 200), st.lists(st.integers(2, 7), max_size=3), st.sampled_from([3, 5]))
def test_the_edges_are_those_of_the_dense_mask(n_leaves, n_children, n_neighbors):
    graph = PyramidGraph(n_leaves, n_children, n_neighbors)
    edges = np.zeros((graph.n_nodes, graph.n_nodes), bool)
    edges[graph.queries, graph.keys] = True

    mask, last = references.pyramid_mask(n_leaves, graph.n_children, n_neighbors)

    np.testing.assert_array_equal(edges, mask)
    assert graph.last_nodes.tolist() == last
