"""What darts expects of a torch model. Its own DLinearModel runs too, as a control."""

import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries
from darts.ad import ForecastingAnomalyModel, NormScorer
from darts.dataprocessing.transformers import Scaler
from darts.metrics import mae
from darts.models import ConformalNaiveModel, DLinearModel, NaiveSeasonal, RegressionEnsembleModel
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel

from tests.helpers import MODELS, SMALL, as_darts, error, values, wave

pytestmark = pytest.mark.parametrize("model", [*MODELS, DLinearModel])

SERIES = as_darts(wave(180) - 10)
TRAIN, TEST = SERIES[:150], SERIES[150:156]
CONTROL = {
    "n_epochs": 12,
    "random_state": 0,
    "optimizer_kwargs": {"lr": 0.02},
    "pl_trainer_kwargs": {"accelerator": "cpu", "enable_progress_bar": False},
}


def settings(model, **changes):
    lengths = {"input_chunk_length": 24, "output_chunk_length": 6}
    return lengths | (CONTROL if model is DLinearModel else SMALL) | changes


def make(model, **changes):
    return model(**settings(model, **changes))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fit_and_predict(model, dtype):
    fitted = make(model).fit(TRAIN.astype(dtype))

    result = fitted.predict(20)

    assert isinstance(fitted, TorchForecastingModel)
    assert result.dtype == dtype
    assert result.time_index.equals(SERIES.time_index[150:170])
    assert error(result, SERIES[150:170]) < 0.15


def test_many_series(model):
    many = [TRAIN, 2 * SERIES[10:140]]

    first, second = make(model).fit(many).predict(6, many)

    assert error(first, TEST) < 0.15
    assert error(second, 2 * SERIES[140:146]) < 0.3


def test_all_kinds_of_covariates(model):
    noise = np.random.default_rng(0).normal(size=(180, 2))
    past, future = (TimeSeries.from_times_and_values(SERIES.time_index, n) for n in noise.T)
    y = (SERIES + future).with_static_covariates(pd.DataFrame({"size": [1.0]}))

    fitted = make(model, add_encoders={"cyclic": {"future": ["hour"]}}).fit(y[:150], past, future)

    assert fitted.supports_past_covariates
    assert fitted.uses_past_covariates
    assert fitted.uses_future_covariates
    assert fitted.uses_static_covariates
    assert error(fitted.predict(6), y[150:156]) < 0.5
    with pytest.raises(ValueError, match="future_covariates"):
        fitted.predict(6, future_covariates=future[:153])


def test_a_shifted_output_chunk(model):
    result = make(model, output_chunk_shift=5).fit(TRAIN).predict(6)

    assert result.time_index.equals(SERIES.time_index[155:161])
    assert error(result, SERIES[155:161]) < 0.15


@pytest.mark.parametrize("horizon", [4, 15])
def test_batched_historical_forecasts_equal_single_ones(model, horizon):
    fitted = make(model).fit(TRAIN)
    options = {"start": 150, "forecast_horizon": horizon, "stride": 5, "last_points_only": False}

    batched = fitted.historical_forecasts(SERIES, retrain=False, **options)

    assert fitted.supports_optimized_historical_forecasts
    assert len(batched) > 3
    for number, result in enumerate(batched):
        single = fitted.predict(horizon, SERIES[: 150 + 5 * number])
        assert result.time_index.equals(single.time_index)
        np.testing.assert_allclose(values(result), values(single), atol=1e-5)


@pytest.mark.parametrize("retrain", [False, True])
def test_backtests_and_residuals(model, retrain):
    series, scaler = 1000 + 50 * SERIES, Scaler()
    fitted = make(model).fit(scaler.fit_transform(series[:150]))
    options = {"start": 160, "forecast_horizon": 6, "stride": 12, "retrain": retrain}
    options |= {"data_transformers": {"series": scaler}, "last_points_only": False}

    forecasts = fitted.historical_forecasts(series, **options)
    score = fitted.backtest(series, metric=mae, **options)
    residuals = fitted.residuals(series, historical_forecasts=forecasts, last_points_only=False)

    assert score == pytest.approx(np.abs([values(r) for r in residuals]).mean(), rel=0.3)
    assert score < 10


