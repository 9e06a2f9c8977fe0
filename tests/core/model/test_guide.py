"""The guide's parts, against plain forms and known answers."""

import numpy as np
import pytest
import torch

from tests.core.build import noise
from tsformer_plugins._core.config import spec
from tsformer_plugins._core.model.guide import GATES, LONG, MEDIUM, follow, read
from tsformer_plugins._core.model.regression import solve, window_slopes
from tsformer_plugins._core.model.seasonal import (
    REFERENCES,
    by_phase,
    latest_by_phase,
    moving_level,
)

STEPS = torch.arange(1, 11)


@pytest.mark.parametrize("period", [1, 4, 40])
def test_fading_means_by_phase_equal_a_plain_loop(period):
    observed = (noise(30, seed=1) > -0.5).double()
    values = noise(30) * observed

    found = by_phase(values[None, None], observed[None, None], period, (0.7,), STEPS[None])

    expected = []
    for time in range(40):
        earlier = [t for t in range(min(time, 30)) if (time - t) % period == 0][::-1]
        weights = observed[earlier] * 0.7 ** torch.arange(len(earlier)).double()
        expected.append((weights @ values[earlier] / weights.sum()).nan_to_num())
    np.testing.assert_allclose(torch.cat([found.past, found.future], 2)[0, 0], expected, atol=1e-9)


@pytest.mark.parametrize("period", [1, 7, 150])
def test_the_latest_means_by_phase_equal_the_running_ones(period):
    observed = (noise(2, 100, seed=1) > -0.5).double()
    values, steps = noise(2, 100) * observed, torch.arange(-5, 200).expand(2, -1)

    running = by_phase(values[:, None], observed[:, None], period, (0.9,), steps)

    expected = running.future[:, 0], running.future_weight[:, 0]
    torch.testing.assert_close(latest_by_phase(values, observed, period, 0.9, steps), expected)


@pytest.mark.parametrize("late_start", [0, 9])
def test_the_moving_level_of_a_season_on_a_line_is_the_line(late_start):
    time = torch.arange(40).double()
    observed = (time >= late_start).double()
    values = (0.5 * time + torch.tensor([3.0, -1, 0, -2])[time.long() % 4]) * observed

    level = moving_level(values[None], observed[None], 4)[0]

    torch.testing.assert_close(level[late_start:], 0.5 * time[late_start:])


def reading_of(values, seasons):
    ones, nothing = torch.ones_like(values), torch.zeros(1, 10).double()
    return read(values, ones, -torch.inf * ones[:, :1], nothing, seasons, STEPS[None])


@pytest.mark.parametrize("seasons", [(), (4,), (4, 12)])
def test_the_spec_knows_the_readings_sizes(seasons):
    reading, _ = reading_of(noise(1, 30), seasons)

    sizes = reading.channels.shape[1], reading.statistics.shape[1], reading.steps.shape[2]

    assert sizes == (spec.GUIDE_CHANNELS, spec.GUIDE_STATISTICS, spec.GUIDE_STEP_FEATURES)


@pytest.mark.parametrize("name", REFERENCES[5:8])
def test_a_reference_of_the_long_season_repeats_it(name):
    series = noise(12)[torch.arange(70) % 12]
    _, guide = reading_of(series[None, :60], (4, 12))
    gates = torch.zeros(1, 10, sum(GATES)).double()
    gates[..., REFERENCES.index(name)] = gates[..., GATES[0]] = 20  # and the last level
    gates[..., sum(GATES[:2]) : sum(GATES[:3])] = -20  # and no trend

    torch.testing.assert_close(follow(guide, gates, STEPS)[0], series[60:], atol=0.05, rtol=0)


def test_a_spike_moves_the_plain_levels_but_not_the_steady_ones():
    values = 0.1 * noise(1, 200)
    values[0, -10] = 20

    levels = reading_of(values, ())[1].levels[0, 0]

    assert levels[MEDIUM] > 0.6
    assert levels[LONG + 1 :].abs().max() < 0.1


def test_conjugate_gradients_solve_the_system():
    root, right, penalty = noise(3, 20, 5), noise(3, 5, 1, seed=1), noise(3, 5, 1, seed=2).abs()
    gram = root.mT @ root

    expected = torch.linalg.solve(gram + torch.diag_embed(penalty[..., 0]), right)

    torch.testing.assert_close(solve(gram, penalty, right, 0 * right), expected)


def test_slopes_survive_a_season_a_trend_and_an_outlier_and_noise_gets_none():
    known, time = noise(1, 3, 300), torch.arange(300)
    target = 2 * known[:, :1] - known[:, 1:2] + 9 * (time % 7 == 0) + 0.1 * time
    target += 0.3 * noise(300, seed=4)
    target[..., 100] = 1e4

    slopes = window_slopes(target, known, 7).flatten()

    assert slopes.tolist() == pytest.approx([2, -1, 0], abs=0.06)
    assert abs(slopes[2]) < 0.005
