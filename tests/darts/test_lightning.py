"""Lightning's settings, callbacks and tuners."""

from functools import partial

import numpy as np
import optuna
import pytest
import torch
from darts.utils.callbacks import PyTorchLightningPruningCallback
from darts.utils.data import SequentialTorchTrainingDataset
from darts.utils.likelihood_models import QuantileRegression
from pytorch_lightning import Trainer
from pytorch_lightning.accelerators import CPUAccelerator, MPSAccelerator
from pytorch_lightning.callbacks import EMAWeightAveraging, LambdaCallback, WeightAveraging
from pytorch_lightning.tuner.lr_finder import _LRFinder
from torch.nn.utils import parameters_to_vector
from torchmetrics import MeanAbsoluteError

from tests.helpers import as_darts, each_model, error, small, wave
from tsformer_plugins.darts import PyraformerModel
from tsformer_plugins.darts._rate_finder import RateFinder

SERIES = as_darts(wave(206))
TRAIN, TEST = SERIES[:200], SERIES[200:]
BATCHES = 6  # in one of darts' epochs over TRAIN


def with_trainer(settings, model=PyraformerModel, **params):
    return small(model, pl_trainer_kwargs=settings, **params)


@pytest.mark.parametrize(
    ("settings", "params", "steps"),
    [
        ({"min_steps": 14}, {"max_steps": 4}, 14),
        ({"min_steps": 2}, {"max_steps": 8}, 8),
        ({"min_epochs": 3}, {"max_steps": 4}, 3 * BATCHES),
        ({"min_steps": 7}, {"max_steps": 0}, 7),
        ({"max_epochs": None, "max_steps": 7}, {"max_steps": None}, 7),
        ({"max_epochs": None}, {"max_steps": None, "n_epochs": 2}, 2 * BATCHES),
    ],
)
def test_limits_give_the_number_of_steps(settings, params, steps):
    assert with_trainer(settings, **params).fit(TRAIN).trainer.global_step == steps


@pytest.mark.parametrize("settings", [{"limit_train_batches": 2}, {"min_steps": 1}])
def test_epochs_without_an_end_get_the_recipes_budget(settings, monkeypatch):
    monkeypatch.setattr("tsformer_plugins.darts._planning.default_steps", lambda *_: 9)

    assert with_trainer(settings, max_steps=None).fit(TRAIN).trainer.global_step == 9


def test_lightnings_own_defaults_leave_the_recipe_in_charge():
    unset = {"max_epochs": None, "max_steps": -1, "min_steps": None, "fast_dev_run": False}

    found, expected = (with_trainer(settings).fit(TRAIN) for settings in (unset, {}))

    assert found.predict(6) == expected.predict(6)


def test_optuna_prunes_on_the_hold_out():
    histories = []

    def objective(trial):
        pruner = PyTorchLightningPruningCallback(trial, "val_loss")
        model = with_trainer(
            {"callbacks": [pruner]}, max_steps=45, d_model=8, linear_path=trial.number == 0
        )
        histories.append(model.fit(TRAIN).training_history()["validation_loss"].dropna())
        return histories[-1].min()

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=1))
    study.optimize(objective, n_trials=2)

    good, bad = study.trials
    scores = histories[0].tolist()[1:]
    assert list(good.intermediate_values.values())[: len(scores)] == pytest.approx(scores)
    assert (bad.state, bad.last_step) == (optuna.trial.TrialState.PRUNED, 0)


def test_metrics_are_logged_for_the_hold_out():
    fitted = small(PyraformerModel, torch_metrics=MeanAbsoluteError()).fit(1000 * TRAIN)

    assert 20 < fitted.trainer.callback_metrics["val_MeanAbsoluteError"] < 100


@each_model
@pytest.mark.parametrize("settings", [{"d_model": 8}, {}])
def test_lr_find_suggests_a_rate_that_trains(model, settings, empty_folder):
    found = small(model, **settings).lr_find(TRAIN, min_lr=1e-6, num_training=40)

    rates, losses = found.results["lr"], found.results["loss"]
    assert 5e-4 < found.suggestion() < 0.1
    assert losses[rates.index(found.suggestion())] < 0.9 * losses[0]


