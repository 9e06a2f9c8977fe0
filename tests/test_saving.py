import copy
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from tests.helpers import (
    FH,
    FORECASTERS,
    MODELS,
    as_darts,
    each_estimator,
    each_framework,
    each_model,
    error,
    fit,
    predict,
    values,
    wave,
)
from tsformer_plugins._core import saving

RELEASED = sorted((Path(__file__).parent / "saved").glob("format-*"))


def save(fitted, folder):
    name = type(fitted).__name__
    fitted.save(folder / (f"{name}.pt" if type(fitted) in MODELS else name))


def path_of(estimator, folder):
    return folder / f"{estimator.__name__}.{'pt' if estimator in MODELS else 'zip'}"


def load(estimator, folder):
    return (estimator.load if estimator in MODELS else estimator.load_from_path)(
        path_of(estimator, folder)
    )


def test_every_way_of_saving_gives_the_same_forecast_in_a_new_process(tmp_path):
    expected = []
    for estimator in FORECASTERS + MODELS:
        x = wave(160, period=5).rename("x")
        fitted = fit(estimator, wave(), future=x, context=96, patch_length=1, linear_path=False)
        expected += [predict(fitted).tolist()] * 4
        save(fitted, tmp_path)
        stem = tmp_path / estimator.__name__
        stem.with_suffix(".pickle").write_bytes(pickle.dumps(fitted))
        joblib.dump(fitted, stem.with_suffix(".joblib"))
        joblib.dump(copy.deepcopy(fitted), stem.with_suffix(".copy"))
    script = """
import json, pathlib, pickle, sys, joblib, torch
from tests.test_saving import FORECASTERS, MODELS, load, predict
torch.set_num_threads(1)
folder, loaded = pathlib.Path(sys.argv[1]), []
for estimator in FORECASTERS + MODELS:
    stem = folder / estimator.__name__
    loaded += [load(estimator, folder), pickle.loads(stem.with_suffix(".pickle").read_bytes())]
    loaded += [joblib.load(stem.with_suffix(suffix)) for suffix in (".joblib", ".copy")]
print(json.dumps([predict(model).tolist() for model in loaded]))
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", script, tmp_path])) == expected


@each_estimator
@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 cannot read what pandas 3 pickled")
@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_models_saved_by_every_release_open_whole(estimator, folder):
    expected = json.loads((folder / "forecasts.json").read_text())[estimator.__name__]

    loaded = load(estimator, folder)

    np.testing.assert_allclose(predict(loaded).ravel(), expected["point"], rtol=1e-5)
    assert len(loaded.training_history()) > 1
    if estimator in FORECASTERS:
        upper = loaded.predict_quantiles(alpha=0.9).iloc[:, 0]
        np.testing.assert_allclose(upper, expected["upper"], rtol=1e-5)


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 cannot read what pandas 3 pickled")
@pytest.mark.parametrize("name", ["gaussian.zip", "two-columns.zip", "quantiles.pt", "gamma.pt"])
def test_format_1_keeps_its_distributions_and_can_train_on(name):
    folder = RELEASED[0] / "variants"
    y = pd.DataFrame({"a": wave(130), "b": 9 * wave(130, seed=2)})

    if name.endswith(".zip"):
        loaded = FORECASTERS[1].load_from_path(folder / name)
        found = loaded.predict_quantiles([-3, 1, 6, 15], alpha=[0.001, 0.5, 0.93])
        later = loaded.update(y[120:124] if name.startswith("two") else wave(124)[120:]).predict(FH)
    else:
        loaded = MODELS[1].load(folder / name)
        found = loaded.predict(2, predict_likelihood_parameters=True)
        later = loaded.fit(as_darts(y[:124])).predict(6, num_samples=100).mean()

    expected = json.loads((folder / "forecasts.json").read_text())[name]
    np.testing.assert_allclose(values(found), expected, rtol=1e-5)
    assert error(values(later).reshape(6, -1)[:, 0], y["a"][124:]) < 0.25


def test_weights_of_format_1_load_into_a_model_with_new_defaults():
    model = MODELS[1](24, 6, d_model=4, n_layers=1)

    model.load_weights(str(RELEASED[0] / "PyraformerModel.pt"))

    assert model.model.core.spec.settings.decoder == "linear"


def test_the_current_format_has_saved_models():
    assert f"format-{saving.FORMAT}" in [folder.name for folder in RELEASED]


@each_framework
def test_what_is_stored_names_no_private_module(estimator, tmp_path):
    fitted = fit(estimator, wave())
    save(fitted, tmp_path)
    contents = [pickle.dumps(fitted)]
    for path in tmp_path.iterdir():
        with zipfile.ZipFile(path) as archive:
            contents += map(archive.read, archive.namelist())

    stored = b"".join(contents)

    assert b"tsformer_plugins." in stored
    for private in (b"_core", b"sktime._", b"darts._"):
        assert b"tsformer_plugins." + private not in stored


@each_framework
def test_a_newer_format_is_refused(estimator, tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(saving, "FORMAT", 99)
        save(fit(estimator, wave()), tmp_path)

    with pytest.raises(ValueError, match=r"format 99.*Upgrade tsformer-plugins"):
        load(estimator, tmp_path)


@each_framework
def test_a_truncated_file_is_refused(estimator, tmp_path):
    save(fit(estimator, wave()), tmp_path)
    for path in tmp_path.iterdir():
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(ValueError, match="truncated or damaged"):
            load(estimator, tmp_path)
        path.write_bytes(whole)


@each_model
def test_a_loaded_darts_model_can_be_saved_again(model, tmp_path):
    fitted = fit(model, wave())
    save(fitted, tmp_path)
    (tmp_path / "again").mkdir()

    save(load(model, tmp_path), tmp_path / "again")

    assert load(model, tmp_path / "again").predict(6) == fitted.predict(6)


def test_a_saved_forecaster_grows_by_three_numbers_a_row():
    sizes = [len(pickle.dumps(fit(FORECASTERS[1], wave(n), max_steps=0))) for n in (2000, 12_000)]

    assert sizes[1] - sizes[0] < 25 * 10_000