def test_untrained_model_and_gridsearch(model):
    fitted = make(model).fit(TRAIN)
    grid = {name: [value] for name, value in settings(model).items()} | {
        "input_chunk_length": [1, 24]
    }

    fresh = fitted.untrained_model()
    _, best, score = model.gridsearch(grid, TRAIN, val_series=TEST, metric=mae)

    assert not fresh.model_created
    assert fresh.fit(TRAIN).predict(6) == fitted.predict(6)
    assert best["input_chunk_length"] == 24
    assert score == pytest.approx(mae(TEST, fitted.predict(6)))


@pytest.mark.parametrize("clean", [False, True])
def test_save_load_and_load_weights(model, clean, empty_folder):
    fitted = make(model).fit(TRAIN)
    fitted.save("model.pt", clean)
    loaded, weighted = model.load("model.pt"), make(model)
    weighted.load_weights("model.pt")

    assert loaded.predict(9, TRAIN) == weighted.predict(9, TRAIN) == fitted.predict(9)


def test_checkpoints_restore_and_resume(model, tmp_path):
    budget = {} if model is DLinearModel else {"max_steps": 70}
    folder = {"model_name": "run", "work_dir": str(tmp_path)}
    fitted = make(model, save_checkpoints=True, **folder, **budget).fit(
        TRAIN, val_series=SERIES[120:]
    )

    last, best = (model.load_from_checkpoint(best=flag, **folder) for flag in (False, True))

    assert last.predict(6) == fitted.predict(6)
    assert error(best.predict(6), TEST) < 0.15
    assert last.fit(TRAIN, val_series=SERIES[120:], epochs=14).epochs_trained == 14
    assert error(last.predict(6), TEST) < 0.15


def test_lr_find(model, empty_folder):
    unfitted = make(model, **{} if model is DLinearModel else {"linear_path": False})

    found = unfitted.lr_find(TRAIN, min_lr=1e-6, num_training=60)

    assert 1e-5 < found.suggestion() < 1
    assert not unfitted.model_created


def test_a_regression_ensemble(model):
    ensemble = RegressionEnsembleModel(
        [make(model), NaiveSeasonal(1)], regression_train_n_points=24
    )

    assert error(ensemble.fit(TRAIN).predict(6), TEST) < 0.15


def test_conformal_intervals(model):
    conformal = ConformalNaiveModel(make(model).fit(TRAIN[:120]), [0.05, 0.5, 0.95], cal_length=30)

    low, middle, high = conformal.predict(6, TRAIN, predict_likelihood_parameters=True).values().T

    assert ((low < middle) & (middle < high) & (high - low < 0.8)).all()
    assert error(middle, TEST) < 0.2


def test_anomaly_detection(model):
    spiked = SERIES.with_values(SERIES.values() + 3 * (np.arange(180) == 170)[:, None])
    detector = ForecastingAnomalyModel(make(model).fit(TRAIN), NormScorer())

    scores = detector.fit(TRAIN, allow_model_training=False).score(spiked, start=150)

    assert scores.to_series().idxmax() == SERIES.time_index[170]


def test_explicit_epochs_optimiser_and_scheduler_win(model):
    fitted = make(
        model,
        n_epochs=3,
        optimizer_cls=torch.optim.SGD,
        optimizer_kwargs={"lr": 0.08},
        lr_scheduler_cls=torch.optim.lr_scheduler.ExponentialLR,
        lr_scheduler_kwargs={"gamma": 0.5},
        batch_size=40,
        **{} if model is DLinearModel else {"max_steps": None},
    ).fit(TRAIN)

    [optimizer] = fitted.trainer.optimizers

    # 121 windows: the last batch of each epoch has one.
    assert (fitted.epochs_trained, fitted.trainer.global_step) == (3, 12)
    assert type(optimizer) is torch.optim.SGD
    assert optimizer.param_groups[0]["lr"] == pytest.approx(0.01)
