from contextlib import nullcontext

import pytest
import torch

from tests.core import references
from tests.core.build import Pyraformer, assert_same_with_gradients, batch_for, model_for
from tsformer_plugins._core.networks.layers.dense import without_shortcuts


@pytest.mark.parametrize("decoder", ["linear", "attention"])
@pytest.mark.parametrize(
    "settings",
    [
        {"context": 168, "n_children": 4, "n_layers": 4},
        {"context": 720, "n_children": 6, "n_layers": 4},
        {"context": 350, "n_children": (24, 7), "n_neighbors": 5},
        {"context": 3},
    ],
)
@pytest.mark.parametrize("mode", [nullcontext, without_shortcuts], ids=["edges", "blocks"])
def test_pruned_sparse_attention_equals_the_dense_mask(decoder, settings, mode):
    model = model_for(Pyraformer, decoder=decoder, **settings)
    seen = []
    model.network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model(batch_for(model, 2))
    tokens = seen[0]
    inputs = [tokens.values.requires_grad_(), *model.network.parameters()]

    dense = references.dense_pyraformer(model.network, model.spec.settings, tokens)
    with mode():
        sparse = model.network(tokens)

    assert_same_with_gradients(sparse, dense, inputs)


def steps_without_gradient(model):
    # Global scaling, since a window's own mean would link every input to the forecast.
    batch = batch_for(model, 1)
    batch.past_target.requires_grad_()
    model(batch).median.square().sum().backward()
    return int((batch.past_target.grad == 0).sum())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("context", [1, 2, 7, 24, 96, 169, 511, 720, 2000])
@pytest.mark.parametrize("settings", [{}, {"n_layers": 1}, {"n_scales": 2}, {"patch_length": 5}])
def test_by_default_every_input_reaches_the_forecast(context, settings):
    model = model_for(Pyraformer, context=context, scaling="global", **settings)

    assert steps_without_gradient(model) == 0


def test_a_choice_that_hides_inputs_warns_with_their_count():
    with pytest.warns(UserWarning, match="of the 720 context steps cannot affect") as caught:
        model = model_for(Pyraformer, context=720, n_children=4, n_layers=4, scaling="global")

    assert int(str(caught[0].message).split()[0]) == steps_without_gradient(model) > 300


@pytest.mark.parametrize("decoder", ["linear", "attention"])
def test_attention_masks_grow_linearly(decoder):
    def mask_size(context):
        model = model_for(Pyraformer, context=context, decoder=decoder)
        return sum(b.numel() for name, b in model.named_buffers() if name.endswith("mask"))

    assert mask_size(16_384) < 200 * 2 * 16_384 < 16_384**2 / 20


def test_future_covariates_reach_every_step_of_strategy_one():
    model = model_for(Pyraformer, task={"n_future": 1})
    torch.nn.init.ones_(model.readout.output.weight)
    batch = batch_for(model, 1)

    jacobian = torch.autograd.functional.jacobian(
        lambda x: model(batch._replace(future_covariates=x)).median, batch.future_covariates
    )

    assert jacobian.squeeze().diagonal().abs().min() > 0
