import pytest
import torch
from torch.nn import functional as F

from tests.core.build import Informer, assert_same_with_gradients, batch_for, model_for, noise
from tsformer_plugins._core.networks.informer.network import Distilling


def test_distilling_is_convolution_norm_elu_and_pooling():
    layer, x = Distilling(8).double(), noise(2, 13, 8).requires_grad_()

    plain = F.max_pool1d(F.elu(layer.norm(layer.convolution(x))).mT, 3, 2, padding=1).mT

    assert plain.shape == (2, 7, 8)
    assert_same_with_gradients(layer(x), plain, [x, *layer.parameters()])


@pytest.mark.parametrize(("distil", "lengths"), [(True, [24, 24, 24]), (False, [96, 48, 24])])
def test_stacks_read_the_latest_halves_and_end_at_one_length(distil, lengths):
    model = model_for(Informer, context=96, n_layers=3, stacks=3, distil=distil)
    seen = []
    for stack in model.network.encoders:
        stack.register_forward_hook(lambda _, inputs, output: seen.append((inputs[0], output)))

    model(batch_for(model))

    assert [output.shape[1] for _, output in seen] == lengths
    assert torch.equal(seen[1][0], seen[0][0][:, 48:])
    assert torch.equal(seen[2][0], seen[0][0][:, 72:])


def test_skipping_the_start_token_in_the_last_layer_changes_nothing():
    layer = model_for(Informer, context=40, label_length=20, factor=1).network.decoder[0]
    x, memory = noise(2, 26, 8).requires_grad_(), noise(2, 10, 8, seed=1)

    assert_same_with_gradients(layer(x, memory, 20), layer(x, memory, 0)[:, 20:], [x])


def test_the_decoder_reads_the_start_token_and_then_zeros():
    model = model_for(Informer, label_length=5)
    seen = []
    model.network.decoder_embedding.register_forward_pre_hook(lambda _, x: seen.append(x[0]))
    batch = batch_for(model)

    model(batch)

    torch.testing.assert_close(seen[0][:, :5, 0], model.prepare(batch)[1].channels[:, 0, 0, -5:])
    assert seen[0][:, 5:].shape[1] == 6
    assert not seen[0][:, 5:].any()
