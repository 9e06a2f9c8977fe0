"""Core objects for tests, made without either framework."""

import numpy as np
import pytest
import torch

from tsformer_plugins._core.data.clock import Clock
from tsformer_plugins._core.data.earlier import running
from tsformer_plugins._core.data.panel import Batch
from tsformer_plugins._core.data.series import SeriesSet
from tsformer_plugins._core.data.task import Task
from tsformer_plugins._core.model.whole import ForecastModel
from tsformer_plugins._core.networks.base import make_spec
from tsformer_plugins._core.networks.informer.network import Informer
from tsformer_plugins._core.networks.pyraformer.network import Pyraformer
from tsformer_plugins._core.networks.time2vec_lstm.network import Time2VecLSTM

NETWORKS = [Informer, Pyraformer, Time2VecLSTM]
VARIANTS = [
    *((network, {}) for network in NETWORKS),
    *((network, {"channels": "mixed", "scaling": "global"}) for network in NETWORKS),
    (Informer, {"stacks": 3, "n_layers": 3, "n_decoder_layers": 2, "factor": 1}),
    (Informer, {"attention": "full", "distil": False, "label_length": 0}),
    (Informer, {"time_encoding": "time2vec", "d_head": 5, "n_heads": 3}),
    (Pyraformer, {"decoder": "attention", "time_encoding": "time2vec"}),
    (Pyraformer, {"n_children": (6, 4), "n_neighbors": 5, "coarsening": "convolution"}),
    (Pyraformer, {"coarsening": "max"}),
    (Pyraformer, {"coarsening": "average"}),
    (Time2VecLSTM, {"cell": "tlstm1", "time2vec_function": "triangle", "n_layers": 2}),
    (Time2VecLSTM, {"cell": "tlstm3", "time2vec_linear_term": False}),
    (Time2VecLSTM, {"time2vec_function": "relu"}),
]
each_network = pytest.mark.parametrize("network", NETWORKS)
each_variant = pytest.mark.parametrize(("network", "settings"), VARIANTS)


def spec_for(network, context=24, horizon=6, task=None, **settings):
    settings = {"d_model": 8, "dropout": 0.0, "patch_length": 1, "linear_path": False} | settings
    task = Task(context_length=context, horizon=horizon, span=100.0, **task or {})
    return make_spec(network, network.Settings(**settings), task, 0)


def model_for(network, **arguments):
    """A float64 model in evaluation mode."""
    return ForecastModel(spec_for(network, **arguments)).double().eval()


def point(model, batch):
    return model.distribution(model(batch)).point


def noise(*shape, seed=0):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def batch_for(model, size=3):
    task = model.spec.task
    time = torch.arange(task.context_length + task.horizon).double().expand(size, 1, -1)
    target = noise(size, task.n_targets, task.context_length)
    return Batch(
        target,
        noise(size, task.n_past + task.n_future, task.context_length, seed=1),
        noise(size, task.n_future, task.horizon, seed=2),
        noise(size, task.n_targets, task.n_static, seed=3),
        *time.split([task.context_length, task.horizon], 2),
        running(target)[:, :, -1],
    )


def series_set(*series):
    """Series of shape [time] or [time, column], on an integer clock."""
    target = np.concatenate([np.reshape(s, (len(s), -1)) for s in series]).T.astype(float)
    return SeriesSet(
        lengths=np.array([len(s) for s in series]),
        ticks=np.concatenate([np.arange(len(s)) for s in series]),
        target=np.ascontiguousarray(target),
        covariates=target[:0],
        clock=Clock("integer", 1, 0),
    )


def assert_same_with_gradients(fast, plain, inputs):
    """Two results agree, and so do their gradients for `inputs`."""
    torch.testing.assert_close(fast, plain, atol=1e-10, rtol=1e-8)
    direction = noise(*fast.shape, seed=9)
    gradients = (
        torch.autograd.grad(result, inputs, direction, retain_graph=True, materialize_grads=True)
        for result in (fast, plain)
    )
    torch.testing.assert_close(*gradients, atol=1e-9, rtol=1e-7)
