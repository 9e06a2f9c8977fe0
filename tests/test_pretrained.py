"""When the shipped weights are used, and what a fit does to them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter

from tests.helpers import (
    each_estimator,
    each_forecaster,
    each_framework,
    error,
    fit,
    panel,
    predict,
    wave,
)
from tsformer_plugins._core.pretrained import weights
from tsformer_plugins.sktime import InformerForecaster, PyraformerForecaster, Time2VecLSTMForecaster


def unchanged(fitted):
    """The names of the weights that are still the shipped ones."""
    model = fitted._fitted_model()
    shipped = weights.shipped(model.spec.network)
    own = weights.general_weights(model)
    return {n for n in own if torch.equal(own[n][tuple(map(slice, shipped[n].shape))], shipped[n])}


@each_forecaster
@pytest.mark.parametrize("memory", [0, 0.5, 0.95])
def test_the_network_reads_from_the_context_how_long_shocks_last(forecaster, memory):
    shocks = np.random.default_rng(0).normal(size=(80, 200))
    values = lfilter([1], [1, -memory], shocks)
    y = panel({i: pd.Series(own) for i, own in enumerate(values)})

    found = forecaster(max_steps=0, nonnegative=False).fit(y, fh=[1]).predict()["y"]

    assert np.polyfit(values[:, -1], found, 1)[0] == pytest.approx(memory, abs=0.25)


@each_estimator
def test_no_steps_forecast_with_the_shipped_weights(estimator):
    y = wave(156)
    fitted = fit(estimator, y[:150], context=96, max_steps=0)

    assert unchanged(fitted) == set(weights.general_weights(fitted._fitted_model()))
    assert error(predict(fitted), y[150:]) < 0.1
    assert fitted.get_fitted_params()["pretrained"] is True


@each_framework
def test_a_fit_tunes_the_readout_and_leaves_the_network(estimator):
    x = pd.Series(np.random.default_rng(0).normal(size=406), wave(406).index, name="x")

    same = unchanged(fit(estimator, x[:400].abs().rename("y"), future=x, max_steps=30))

    assert any(name.startswith("network") for name in same)
    assert not any(name.startswith("readout") for name in same)


@each_forecaster
@pytest.mark.parametrize(("context", "horizon"), [(2, 1), (37, 300), (3000, 5)])
def test_the_weights_serve_any_context_and_horizon(forecaster, context, horizon):
    y = wave(700 + horizon, period=24)

    fitted = fit(forecaster, y[:700], context=context, horizon=horizon, max_steps=0)

    assert fitted.get_fitted_params()["pretrained"] is True
    assert error(predict(fitted, horizon), y[700:]) < 0.5


@pytest.mark.parametrize(
    ("forecaster", "settings"),
    [
        (InformerForecaster, {"d_model": 16}),
        (InformerForecaster, {"attention": "full"}),
        (PyraformerForecaster, {"decoder": "linear"}),
        (PyraformerForecaster, {"channels": "mixed"}),
        (Time2VecLSTMForecaster, {"linear_path": False}),
        (Time2VecLSTMForecaster, {"cell": "tlstm1"}),
    ],
)
def test_settings_that_do_not_fit_train_from_scratch_or_are_refused(forecaster, settings):
    assert (
        fit(forecaster, wave(), max_steps=0, **settings).get_fitted_params()["pretrained"] is False
    )
    with pytest.raises(ValueError, match=f"do not fit {next(iter(settings))}="):
        fit(forecaster, wave(), pretrained=True, **settings)


def test_irregular_time_trains_from_scratch():
    y = wave(200).sample(120, random_state=0).sort_index()
    y.index += pd.to_timedelta(np.random.default_rng(0).integers(0, 3000, 120), "s")

    assert fit(Time2VecLSTMForecaster, y, max_steps=0).get_fitted_params()["pretrained"] is False
    with pytest.raises(ValueError, match="irregular"):
        fit(Time2VecLSTMForecaster, y, pretrained=True)


@each_framework
def test_a_saved_model_holds_all_its_weights(estimator, monkeypatch):
    fitted = fit(estimator, wave())
    saved = pickle.dumps(fitted)

    monkeypatch.setattr(weights, "shipped", None)

    np.testing.assert_array_equal(predict(pickle.loads(saved)), predict(fitted))


def test_the_papers_mechanisms_are_at_work_by_default():
    informer, pyraformer = (
        forecaster(max_steps=0).fit(wave(1000), fh=[1])._model.network
        for forecaster in (InformerForecaster, PyraformerForecaster)
    )

    assert (informer.n_past, informer.encoders[0][0].n_active) == (64, 15)
    assert (pyraformer.n_leaves, pyraformer.coarsening.n_children) == (64, (4, 4, 4))
