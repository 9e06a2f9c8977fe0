import os
import subprocess
import sys

import pytest
import torch

from tests.core.build import NETWORKS, batch_for, each_network, each_variant, model_for, noise
from tsformer_plugins._core.data.panel import Batch

EVERYTHING = {"n_targets": 2, "n_past": 1, "n_future": 2, "n_static": 2, "seasons": (4, 12)}


def shaken(model):
    """The model with no weight left at its zero start."""
    for seed, weights in enumerate(model.parameters()):
        weights.data += 0.1 * noise(*weights.shape, seed=seed)
    return model


@each_variant
@pytest.mark.parametrize("patch_length", [1, 5])
def test_every_input_and_every_weight_affects_the_output(network, settings, patch_length):
    model = model_for(
        network, task=EVERYTHING, patch_length=patch_length, linear_path=True, **settings
    )
    batch = batch_for(shaken(model))
    inputs = [x.requires_grad_() for x in batch[:4]]

    output = model(batch).knots
    gradients = torch.autograd.grad(output.square().sum(), [*inputs, *model.parameters()])

    assert output.shape == (3, 2, 6, 15)
    names = [*Batch._fields[:4], *dict(model.named_parameters())]
    assert [n for n, g in zip(names, gradients, strict=True) if not g.abs().sum() > 0] == []


@each_variant
def test_a_forecast_does_not_depend_on_its_batch(network, settings):
    model = model_for(network, context=96, task=EVERYTHING, **settings)
    batch = batch_for(model, 5)

    alone = model(Batch(*(x[3:4] for x in batch))).median

    torch.testing.assert_close(alone, model(batch).median[3:4])


@each_variant
@pytest.mark.parametrize(("context", "horizon"), [(1, 1), (1, 9), (9, 1)])
def test_the_smallest_shapes_train(network, settings, context, horizon):
    model = model_for(network, context=context, horizon=horizon, linear_path=True, **settings)

    point = shaken(model).train()(batch_for(model, 1)).median
    point.sum().backward()

    assert point.shape == (1, 1, horizon)
    assert all(weights.grad.isfinite().all() for weights in model.parameters())


@each_network
@pytest.mark.parametrize(("channels", "crosses"), [("independent", False), ("mixed", True)])
def test_only_mixed_channels_read_each_other(network, channels, crosses):
    model = model_for(network, task={"n_targets": 2}, channels=channels)
    batch = batch_for(model)
    before = model(batch).median[:, 0]

    batch.past_target[:, 1] = noise(3, 24, seed=5)

    assert torch.equal(model(batch).median[:, 0], before) != crosses


@each_network
def test_a_missing_value_is_not_the_mean(network):
    model = model_for(network)
    batch = batch_for(model)
    batch.past_target[..., -2] = torch.nan
    masked = model(batch).knots

    batch.past_target[..., -2] = batch.past_target.nanmean(2)

    assert masked.isfinite().all()
    assert (model(batch).knots - masked).abs().max() > 1e-3


def test_the_exported_model_serves_any_batch():
    """torch.export is slow. The ONNX tests trace the other networks."""
    task = EVERYTHING | {"fill_lag": 4}
    model = shaken(model_for(NETWORKS[1], context=96, task=task, linear_path=True))
    example = Batch(*(x.contiguous() for x in batch_for(model)))
    any_size = Batch(*[{0: torch.export.Dim("batch")}] * len(example))
    other = batch_for(model, 5)
    other.past_target[1, :, 40:70] = other.past_covariates[2, :, -9:] = torch.nan

    exported = torch.export.export(model, (example,), dynamic_shapes=(any_size,)).module()

    torch.testing.assert_close(exported(other).knots, model(other).knots)


def test_the_lstm_trains_in_bfloat16_without_avx512():
    script = """
import torch
from tests.core.build import Time2VecLSTM, batch_for, model_for
model = model_for(Time2VecLSTM, n_layers=2).float().train()
model(batch_for(model), torch.bfloat16).median.sum().backward()
assert all(weights.grad.isfinite().all() for weights in model.parameters())
"""
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", script], env=limited, check=True)


def test_imports_stay_light():
    script = """
import importlib, pkgutil, sys
import tsformer_plugins
assert not {"torch", "sktime", "darts"} & set(sys.modules)
from tsformer_plugins import _core
for module in pkgutil.walk_packages(_core.__path__, "tsformer_plugins._core."):
    importlib.import_module(module.name)
print(sorted({"torch", "sktime", "darts", "sklearn", "pytorch_lightning"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['torch']\n"


@pytest.mark.parametrize(("n_targets", "n_features"), [(3, 3), (64, 64), (200, 67)])
def test_columns_are_told_apart_by_few_features(n_targets, n_features):
    model = model_for(NETWORKS[0], task={"n_targets": n_targets, "n_future": 1})

    identity = model.static_features(batch_for(model))[0]

    assert identity.unique(dim=0).shape == (n_targets, n_features)