def test_the_suggested_rate_lies_in_the_valley_and_not_in_a_lucky_dip():
    sweep, rates = _LRFinder("exponential", 1e-8, 1, 100), np.geomspace(1e-8, 1, 100)
    sweep.results = {"lr": rates.tolist()}
    losses = 1 + ((np.arange(100) - 70) / 10) ** 2
    losses[90], losses[95:] = 0.1, np.nan

    assert RateFinder(sweep, losses.tolist()).suggestion() == rates[70]


def test_a_checkpoint_of_darts_own_epochs_is_calibrated(tmp_path):
    folder = {"model_name": "run", "work_dir": str(tmp_path)}
    own = {"n_epochs": 1, "max_steps": None, "likelihood": QuantileRegression([0.1, 0.5, 0.9])}
    fitted = small(PyraformerModel, save_checkpoints=True, **folder, **own).fit(TRAIN)

    loaded = PyraformerModel.load_from_checkpoint(best=False, **folder)

    quantiles = [model.predict(6, predict_likelihood_parameters=True) for model in (fitted, loaded)]
    assert quantiles[0] == quantiles[1]


@pytest.mark.parametrize(
    ("tuner", "options"),
    [("lr_find", {"num_training": 20}), ("scale_batch_size", {"max_trials": 2})],
)
def test_a_tuner_leaves_a_fit_as_it_was(tuner, options, empty_folder):
    fitted = small(PyraformerModel).fit(TRAIN)
    forecast, history, epochs = fitted.predict(6), fitted.training_history(), fitted.epochs_trained

    getattr(fitted, tuner)(2 * TRAIN, **options)

    assert fitted.epochs_trained == epochs
    assert fitted.training_history().equals(history)
    np.testing.assert_allclose(fitted.predict(6).values(), forecast.values())


@each_model
@pytest.mark.parametrize(
    ("averaging", "duration"),
    [(WeightAveraging, {}), (partial(EMAWeightAveraging, decay=0.5), {"n_epochs": 2})],
)
def test_weight_averaging(model, averaging, duration, tmp_path):
    fitted, plain = (
        with_trainer({"callbacks": callbacks}, model, **duration).fit(TRAIN)
        for callbacks in ([averaging()], [])
    )
    fitted.save(tmp_path / "model.pt", clean=True)  # Lightning's callback cannot be pickled

    loaded = model.load(tmp_path / "model.pt")

    assert loaded.predict(6, TRAIN) == fitted.predict(6) != plain.predict(6)
    assert error(fitted.predict(6), TEST) < 0.1
    assert loaded.training_history().equals(fitted.training_history())
    assert all(map(torch.equal, *(m.model.core.buffers() for m in (fitted, plain))))


def test_weight_averaging_ends_with_the_mean_of_the_steps():
    steps = []
    record = LambdaCallback(
        on_train_batch_end=lambda _, module, *__: steps.append(
            parameters_to_vector(module.parameters()).detach()
        )
    )

    fitted = with_trainer({"callbacks": [record, WeightAveraging()]}, n_epochs=1).fit(TRAIN)

    found = parameters_to_vector(fitted.model.parameters())
    torch.testing.assert_close(found, torch.stack(steps).mean(0))


@pytest.mark.parametrize("precision", ["bf16-true", "bf16-mixed"])
def test_bfloat16_narrows_the_network_and_not_the_series(precision):
    fitted = with_trainer({"precision": precision}).fit(TRAIN + 1e4)

    assert error(fitted.predict(6), TEST + 1e4) < 0.1
    assert fitted.predict(6) == small(PyraformerModel, precision="bfloat16").fit(
        TRAIN + 1e4
    ).predict(6)


def test_a_trainer_that_would_round_the_series_is_refused():
    model = small(PyraformerModel)

    with pytest.raises(ValueError, match=r"'bf16-true'.*precision=\"bfloat16\""):
        model.fit(TRAIN, trainer=Trainer(precision="bf16-true", max_epochs=1, logger=False))
    with pytest.raises(ValueError, match="'16-true'"):
        with_trainer({"precision": "16-true"}).fit(TRAIN)

    assert model.fit(TRAIN).predict(6) == small(PyraformerModel).fit(TRAIN).predict(6)


