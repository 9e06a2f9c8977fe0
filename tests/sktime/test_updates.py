"""Updating, pretraining and rolling forecasts."""

import copy
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from sktime.forecasting.base import BaseForecaster
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.split import ExpandingWindowSplitter, SingleWindowSplitter, SlidingWindowSplitter
from sktime.transformations.exponent import ExponentTransformer

from tests.helpers import FH, each_forecaster, error, fit, one_forecaster, panel, small, wave
from tsformer_plugins._core.training import fitting
from tsformer_plugins.sktime import PyraformerForecaster

Y = wave(200)


def weights(fitted):
    return torch.nn.utils.parameters_to_vector(fitted._model.parameters())


@each_forecaster
@pytest.mark.parametrize("update_params", [False, True])
def test_update_moves_the_cutoff_and_trains_only_if_asked(forecaster, update_params):
    fitted = fit(forecaster, Y[:150])
    before = weights(fitted)

    result = fitted.update(Y[140:173], update_params=update_params).predict(FH)

    assert result.index.equals(Y.index[173:179])
    assert error(result, Y[173:179]) < 0.1
    assert torch.equal(weights(fitted), before) != update_params


@one_forecaster
@pytest.mark.parametrize("failure", ["bad data", "interrupt"])
def test_a_failed_update_changes_nothing(forecaster, failure, monkeypatch):
    fitted = fit(forecaster, Y[:150])
    before, train = fitted.predict(FH), fitting.run

    def interrupted(*arguments):
        train(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "run", interrupted)
    with pytest.raises(KeyboardInterrupt if failure == "interrupt" else ValueError):
        fitted.update(Y[150:] if failure == "interrupt" else Y[150:].to_frame("other"))

    assert fitted.cutoff[0] == Y.index[149]
    pd.testing.assert_series_equal(fitted.predict(FH), before)


@one_forecaster
@pytest.mark.parametrize(
    "cv",
    [
        ExpandingWindowSplitter([1, 3, 8], initial_window=4, step_length=5),
        ExpandingWindowSplitter([2], initial_window=30),
        SlidingWindowSplitter([1, 2], window_length=3, step_length=7),
    ],
)
@pytest.mark.parametrize("shape", ["series", "frame"])
def test_batched_update_predict_equals_sktimes_loop(forecaster, cv, shape):
    y = Y if shape == "series" else pd.DataFrame({"a": Y, "b": 2 * Y})
    X = None if shape == "series" else wave(220, period=5).to_frame("x")
    fitted = small(forecaster).fit(y[:150], X)
    looped = BaseForecaster._predict_moving_cutoff(copy.deepcopy(fitted), y[150:], cv, X, False)

    batched = fitted.update_predict(y[150:], cv, X, update_params=False)

    same = pd.testing.assert_series_equal if batched.ndim == 1 else pd.testing.assert_frame_equal
    same(batched, looped, check_freq=False, rtol=1e-6)
    assert fitted.cutoff[0] == Y.index[149]


def test_update_predict_can_keep_the_new_cutoff():
    fitted = fit(PyraformerForecaster, Y[:150])
    cv = ExpandingWindowSplitter([1, 2], initial_window=4)

    result = fitted.update_predict(Y[150:], cv, update_params=False, reset_forecaster=False)

    np.testing.assert_allclose(fitted.predict(), result.iloc[-2:, -1], rtol=1e-6)


def pretrained(forecaster):
    """Without the linear path, an untrained network forecasts nothing of use."""
    corpus = panel({i: wave(100, seed=i)[i:] * (i + 1) for i in range(12)})
    return small(
        forecaster, linear_path=False, max_steps=150, d_model=16, learning_rate=0.02
    ).pretrain(corpus)


@each_forecaster
def test_pretraining_serves_a_new_series_with_or_without_training(forecaster):
    new, model = (1000 * wave(36, seed=99)).rename("new"), pretrained(forecaster)

    untouched = sklearn.clone(model).set_params(max_steps=0).fit(new[:30])
    tuned = model.clone().set_params(max_steps=20).fit(new[:30])

    assert error(untouched.predict(FH), new[30:]) < 200
    assert error(tuned.predict(FH), new[30:]) < 200
    assert not torch.equal(weights(tuned), weights(untouched))
    assert torch.equal(weights(tuned.set_params(max_steps=0).fit(new[:30])), weights(untouched))
    assert pickle.loads(pickle.dumps(model)).state == "pretrained"


@one_forecaster
def test_a_search_keeps_the_pretraining_or_refuses(forecaster):
    model, cv = pretrained(forecaster), SingleWindowSplitter(FH)
    pipeline = ExponentTransformer(1) * model

    for estimator, name in ((model, "max_steps"), (pipeline, f"{forecaster.__name__}__max_steps")):
        search = ForecastingGridSearchCV(estimator, cv, {name: [0, 1]}).fit(wave(40))
        assert search.cv_results_.filter(like="mean_test").max(axis=None) < 0.02
    with pytest.raises(ValueError, match=r"\['d_model'\] would discard the pretrained weights"):
        ForecastingGridSearchCV(model, cv, {"d_model": [4, 8]}).fit(wave(40))


@each_forecaster
def test_fitted_params_have_the_derived_settings_and_the_history(forecaster):
    params = forecaster(max_steps=20).fit(wave(600), fh=FH).get_fitted_params()

    assert (params["context_length"], params["horizon"], params["season"]) == (672, 6, 24)
    assert (params["pretrained"], params["patch_length"]) == (True, 16)
    assert params["calendar_cycles"] == ("day", "week")
    assert 0 < params["history"].index[-1] <= 20


@each_forecaster
def test_two_threads_fit_as_one_does(forecaster):
    def fitted_weights(seed):
        return weights(fit(forecaster, Y, max_steps=40, random_state=seed))

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(fitted_weights, [1, 2, 1, 2]))

    assert all(map(torch.equal, together, [fitted_weights(1), fitted_weights(2)] * 2))


@one_forecaster
def test_a_hundred_rounds_do_not_grow_memory(forecaster):
    model = small(forecaster, max_steps=1, d_model=4, linear_path=False, context=4, horizon=2)

    def live_after(n_rounds):
        for _ in range(n_rounds):
            model.fit(Y[:30]).predict([1])
        gc.collect()
        objects = gc.get_objects()
        return len(objects), sum(type(o) is torch.Tensor for o in objects)

    (objects, tensors), (objects_later, tensors_later) = live_after(80), live_after(100)

    assert tensors_later <= tensors
    assert objects_later < objects + 100
