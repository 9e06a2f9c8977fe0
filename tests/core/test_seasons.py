import numpy as np
import pandas as pd
import pytest

from tests.helpers import wave
from tsformer_plugins._core.config.seasons import follows_local_time, seasons_of
from tsformer_plugins._core.tables.grid import training_set
from tsformer_plugins._core.tables.reading import read_history


def data_of(y):
    return training_set(read_history(y.to_frame(), None))


@pytest.mark.parametrize(
    ("freq", "period", "context", "expected"),
    [
        ("h", 24, None, (24, 168)),
        ("h", 12, None, (24, 168)),
        ("h", 12, 30, (12,)),
        ("h", 7, None, (7,)),
        ("h", 12.5, None, (25,)),
        ("15min", 96, None, (96, 672)),
        ("D", 7, None, (7, 364)),
        ("B", 5, None, (5, 260)),
        ("W", 52.18, None, (52,)),
        ("MS", 6, None, (12,)),
        ("YS", 10, None, (10,)),
    ],
)
def test_seasons_are_the_calendars_unless_another_serves_better(freq, period, context, expected):
    assert seasons_of(data_of(wave(400, freq, "1800", period)), context) == expected


def test_noise_has_only_the_calendars_seasons():
    values = np.random.default_rng(0).normal(size=400)

    assert seasons_of(data_of(pd.Series(values))) == ()
    assert seasons_of(data_of(0 * wave(400, "D") + values)) == (7, 364)


@pytest.mark.parametrize("local", [True, False])
def test_a_clock_change_in_the_data_shows_which_time_they_follow(local):
    hours = pd.date_range("2024-03-20", periods=480, freq="h", tz="Europe/Berlin")
    peak = (hours if local else hours.tz_convert("UTC")).hour == 8

    assert follows_local_time(data_of(pd.Series(5.0 * peak, hours)), (24, 168)) == local
