import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.core.build import noise
from tsformer_plugins._core.model.gaps import fill_gaps
from tsformer_plugins._core.model.scaling import FixedScaler, scale_robustly, standardise


def test_statistics_skip_missing_values_and_keep_a_small_signal():
    scaled = standardise(1e9 + torch.tensor([1, torch.nan, 3], dtype=torch.float64))

    assert scaled.normalised.tolist() == pytest.approx([-1, 0, 1])
    assert (scaled.loc.item(), scaled.scale.item()) == pytest.approx((1e9 + 2, 1), abs=1e-9)


def test_rounding_error_is_not_mistaken_for_a_signal():
    scaled = standardise(torch.full((49,), 0.1, dtype=torch.float64))

    assert scaled.scale == 0
    assert not scaled.normalised.any()


def test_fixed_statistics_survive_a_cast_to_float32():
    values, scaler = 1e9 + noise(2, 50), FixedScaler(2)
    scaler.fit(values)

    torch.testing.assert_close(scaler.float()(values[None])[0][0], standardise(values)[0])


def robustly(values, change=0.0, seasons=()):
    return scale_robustly(values[None], torch.tensor([[change]]).double(), seasons)


@pytest.mark.parametrize("bad", [-999, 1e12])
@pytest.mark.parametrize("places", [[199], [20, 90, 91, 150]])
def test_bad_values_are_masked_and_leave_the_scale(bad, places):
    values = noise(200)
    clean = robustly(values)
    values[places] = bad

    scaled = robustly(values)

    assert (~scaled.observed[0]).nonzero().flatten().tolist() == places
    assert scaled.scale.item() == pytest.approx(clean.scale.item(), rel=0.1)


@pytest.mark.parametrize("places", [[197, 198, 199], [95, 147]])
def test_a_run_of_far_values_and_a_seasonal_peak_are_kept(places):
    values = noise(200)
    values[places] += 100

    assert robustly(values, seasons=(52,)).observed.all()


def test_a_rare_event_in_a_flat_window_is_kept():
    values = torch.zeros(500).double().index_fill(0, torch.tensor([70]), 9.0)

    assert robustly(values).normalised.argmax() == 70


def test_a_flat_window_takes_a_scale_from_its_series():
    flat = torch.full((50,), 7.0).double()

    assert (robustly(flat).scale, robustly(flat, change=20).scale) == (0, 1)


@given(st.lists(st.booleans(), min_size=1, max_size=30).filter(any))
def test_without_a_season_gaps_are_interpolated(observed):
    time = np.arange(len(observed))
    values = np.sin(time) * observed

    filled = fill_gaps(torch.tensor(values), torch.tensor(observed))

    np.testing.assert_allclose(filled, np.interp(time, time[observed], values[observed]), atol=1e-6)


def test_long_and_trailing_gaps_are_filled_from_the_same_phase():
    values = torch.arange(40.0) % 12 + 1
    observed = torch.ones(40, dtype=torch.bool)
    observed[:3] = observed[17] = observed[21:27] = observed[38:] = False

    assert torch.equal(fill_gaps(values * observed, observed, 12), values)
