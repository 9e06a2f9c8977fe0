import numpy as np
import pytest
import torch

from tests.core.build import Pyraformer, Time2VecLSTM, each_variant, series_set, spec_for
from tsformer_plugins._core.config.settings import Objective, TrainingSettings
from tsformer_plugins._core.data.windows import Windows
from tsformer_plugins._core.training import losses, recipe, state
from tsformer_plugins._core.training.fitting import Fitter
from tsformer_plugins._core.training.loop import run
from tsformer_plugins._core.training.periods import period_effects
from tsformer_plugins._core.training.start import model_for_data, new_model
from tsformer_plugins._core.training.state import Training

SINE = series_set(np.sin(np.arange(300) / 2) + 0.05 * np.random.default_rng(0).normal(size=300))


def training(**settings):
    model = new_model(spec_for(Pyraformer, patch_length=4), SINE, 0)
    windows = Windows(SINE.to_panel(model.spec.task), model.spec.task, True)
    return Training(model, TrainingSettings(**settings), windows, losses.Loss(), 0)


@each_variant
def test_every_network_learns_without_the_linear_path(network, settings):
    fitter = Fitter(TrainingSettings(max_steps=100, random_state=0), Objective(learning_rate=0.02))
    settings = network.Settings(d_model=16, patch_length=3, linear_path=False, **settings)

    history = fitter.fit(network, settings, SINE, 24, 6).record.history

    assert history[-1]["training_loss"] < 0.3 * history[0]["validation_loss"]


def test_a_stalled_search_stops_early_and_returns_to_its_best_weights(monkeypatch):
    fit = training(max_steps=1000)
    scores, weights, restored = iter([0.1, 0.05] + [0.9] * 20), {}, []

    def scripted(windows, n_sequences):
        weights[fit.step] = fit._copy()
        return next(scores)

    fit._score = scripted
    monkeypatch.setattr(state, "calibrate", lambda *_: restored.append(fit._copy()))
    run(fit, 1e-2, None, 0, False)

    assert fit.best.step == 2 * fit.round_steps
    assert fit.last_pass_from < fit.search_steps
    torch.testing.assert_close(restored[0], weights[fit.best.step])


def test_the_last_pass_includes_the_hold_out_and_stays_in_the_budget():
    fit = training(max_steps=60)
    searched = len(fit.windows)

    run(fit, 1e-2, None, 0, False)

    assert len(fit.windows) == searched + len(fit.held_out)
    assert fit.last_pass_from < fit.step <= 60


def test_one_loud_stretch_does_not_decide_the_held_out_score():
    def first_scores(loudness):
        values = np.sin(np.arange(800) / 2) + 0.2 * np.random.default_rng(0).normal(size=800)
        values[-6:] += loudness  # the last labels, which few contexts hold
        data = series_set(values)
        model = model_for_data(Pyraformer, Pyraformer.Settings(), data, 0, 48, 4)
        model.tune_only_the_readout()
        windows = Windows(data.to_panel(model.spec.task), model.spec.task, True)
        fit = Training(model, TrainingSettings(max_steps=4), windows, losses.Loss(), 0)
        scores = np.array([fit._score(part, 1024) for part in (fit.judged, fit.held_out)])
        assert fit.history[0]["validation_loss"] == pytest.approx(scores[1], rel=1e-4)
        return scores

    evened, plain = first_scores(5) / first_scores(0)

    assert evened < 1.5 < 2 < plain


@torch.no_grad()
def test_a_periods_effect_is_how_far_forecasts_move_without_it():
    model = new_model(spec_for(Time2VecLSTM, horizon=32, n_frequencies=3), SINE, 0).eval()
    windows = Windows(SINE.to_panel(model.spec.task), model.spec.task, True)
    batch, gain = windows.gather(windows.evenly_chosen(4)).batch, model.time.gain
    whole, expected = model(batch).median, []
    for silenced in torch.eye(3):
        model.time.gain = gain * (1 - silenced[:, None])
        expected.append(float((model(batch).median - whole).square().mean().sqrt()))
    model.time.gain = gain

    assert period_effects(model, windows) == pytest.approx(expected, rel=1e-3)
    assert min(expected) > 0


def test_the_papers_recipe_halves_the_rate_after_each_pass():
    fit, rates = training(recipe="paper", batch_size=32, validation_fraction=0), []
    for fit.step in (0, 7, 8, 16):
        rates.append(fit.rate())

    assert (fit.steps_per_pass, rates) == (8, [1, 1, 0.5, 0.25])


def test_processes_split_each_batch_between_them():
    shares = [training(batch_size=8).next_round(rank, 2) for rank in (0, 1)]

    assert torch.equal(torch.stack(shares, 2).flatten(1, 2), training(batch_size=8).next_round())


@pytest.mark.parametrize(
    ("precision", "width", "native", "expected"),
    [
        ("auto", 128, True, torch.bfloat16),
        ("auto", 128, False, None),
        ("auto", 32, True, None),
        ("float32", 128, True, None),
        ("bfloat16", 32, False, torch.bfloat16),
    ],
)
def test_bfloat16_is_chosen_only_where_it_is_native(
    monkeypatch, precision, width, native, expected
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    model = new_model(spec_for(Pyraformer, d_model=width), SINE, 0)

    assert recipe.narrow_precision(TrainingSettings(precision=precision), model) == expected