@pytest.mark.parametrize("duration", [{}, {"n_epochs": 4}])
def test_load_best_keeps_the_history_and_saves_the_best_weights(duration, tmp_path):
    folder = {"model_name": "run", "work_dir": str(tmp_path)}
    model = small(
        PyraformerModel, max_steps=24, d_model=8, save_checkpoints=True, **folder, **duration
    )

    model.fit(TRAIN, val_series=as_darts(wave(100, period=5)), load_best=True)
    model.save(tmp_path / "model.pt")

    best = PyraformerModel.load_from_checkpoint(best=True, **folder)
    assert model.training_history().index[-1] == 24
    assert model.model.core.calibration != type(model.model.core.calibration)()
    assert PyraformerModel.load(tmp_path / "model.pt").predict(6) == model.predict(6)
    assert all(map(torch.equal, model.model.parameters(), best.model.parameters()))


@pytest.mark.parametrize("entry", ["fit", "fit_from_dataset"])
@pytest.mark.parametrize("stop", [SystemExit, optuna.TrialPruned])
def test_an_interrupted_refit_keeps_the_earlier_fit(entry, stop):
    def interrupt(trainer, *_):
        if trainer.global_step == 12:
            raise stop

    fitted, twin = (small(PyraformerModel, max_steps=30).fit(TRAIN) for _ in range(2))
    other = as_darts(wave(period=5))
    dataset = SequentialTorchTrainingDataset(other, input_chunk_length=24, output_chunk_length=6)
    fitted.trainer_params["callbacks"] = [LambdaCallback(on_train_batch_end=interrupt)]

    with pytest.raises(stop):
        getattr(fitted, entry)(other if entry == "fit" else dataset)

    assert fitted.epochs_trained == twin.epochs_trained
    assert fitted.training_history().equals(twin.training_history())
    assert fitted.predict(6) == twin.predict(6)


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setattr(MPSAccelerator, "is_available", staticmethod(lambda: True))
    monkeypatch.setattr("lightning_fabric.accelerators.MPSAccelerator.is_available", lambda: True)
    assert isinstance(Trainer(logger=False).accelerator, MPSAccelerator)


@pytest.mark.parametrize("settings", [{}, {"accelerator": "auto", "devices": "auto"}])
def test_a_mac_trains_on_its_cpu(mac, settings):
    fitted = with_trainer(settings).fit(TRAIN)

    assert error(fitted.predict(6), TEST) < 0.1
    assert isinstance(fitted.trainer.accelerator, CPUAccelerator)


@pytest.mark.parametrize("accelerator", ["gpu", "mps"])
def test_a_macs_gpu_is_refused(mac, accelerator):
    fitted = small(PyraformerModel).fit(TRAIN)

    with pytest.raises(ValueError, match=r'float64.*accelerator="cpu"'):
        with_trainer({"accelerator": accelerator}).fit(TRAIN)
    with pytest.raises(ValueError, match="float64"):
        fitted.predict(6, trainer=Trainer(accelerator=accelerator, logger=False))


@pytest.mark.parametrize(
    ("given", "remedy"),
    [({"learning_rate": 0.1}, "optimizer_kwargs"), ({"loss": "mae"}, "loss_fn")],
)
def test_sktimes_parameters_are_refused_with_darts_own(given, remedy):
    with pytest.raises(ValueError, match=remedy):
        PyraformerModel(24, 6, **given)


@pytest.mark.parametrize(("options", "bars"), [({}, 0), ({"fit_kwargs": {"verbose": True}}, 2)])
def test_a_backtest_without_verbose_is_silent(options, bars, monkeypatch, capfd):
    monkeypatch.setattr("tsformer_plugins._core.training.progress.QUIET_SECONDS", 0)

    small(PyraformerModel).historical_forecasts(TRAIN, start=198, verbose=False, **options)

    assert capfd.readouterr().err.count("\n") == bars
