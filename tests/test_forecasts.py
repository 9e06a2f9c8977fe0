"""What all six estimators promise about a forecast."""

import logging
import os
import random
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from sktime.datasets import load_airline

from tests.helpers import (
    FH,
    FORECASTERS,
    MODELS,
    as_darts,
    each_estimator,
    error,
    fit,
    forecast,
    panel,
    predict,
    small,
    values,
    wave,
)

each_pair = pytest.mark.parametrize(
    ("forecaster", "model"), list(zip(FORECASTERS, MODELS, strict=True))
)


@each_estimator
def test_the_defaults_beat_seasonal_naive_on_the_airline_series(estimator):
    y = load_airline().to_timestamp()
    if estimator in MODELS:
        result = estimator(36, 12, random_state=0).fit(as_darts(y[:-12])).predict(12)
    else:
        result = estimator(random_state=0).fit(y[:-12], fh=range(1, 13)).predict()

    assert error(result, y[-12:]) < 0.6 * error(y[-24:-12], y[-12:])


@each_estimator
def test_a_forecast_far_beyond_the_horizon_stays_in_phase(estimator):
    y = wave(190)

    assert error(forecast(estimator, y[:150], n=40), y[150:]) < 0.12


@each_pair
@pytest.mark.parametrize("freq", ["h", "MS", "B"])
def test_the_same_weights_give_the_same_forecast_in_both_frameworks(forecaster, model, freq):
    y = pd.concat([wave(freq=freq), 100 * wave(freq=freq, seed=1).rename("z")], axis=1)
    x = wave(170, freq=freq, period=5).rename("x")
    ours = fit(forecaster, y, future=x, linear_path=False)
    theirs = fit(model, y, future=x, linear_path=False, random_state=1)

    theirs.model.core.load_state_dict(ours._model.state_dict())
    theirs.model.core.calibration = ours._model.calibration

    np.testing.assert_allclose(
        predict(theirs, 15, future=x[:165]), predict(ours, 15, future=x[:165]), rtol=0.02
    )
    np.testing.assert_allclose(predict(theirs, 18), predict(ours, 18), rtol=1e-6)


@each_pair
def test_both_frameworks_train_by_the_same_recipe(forecaster, model):
    ours, theirs = (fit(estimator, wave(), max_steps=45) for estimator in (forecaster, model))

    pd.testing.assert_frame_equal(ours.training_history(), theirs.training_history(), rtol=1e-4)
    np.testing.assert_allclose(predict(ours), predict(theirs), rtol=1e-5)


@each_estimator
def test_the_seed_decides_the_fit_and_predictions_repeat(estimator):
    first, again, other = (
        fit(estimator, wave(), context=64, patch_length=1, max_steps=3, random_state=seed)
        for seed in (1, 1, 2)
    )

    np.testing.assert_array_equal(predict(first), predict(first))
    np.testing.assert_array_equal(predict(first), predict(again))
    assert not np.array_equal(predict(first), predict(other))


@each_pair
def test_a_series_is_forecast_the_same_alone_or_among_a_hundred(forecaster, model):
    series = {i: wave(120, seed=i, noise=0.5) * (i + 1) for i in range(101)}
    settings = {"context": 96, "patch_length": 1, "linear_path": False}
    theirs = fit(model, series[0], **settings)
    ours = small(forecaster, **settings).fit(panel({57: series[57]}))
    alone = ours.predict(FH)

    together = ours.update(panel(series), update_params=False).predict(FH)
    crowd = theirs.predict(6, [as_darts(y) for y in series.values()])

    pd.testing.assert_frame_equal(together.loc[[57]], alone, rtol=1e-6)
    np.testing.assert_allclose(crowd[57].values(), predict(theirs, y=series[57]), rtol=1e-6)


@each_pair
def test_values_after_the_cutoff_change_nothing(forecaster, model):
    from sktime.split import ExpandingWindowSplitter

    y = wave(200)
    changed = y.where(np.arange(200) < 170, -1000.0)
    ours, theirs = fit(forecaster, y[:150]), fit(model, y[:150])
    cv = ExpandingWindowSplitter(FH, initial_window=20)

    def from_step_170(series):
        backtest = theirs.historical_forecasts(
            as_darts(series), start=170, forecast_horizon=6, retrain=False, last_points_only=False
        )
        rolling = ours.update_predict(series[150:], cv, update_params=False)
        return np.r_[values(backtest[0]), rolling.iloc[:6, 0]]

    np.testing.assert_array_equal(from_step_170(changed), from_step_170(y))
    assert error(from_step_170(y), np.tile(y[170:176], 2)) < 0.15


def global_state():
    return (
        torch.get_rng_state().tolist(),
        np.random.get_state()[1].tolist(),  # noqa: NPY002
        random.getstate(),
        torch.get_num_threads(),
        torch.get_default_dtype(),
        torch.is_grad_enabled(),
        torch.are_deterministic_algorithms_enabled(),
        torch.get_float32_matmul_precision(),
        (torch.backends.cudnn.enabled, torch.backends.cudnn.benchmark),
        logging.getLogger("pytorch_lightning").level,
    )


@each_estimator
@pytest.mark.parametrize("seed", [None, 3])
def test_a_fit_leaves_no_trace(estimator, seed, empty_folder, capfd, caplog):
    unfitted = small(estimator, random_state=seed)
    before = global_state()

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        predict(unfitted.fit(as_darts(wave()) if estimator in MODELS else wave()))

    assert global_state() == before
    assert os.listdir(empty_folder) == []
    assert [str(warning.message) for warning in caught] == []
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


@each_estimator
def test_a_verbose_fit_shows_one_bar_with_the_loss(estimator, capfd):
    if estimator in MODELS:
        small(estimator, max_steps=40).fit(as_darts(wave()), verbose=True)
    else:
        fit(estimator, wave(), max_steps=40, verbose=True)

    shown = capfd.readouterr().err

    assert shown.count("\n") == 1
    assert "100%" in shown
    assert "loss=" in shown


@each_estimator
def test_bfloat16_training_gives_a_sound_float32_model(estimator):
    y = wave(156)
    fitted = fit(estimator, y[:150], precision="bfloat16", max_steps=30)

    assert fitted._fitted_model().dtype == torch.float32
    assert error(predict(fitted), y[150:]) < 0.1
