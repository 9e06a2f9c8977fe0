from contextlib import nullcontext

import pytest
import torch

from tests.core import references
from tests.core.build import Informer, assert_same_with_gradients, noise, spec_for
from tsformer_plugins._core.networks.informer import prob_sparse
from tsformer_plugins._core.networks.informer.prob_sparse import ProbSparseAttention
from tsformer_plugins._core.networks.layers.dense import without_shortcuts

both_masks = pytest.mark.parametrize("causal", [False, True])


def attention(n_tokens, causal=False, **settings):
    return ProbSparseAttention(spec_for(Informer, **settings), n_tokens, causal).double().eval()


@both_masks
def test_with_all_queries_selected_it_is_full_attention(causal):
    layer, x = attention(30, causal, factor=100), noise(3, 30, 8).requires_grad_()
    full = references.attend(layer, x, x, references.causal(30) if causal else None)

    assert_same_with_gradients(layer(x), layer.merge(x, full), [x, *layer.parameters()])
    torch.testing.assert_close(layer._attend_sparsely(x, 0), layer.merge(x, full))


@both_masks
@pytest.mark.parametrize("skip", [0, 17])
@pytest.mark.parametrize("mode", [nullcontext, without_shortcuts])
def test_it_equals_the_textbook_form(causal, skip, mode):
    layer, x = attention(60, causal, factor=2, d_head=3), noise(3, 60, 8).requires_grad_()

    plain = references.prob_sparse(layer, x)[:, skip:]
    with mode():
        found = layer(x, skip)

    assert layer.n_active == len(layer.key_sample) == 10
    assert_same_with_gradients(found, plain, [x, *layer.parameters()])


def test_a_long_sequence_equals_the_textbook_form(monkeypatch):
    monkeypatch.setattr(prob_sparse, "FUSED_FROM", 60)
    layer, x = attention(60, factor=2), noise(3, 60, 8).requires_grad_()

    assert_same_with_gradients(layer(x), references.prob_sparse(layer, x), [x, *layer.parameters()])


def test_the_key_sample_is_redrawn_in_training_only():
    layer, x = attention(60, factor=1), noise(2, 60, 8)

    assert torch.equal(layer(x), layer(x))
    assert not torch.equal(layer.train()(x), layer(x))


def test_the_key_sample_is_not_evenly_strided():
    assert len(attention(720).key_sample.sort().values.diff().unique()) > 5
