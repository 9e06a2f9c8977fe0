import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.core.build import noise
from tsformer_plugins._core.scaling import FixedScaler, fill_gaps, standardise


def test_statistics_skip_missing_values_and_keep_a_small_signal():
    scaled = standardise(1e9 + torch.tensor([1, torch.nan, 3], dtype=torch.float64))

    assert scaled.normalised.tolist() == [-1, 0, 1]
    assert (scaled.loc.item(), scaled.scale.item()) == (1e9 + 2, 1)


def test_rounding_error_is_not_mistaken_for_a_signal():
    scaled = standardise(torch.full((49,), 0.1, dtype=torch.float64))

    assert scaled.scale == 0
    assert not scaled.normalised.any()


def test_fixed_statistics_survive_a_cast_to_float32():
    values, scaler = 1e9 + noise(2, 50), FixedScaler(2)
    scaler.fit(values)

    torch.testing.assert_close(scaler.float()(values[None])[0][0], standardise(values)[0])


@given(st.lists(st.booleans(), min_size=1, max_size=30), st.integers(1, 7))
def test_gaps_are_filled_from_the_same_phase(observed, lag):
    values = (1 + np.arange(len(observed))) * observed
    expected = []
    for t in range(len(values)):
        search = [*range(t, -1, -lag), *range(t, len(values), lag)]
        expected.append(next((values[s] for s in search if observed[s]), 0))

    assert fill_gaps(torch.tensor(values), torch.tensor(observed), lag).tolist() == expected
