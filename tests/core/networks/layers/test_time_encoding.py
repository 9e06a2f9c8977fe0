import math

import pytest
import torch

from tests.core.build import Time2VecLSTM, spec_for
from tsformer_plugins._core.data.task import Task
from tsformer_plugins._core.networks.layers.time_encoding import (
    MONOTONIC,
    PERIODIC,
    Calendar,
    Time2Vec,
)


def time2vec(**settings):
    layer = Time2Vec(spec_for(Time2VecLSTM, n_frequencies=2, **settings))
    layer.start.fill_(0.125)
    return layer


def at(*times):
    return torch.tensor(times, dtype=torch.float64)[None, None]


def test_it_is_the_sine_of_a_linear_function_of_time():
    layer = time2vec().double()
    layer.slope.data += 0.7
    time = at(*range(100))

    phases = math.tau * layer.frequencies() * (time.mT - 50) + layer.bias[:2]

    torch.testing.assert_close(layer(time)[..., :2], phases.sin())
    torch.testing.assert_close(layer(time)[0, :, 2].diff(n=2), torch.zeros(98).double())
    assert layer(time)[0, 99, 2] > layer(time)[0, 0, 2]


@pytest.mark.parametrize("function", PERIODIC)
def test_the_phase_is_kept_a_billion_steps_on(function):
    near, far = time2vec(time2vec_function=function)(at(3, 3 + 8e9))[0, :, :2]

    torch.testing.assert_close(near, far)


@pytest.mark.parametrize("function", ["sine", *MONOTONIC])
def test_no_feature_grows_after_the_training_span(function):
    layer = time2vec(time2vec_function=function)
    layer.slope.data[-1] = 1

    assert layer(at(1e9)).abs().max() <= max(layer(at(100)).abs().max(), 1)


def test_the_triangle_and_the_sawtooth():
    phases = math.tau * torch.tensor([0, 0.25, 0.5, 0.75])

    assert PERIODIC["triangle"](phases).tolist() == pytest.approx([0, 1, 0, -1], abs=1e-6)
    assert PERIODIC["modulo"](phases).tolist() == pytest.approx([-1, -0.5, 0, 0.5], abs=1e-6)


def test_the_linear_term_can_be_switched_off():
    assert time2vec(time2vec_linear_term=False)(at(1)).shape == (1, 1, 2)


def test_calendar_features_are_two_harmonics_of_each_phase():
    features = Calendar(Task(context_length=1, horizon=1, cycles=("day",)))(
        torch.tensor([[[7.0], [0.25]]])
    )

    assert features.flatten().tolist() == pytest.approx([1, 0, 0, -1], abs=1e-6)
