"""Timing, memory and a core model that is ready to step. Needs neither framework."""

import itertools
import statistics
import time

import numpy as np
import torch

from tsformer_plugins._core.config.settings import TrainingSettings
from tsformer_plugins._core.data.clock import Clock
from tsformer_plugins._core.data.series import SeriesSet
from tsformer_plugins._core.data.windows import Windows
from tsformer_plugins._core.networks.informer.network import Informer
from tsformer_plugins._core.networks.pyraformer.network import Pyraformer
from tsformer_plugins._core.networks.time2vec_lstm.network import Time2VecLSTM
from tsformer_plugins._core.rollout import forecast_batches
from tsformer_plugins._core.training import losses
from tsformer_plugins._core.training.loop import Stepper
from tsformer_plugins._core.training.start import model_for_data
from tsformer_plugins._core.training.state import Training

NETWORKS = {network.__name__: network for network in (Informer, Pyraformer, Time2VecLSTM)}


def seconds(call):
    start = time.perf_counter()
    call()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def side_by_side(*calls, budget=4.0, warm_up=2, rounds=5):
    """The median seconds of each call. They take turns, so that a busy machine slows all alike."""
    for _, call in itertools.product(range(warm_up), calls):
        seconds(call)
    times = []
    while len(times) < rounds or sum(map(sum, times)) < budget:
        times.append([seconds(call) for call in calls])
    return [statistics.median(column) for column in zip(*times, strict=True)]


def peak_megabytes(call):
    """The most tensor memory that `call` holds at once on the CPU."""
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    return np.cumsum([e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]).max() / 1e6


def noisy_wave(*shape):
    """Values of `shape`, with time on the last axis."""
    return np.sin(np.arange(shape[-1]) * np.pi / 12) + np.random.default_rng(0).normal(
        0, 0.3, shape
    )


class Core:
    """A whole model on one series. `step` is the very step that `fit` takes: it gathers the
    windows, scales them, and includes the linear path, clipping, AdamW and the weight average."""

    def __init__(self, name, context, horizon, batch=32, device="cpu", precision=None, **settings):
        length = context + horizon + 2048 + 3 * context
        target = noisy_wave(1, length)
        data = SeriesSet(
            lengths=np.array([length]),
            ticks=np.arange(length),
            target=target,
            covariates=target[:0],
            clock=Clock("integer", 1, 0),
        )
        network = NETWORKS[name]
        settings = network.Settings(**settings)
        self.model = model_for_data(network, settings, data, 0, context, horizon).to(device)
        task = self.model.spec.task
        self.windows = Windows(data.to_panel(task), task, by_column=True).to(device)
        recipe = TrainingSettings(batch_size=batch, max_steps=10**6, validation_fraction=0)
        training = Training(self.model, recipe, self.windows, losses.Loss(), 0)
        training.windows = self.windows  # as in a fit of too many windows to read ahead
        self.stepper = Stepper(training, 1e-4, precision, 0)
        self.described = training.next_round()[0]

    def step(self):
        self.stepper(self.described)

    def predict(self):
        origins = self.described[:, 0].cpu()
        horizon = self.model.spec.task.horizon
        return list(forecast_batches(self.model.eval(), self.windows.panel, origins, horizon))
