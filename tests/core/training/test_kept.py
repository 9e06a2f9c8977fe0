from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.core.build import Time2VecLSTM, series_set
from tsformer_plugins._core.data.windows import Windows
from tsformer_plugins._core.training import kept
from tsformer_plugins._core.training.start import model_for_data

RNG = np.random.default_rng(0)
DATA = series_set(RNG.normal(size=(70, 3)).cumsum(0), 5 + RNG.normal(size=(45, 3)))


def model_and_windows(data=DATA):
    model = model_for_data(Time2VecLSTM, Time2VecLSTM.Settings(d_model=8), data, 0, 16, 4).eval()
    for weights in model.readout.parameters():
        torch.nn.init.normal_(weights, std=0.1, generator=torch.Generator().manual_seed(0))
    task = model.spec.task
    return model, Windows(data.to_panel(task), task, model.spec.columns_interchangeable)


@pytest.mark.parametrize("n_covariates", [0, 2])
def test_kept_windows_and_their_splits_give_the_forecasts_of_plain_ones(n_covariates, monkeypatch):
    monkeypatch.setattr(kept, "windows_per_batch", lambda *_: 50)
    model, windows = model_and_windows(replace(DATA, covariates=DATA.target[:n_covariates] ** 2))
    read = kept.kept_if_repaid(model, windows, len(windows))

    assert isinstance(read, kept.KeptWindows)
    for fast, plain in zip(read.split(0.2), windows.split(0.2), strict=True):
        found, expected = (part.gather(plain.evenly_chosen(30)) for part in (fast, plain))
        torch.testing.assert_close(found[1:], expected[1:], equal_nan=True)
        torch.testing.assert_close(model(found.batch), model(expected.batch), atol=1e-4, rtol=1e-4)


def test_a_window_that_was_not_kept_is_read_anew():
    model, windows = model_and_windows()
    read, early = kept.kept_if_repaid(model, windows, np.inf), windows.describe(torch.arange(6))
    early[:, 0] -= 1

    found, expected = (model(part.gather(early).batch).knots for part in (read, windows))

    torch.testing.assert_close(found, expected)


def test_nothing_is_kept_for_a_brief_fit_or_past_the_limit(monkeypatch):
    model, windows = model_and_windows()

    assert kept.kept_if_repaid(model, windows, len(windows) - 1) is windows
    monkeypatch.setattr(kept, "MAX_BYTES", 10_000)
    assert kept.kept_if_repaid(model, windows, np.inf) is windows
