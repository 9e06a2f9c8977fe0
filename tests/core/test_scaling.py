import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.core.build import noise
from tsformer_plugins._core.model.scaling import FixedScaler, fill_gaps, standardise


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
