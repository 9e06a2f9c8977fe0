"""darts' ways to steer a fit."""

import numpy as np
import pandas as pd
import pytest
import torch
from darts.utils.data import SequentialTorchTrainingDataset, ShiftedTorchTrainingDataset
from pytorch_lightning.callbacks import EarlyStopping
from torchmetrics import MeanAbsoluteError

from tests.helpers import as_darts, each_model, error, fit, small, values, wave
from tsformer_plugins.darts import PyraformerModel

SERIES = as_darts(wave(206))
TRAIN, TEST = SERIES[:200], SERIES[200:]


@each_model
@pytest.mark.parametrize("duration", [{}, {"n_epochs": 2}])
def test_sample_weights_choose_what_is_learned(model, duration):
    ramp, zigzag = (as_darts(pd.Series(y, dtype=float)) for y in (np.arange(60), np.arange(60) % 2))
    ones, zeros = 0 * ramp + 1, 0 * ramp

    continued, reverted = (
        small(model, context=2, horizon=1, **duration)
        .fit([ramp, zigzag], sample_weight=weights)
        .predict(1, ramp[:2])
        for weights in ([ones, zeros], [zeros, ones])
    )

    assert values(continued) == pytest.approx(2, abs=0.3)
    assert values(reverted) == pytest.approx(0, abs=0.3)


@each_model
def test_static_covariates_tell_series_apart(model):
    def ramp(direction, length):
        noise = np.random.default_rng(length).normal(size=length)
        y = pd.Series(noise + direction * 0.5 * np.arange(length), name="y")
        return as_darts(y).with_static_covariates(pd.DataFrame({"direction": [direction]}))

    fitted = small(model, context=2, max_steps=150).fit([ramp(1.0, 200), ramp(-1.0, 201)])
    context = ramp(0.0, 2)

    up, down = (
        values(fitted.predict(6, context.with_static_covariates(pd.DataFrame({"direction": [d]}))))
        for d in (1.0, -1.0)
    )

    assert up[-1] - down[-1] > np.abs(np.diff(values(context)))[0]


@each_model
def test_a_ragged_panel_with_series_shorter_than_a_window(model):
    series = [TRAIN, 1e9 * SERIES[100:120], SERIES[:4]]

    long, short, tiny = small(model).fit(series).predict(6, series)

    assert error(long, TEST) < 0.1
    assert error(short / 1e9, SERIES[120:126]) < 0.3
    assert error(tiny, SERIES[4:10]) < 1.5


def test_val_series_replaces_the_hold_out():
    other = as_darts(wave(100, period=5, noise=0))

    own, given = (
        small(PyraformerModel, max_steps=40).fit(TRAIN, val_series=v) for v in (None, other)
    )

    scores = [fitted.training_history()["validation_loss"] for fitted in (own, given)]
    assert scores[1].min() > 1.2 * scores[0].min()
    assert scores[1].notna().all()


def test_a_callback_can_stop_on_the_hold_outs_loss():
    stop = {"callbacks": [EarlyStopping("val_loss", min_delta=10, patience=1)]}

    fitted = small(PyraformerModel, max_steps=500, pl_trainer_kwargs=stop).fit(TRAIN)

    assert fitted.epochs_trained == 2
    assert error(fitted.predict(6), TEST) < 0.1


def test_losses_and_metrics_are_in_the_users_units():
    own = {"loss_fn": torch.nn.L1Loss(), "torch_metrics": MeanAbsoluteError(), "n_epochs": 1}

    fitted = small(PyraformerModel, **own).fit(1000 * TRAIN, val_series=1000 * SERIES[150:])

    logged = fitted.trainer.callback_metrics
    assert 20 < logged["val_loss"] < 100
    assert logged["val_MeanAbsoluteError"] == pytest.approx(float(logged["val_loss"]), rel=1e-4)


def test_no_steps_from_scratch_leave_the_ridge_regression():
    fitted = small(PyraformerModel, max_steps=0, pretrained=False).fit(TRAIN)

    assert fitted.trainer.global_step == 0
    assert error(fitted.predict(6), TEST) < 0.1


@each_model
@pytest.mark.parametrize("kind", ["sequential", "custom"])
def test_fit_from_dataset(model, kind):
    lengths = {"input_chunk_length": 24, "output_chunk_length": 6}
    dataset = SequentialTorchTrainingDataset(TRAIN, **lengths)
    if kind == "custom":
        dataset = ShiftedTorchTrainingDataset(TRAIN, shift=24, **lengths)

    assert error(small(model).fit_from_dataset(dataset).predict(6, TRAIN), TEST) < 0.12


@each_model
def test_a_failed_fit_leaves_the_model_as_it_was(model):
    fitted = small(model).fit(TRAIN)
    before = fitted.predict(6)

    with pytest.raises(ValueError, match="infinite"):
        fitted.fit(as_darts(wave().mask(np.arange(150) == 9, np.inf)))
    fitted.model.optimizer_kwargs = {"lr": 1e9}
    with pytest.raises(FloatingPointError):
        fitted.fit(TRAIN)

    assert fitted.predict(6) == before


def test_loaded_weights_can_be_partly_frozen(tmp_path):
    first = fit(PyraformerModel, wave())
    first.save(tmp_path / "model.pt")
    tuned = small(PyraformerModel, n_epochs=1, enable_finetuning={"unfreeze": ["*readout*"]})

    tuned.load_weights(str(tmp_path / "model.pt"))
    tuned.fit(TRAIN)

    before = dict(first.model.named_parameters())
    changed = {
        n for n, weights in tuned.model.named_parameters() if not torch.equal(weights, before[n])
    }
    assert changed == {name for name in before if "readout" in name}


@pytest.mark.parametrize("finetuning", [True, {"freeze": ["*embedding*"]}])
@pytest.mark.parametrize("max_steps", [3, 20])
def test_the_recipe_can_tune_a_pretrained_network(finetuning, max_steps):
    own = {"enable_finetuning": finetuning, "max_steps": max_steps, "random_state": 0}

    model = PyraformerModel(24, 6, **own).fit(TRAIN)

    weights = dict(model.model.core.named_parameters())
    assert weights["network.encoder.0.key.weight"].requires_grad
    assert model.get_fitted_params()["pretrained"]
    np.testing.assert_allclose(
        values(model.predict(6)), values(TEST), atol=0.25 * np.ptp(values(TEST))
    )


def test_text_in_static_covariates_is_named():
    with pytest.raises(ValueError, match="StaticCovariatesTransformer"):
        small(PyraformerModel).fit(TRAIN.with_static_covariates(pd.DataFrame({"shop": ["a"]})))
