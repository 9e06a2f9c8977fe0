import json

import pytest
import torch

from tests.core.build import Informer, Pyraformer, Time2VecLSTM, each_network
from tsformer_plugins._core.pretrained import pretraining, weights
from tsformer_plugins._core.pretrained.__main__ import main
from tsformer_plugins._core.pretrained.generator import FREQUENCIES, generate
from tsformer_plugins._core.pretrained.pretraining import Pretraining, Run

CPU = torch.device("cpu")


def drawn(frequency, seed, n_known=2):
    return generate(frequency, 32, 48, 8, n_known, torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("frequency", FREQUENCIES, ids=lambda f: str(f.seasons))
def test_the_seed_decides_the_series_and_only_contexts_have_gaps(frequency):
    first, again, other = (drawn(frequency, seed) for seed in (1, 1, 2))

    torch.testing.assert_close(first, again, equal_nan=True)
    assert not torch.equal(first[1], other[1])
    assert first[0].isfinite().any(1).all()
    assert first[1].isfinite().all()


def test_yearly_series_mostly_grow_and_go_on_growing():
    past, future, _ = generate(FREQUENCIES[0], 800, 16, 16, 0, torch.Generator().manual_seed(0))

    first, second = past[:, -1] - past[:, -8], future[:, -1] - future[:, 0]

    assert (second > 0).float().mean() > 0.6
    assert (second[first > 0] > 0).float().mean() > 0.7


def test_covariates_act_on_the_series():
    _, future, known = generate(FREQUENCIES[5], 400, 16, 200, 1, torch.Generator().manual_seed(0))

    def strong_share(x):
        return (torch.cosine_similarity(future.diff(), x[:, 0, 16:].diff()).abs() > 0.4).sum()

    assert strong_share(known) > 60 + 5 * strong_share(known.roll(1, 0))


@each_network
def test_the_shipped_weights_are_small_and_say_how_they_were_made(network):
    path = weights.FOLDER / f"{network.__name__}.npz"

    runs = json.loads(path.with_suffix(".json").read_text())

    assert path.stat().st_size < 2_000_000
    assert all(f"pretrained {network.__name__} --steps" in run["command"] for run in runs)
    assert all("--seed" in run["command"] for run in runs)


@pytest.mark.parametrize("network", [Informer, Pyraformer])
def test_the_shipped_weights_forecast_new_series_better_than_a_start_does(network):
    run = Pretraining(network, Run(steps=6), CPU)
    untrained = run.score()

    weights.start_from(run.whole, weights.shipped(network.__name__))

    assert run.score() < untrained - 0.2


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(pretraining, "CHECKPOINT_STEPS", 2)
    command = ["Time2VecLSTM", "--steps", "4", "--batch-size", "4", "--start", "--out"]
    main([*command, str(tmp_path / "whole")])
    with monkeypatch.context() as broken:
        broken.setattr(Pretraining, "score", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            main([*command, str(tmp_path / "resumed")])

    main([*command, str(tmp_path / "resumed")])

    whole, resumed = (weights.read(tmp_path / n / "Time2VecLSTM.npz") for n in ("whole", "resumed"))
    shipped = weights.shipped(Time2VecLSTM.__name__)
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)
    torch.testing.assert_close(whole, shipped, atol=0.01, rtol=0)
    assert not torch.equal(whole["readout.output.weight"], shipped["readout.output.weight"])
    assert json.loads((tmp_path / "whole/Time2VecLSTM.json").read_text())[-1]["windows"] > 0
