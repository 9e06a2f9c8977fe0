import pytest
import torch

from tests.core.build import Pyraformer, noise, spec_for
from tsformer_plugins._core.networks.pyraformer.coarsening import Coarsening
from tsformer_plugins._core.networks.pyraformer.pyramid_graph import PyramidGraph


def coarsening(kind, n_leaves, n_children):
    spec = spec_for(Pyraformer, coarsening=kind)
    return Coarsening(spec, PyramidGraph(n_leaves, n_children, 3)).double()


@pytest.mark.parametrize(("kind", "parents"), [("max", [2, 5, 10]), ("average", [1, 4, 9])])
def test_pooling_reads_the_newest_children_of_the_last_parent(kind, parents):
    leaves = torch.arange(11.0)[None, :, None]

    assert coarsening(kind, 11, [3])(leaves).flatten().tolist() == [*range(11), *parents]


@pytest.mark.parametrize("kind", ["bottleneck", "convolution", "average"])
def test_the_newest_leaf_reaches_the_top(kind):
    leaves = noise(1, 47, 8).requires_grad_()

    coarsening(kind, 47, [4, 3])(leaves)[0, -1].square().sum().backward()

    assert leaves.grad[0, -1].abs().sum() > 0
