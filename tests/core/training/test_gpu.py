"""The core on a GPU. This file needs neither framework."""

import pickle

import numpy as np
import pytest
import torch

from tests.core.build import each_network, each_variant, series_set, spec_for
from tsformer_plugins._core import saving
from tsformer_plugins._core.config.settings import Objective, TrainingSettings
from tsformer_plugins._core.data.windows import Windows
from tsformer_plugins._core.rollout import forecast_batches
from tsformer_plugins._core.training import loop, losses
from tsformer_plugins._core.training.fitting import Fitter
from tsformer_plugins._core.training.start import new_model
from tsformer_plugins._core.training.state import Training

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

TRUTH = np.sin(np.arange(412) / 2)
DATA = series_set(TRUTH[:400] + 0.05 * np.random.default_rng(0).normal(size=400))


def fit(network, precision="float32", **settings):
    training = TrainingSettings(max_steps=200, random_state=0, precision=precision)
    settings = network.Settings(patch_length=2, linear_path=False, **settings)
    return Fitter(training, Objective()).fit(network, settings, DATA, 48, 6)


def forecast(model):
    panel = DATA.to_panel(model.spec.task, (48, 12))
    [found] = forecast_batches(model, panel, torch.from_numpy(panel.layout.stops), 12)
    return found.point.cpu().numpy().ravel()


@each_variant
def test_a_model_trained_on_the_gpu_forecasts_the_same_on_the_cpu(network, settings):
    before = torch.cuda.get_rng_state()
    model = fit(network, **settings)

    loaded = saving.unpack_model(pickle.loads(pickle.dumps(saving.pack_model(model))))

    assert (model.device.type, loaded.device.type) == ("cuda", "cpu")
    assert np.abs(forecast(model) - TRUTH[400:]).mean() < 0.25
    np.testing.assert_allclose(forecast(loaded), forecast(model), atol=5e-5)
    assert torch.equal(torch.cuda.get_rng_state(), before)


@each_variant
def test_bfloat16_learns(network, settings):
    assert np.abs(forecast(fit(network, "bfloat16", **settings)) - TRUTH[400:]).mean() < 0.25


@each_network
def test_replaying_a_graph_trains_like_eager_steps(network, monkeypatch):
    graphed = forecast(fit(network))
    monkeypatch.setattr(loop, "WARM_UP_STEPS", 10**9)

    np.testing.assert_allclose(graphed, forecast(fit(network)), atol=0.02)


@each_network
def test_no_step_waits_for_the_device(network):
    model = new_model(spec_for(network, linear_path=True), DATA, 0).cuda()
    windows = Windows(DATA.to_panel(model.spec.task), model.spec.task, True).to(model.device)
    settings = TrainingSettings(max_steps=100)
    training = Training(model, settings, windows, losses.Loss(), 0)
    next_round = training.next_round

    def watched_round(*ranks):
        described = next_round(*ranks)
        # The first round captures the graph, which has to wait.
        for row in range(len(described)):
            torch.cuda.set_sync_debug_mode("error" if training.step >= 10 else "default")
            yield described[row]
        torch.cuda.set_sync_debug_mode("default")

    training.next_round = lambda *ranks: Sized(watched_round(*ranks), training.round_steps)
    loop.run(training, 1e-3, None, 0, False)

    assert training.done
    assert training.step > 20


class Sized:
    def __init__(self, items, length):
        self.items, self.length = items, length

    def __iter__(self):
        return self.items

    def __len__(self):
        return self.length
