import numpy as np
import pytest

from tests.core.build import series_set
from tsformer_plugins._core.data.spectrum import spectral_peaks


def test_peaks_come_strongest_first_despite_a_trend_and_gaps():
    rng, t = np.random.default_rng(0), np.arange(2000)
    values = np.sin(2 * np.pi * t / 7) + 2 * np.sin(2 * np.pi * t / 24.84) + 0.01 * t
    values += rng.normal(size=len(t))
    values[rng.random(len(t)) < 0.2] = np.nan

    assert 1 / spectral_peaks(series_set(values), 8) == pytest.approx([24.84, 7], rel=1e-3)


@pytest.mark.parametrize("kind", [np.asarray, np.cumsum, np.zeros_like])
def test_noise_has_no_peak(kind):
    values = kind(np.random.default_rng(0).normal(size=3000))

    assert len(spectral_peaks(series_set(values), 8)) == 0
