"""Every way into a darts forecast meets in the core's roll-out."""

import numpy as np
import pandas as pd
import pytest
from darts.utils.data import SequentialTorchInferenceDataset
from darts.utils.data.torch_datasets.utils import _batch_collate_fn_predict

from tests.helpers import as_darts, small, wave
from tsformer_plugins._core.data.columns import Columns
from tsformer_plugins._core.model.fitted import Calibration
from tsformer_plugins.darts import PyraformerModel

Y = as_darts(pd.concat({"a": wave(), "b": 100 * wave(period=8)}, axis=1))
PAST, FUTURE = (as_darts(wave(200, period=n).rename(name)) for n, name in ((5, "p"), (7, "f")))
LENGTHS = {"input_chunk_length": 24, "output_chunk_length": 6}


class Custom(SequentialTorchInferenceDataset):
    """To the model, a dataset whose samples could be anything."""


@pytest.fixture(scope="module")
def fitted():
    return small(PyraformerModel).fit(Y, PAST, FUTURE)


@pytest.mark.parametrize("kind", [SequentialTorchInferenceDataset, Custom])
@pytest.mark.parametrize("n", [4, 15])
def test_a_dataset_forecasts_like_predict(fitted, kind, n):
    [found] = fitted.predict_from_dataset(n, kind(Y, PAST, FUTURE, n=n, **LENGTHS))

    assert found == fitted.predict(n)


def test_a_datasets_components_are_matched_by_name(fitted):
    swapped = SequentialTorchInferenceDataset(Y[["b", "a"]], PAST, FUTURE, n=6, **LENGTHS)

    assert fitted.predict_from_dataset(6, swapped)[0] == fitted.predict(6)[["b", "a"]]


def test_a_window_without_a_schema_follows_the_training_data(fitted):
    expected = fitted.predict(6).values()
    batch = _batch_collate_fn_predict([Custom(Y, PAST, FUTURE, n=6, **LENGTHS)[0]])

    found, _, _ = fitted.model.eval().predict_step(
        batch.replace(series_schema=None, pred_time=None), 0
    )

    np.testing.assert_allclose(found[0, 0].detach(), expected, rtol=1e-6)


def test_roll_size_feeds_back_that_many_steps(fitted):
    series = Y
    for kept in (2, 2, 2, 1, 6):
        series = series.append(fitted.predict(6, series)[:kept])

    found = fitted.predict(13, roll_size=2)

    np.testing.assert_allclose(found.values(), series[len(Y) :].values(), rtol=1e-6)


@pytest.mark.parametrize("duration", [{}, {"n_epochs": 1}])
def test_the_fitted_core_is_whole_and_survives_its_state_dict(duration, tmp_path):
    first, second = small(PyraformerModel, **duration).fit(Y, PAST, FUTURE), small(PyraformerModel)
    first.save(tmp_path / "model.pt")

    second.load_weights(str(tmp_path / "model.pt"))

    core = second.model.core
    assert core.columns == Columns(("a", "b"), ("p",), ("f",))
    assert core.calibration == first.model.core.calibration != Calibration()
    assert second.training_history().equals(first.training_history())
