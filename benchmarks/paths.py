"""Every public path in both frameworks, on small and large shapes, and the adapters' overhead.

Fits take a fixed 50 steps here, so that the figures show what surrounds the training.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries
from sktime.forecasting.model_evaluation import evaluate
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.split import ExpandingWindowSplitter

import tsformer_plugins.darts
import tsformer_plugins.sktime
from tsformer_plugins._core.config.settings import Objective, TrainingSettings
from tsformer_plugins._core.rollout import forecast_batches
from tsformer_plugins._core.tables.grid import training_set
from tsformer_plugins._core.training.fitting import Fitter

from . import accuracy, datasets
from .measure import NETWORKS, noisy_wave, seconds, side_by_side

# Series, length, columns, context and horizon. Each large shape follows one a tenth its size.
SHAPES = {
    "100 points": (1, 100, 1, 24, 12),
    "100,000 points": (1, 100_000, 1, 512, 96),
    "1,000,000 points": (1, 1_000_000, 1, 512, 96),
    "1,000 series": (1000, 60, 1, 24, 12),
    "10,000 series": (10_000, 60, 1, 24, 12),
    "30 columns": (1, 2000, 30, 96, 24),
    "300 columns": (1, 2000, 300, 96, 24),
    "context 3,277": (1, 15_000, 1, 3277, 96),
    "context 32,768": (1, 150_000, 1, 32_768, 96),
    "37 series of 5 columns": (37, 777, 5, 131, 29),
}
VARIANTS = [
    ("Informer", {}),
    ("Informer", {"stacks": 2}),
    ("Informer", {"channels": "mixed"}),
    ("Pyraformer", {}),
    ("Pyraformer", {"decoder": "attention"}),
    ("Pyraformer", {"channels": "mixed"}),
    ("Time2VecLSTM", {}),
    ("Time2VecLSTM", {"cell": "tlstm1"}),
    ("Time2VecLSTM", {"cell": "tlstm3"}),
    ("Time2VecLSTM", {"channels": "mixed"}),
]
FIT = {"max_steps": 50, "random_state": 0, "d_model": 32}


def make_data(n_series, length, n_columns):
    """The same values as an sktime table and as darts series."""
    index = pd.date_range("1990", periods=length, freq="h")
    values = noisy_wave(n_series, n_columns, length).transpose(0, 2, 1)
    series = [TimeSeries.from_times_and_values(index, v) for v in values]
    if n_series > 1:
        index = pd.MultiIndex.from_product([range(n_series), index])
    return pd.DataFrame(values.reshape(-1, n_columns), index), series


def sktime_paths(name, params, y, context, horizon):
    forecaster = getattr(tsformer_plugins.sktime, f"{name}Forecaster")
    forecaster = forecaster(context_length=context, horizon=horizon, verbose=False, **FIT | params)
    fh, times = np.arange(1, horizon + 1), y.index.get_level_values(-1)
    recent = times > times[-1] - pd.Timedelta(hours=horizon + 20)
    length = times.nunique()
    folds = ExpandingWindowSplitter(fh, initial_window=length - 2 * horizon, step_length=horizon)
    yield "fit", lambda: forecaster.fit(y[~recent], fh=fh)
    yield "predict", forecaster.predict
    yield "quantiles", forecaster.predict_quantiles
    if y.index.nlevels == 1:
        cv = ExpandingWindowSplitter(fh, initial_window=1)
        yield (
            "update_predict",
            lambda: forecaster.update_predict(y[recent], cv, update_params=False),
        )
    yield "update", lambda: forecaster.update(y[recent])
    yield "save and load", lambda: pickle.loads(pickle.dumps(forecaster))
    if len(y) <= 100_000 and y.index.nlevels == 1:
        yield "evaluate", lambda: evaluate(forecaster, folds, y, error_score="raise")
        grid = {"n_layers": [2, 3]}
        yield "search", lambda: ForecastingGridSearchCV(forecaster, folds, grid, refit=False).fit(y)


def darts_paths(name, params, series, context, horizon):
    model_class = getattr(tsformer_plugins.darts, f"{name}Model")
    params = {"input_chunk_length": context, "output_chunk_length": horizon, **FIT, **params}
    model = model_class(**params)

    def save_and_load():
        with tempfile.TemporaryDirectory() as folder:
            model.save(f"{folder}/model.pt")
            model.load(f"{folder}/model.pt")

    yield "fit", lambda: model.fit(series, verbose=False)
    yield "predict", lambda: model.predict(horizon, series)
    start = {"start": -horizon - 19, "start_format": "position", "forecast_horizon": horizon}
    yield "historical_forecasts", lambda: model.historical_forecasts(series, retrain=False, **start)
    yield "save and load", save_and_load
    if len(series) == 1 and len(series[0]) <= 100_000:
        grid = {name: [value] for name, value in params.items()} | {"n_layers": [2, 3]}
        train, test = series[0][:-horizon], series[0][-horizon:]
        yield (
            "search",
            lambda: model_class.gridsearch(grid, train, val_series=test, metric=mean_error),
        )


def mean_error(truth, forecast):
    return np.abs(truth.values() - forecast.values()).mean()


def show(label, paths):
    print(
        f"  {label:<8}",
        ", ".join(f"{path} {seconds(call):.3f}" for path, call in paths),
        flush=True,
    )


def time_shape(label, name, params):
    n_series, length, n_columns, context, horizon = SHAPES[label]
    y, series = make_data(n_series, length, n_columns)
    print(f"{label}, {name} {params or ''}")
    show("sktime", sktime_paths(name, params, y, context, horizon))
    show("darts", darts_paths(name, params, series, context, horizon))


def overhead(name, folder):
    """Each adapter's time over the core's, which starts and ends with arrays."""
    case, network = datasets.etth1(folder, 96), NETWORKS[name]
    y = case.frame[: case.n_train]
    forecaster = getattr(tsformer_plugins.sktime, f"{name}Forecaster")
    model = getattr(tsformer_plugins.darts, f"{name}Model")
    data = training_set(forecaster(max_steps=0).set_config(remember_data=True).fit(y)._history)
    fitter, series = (
        Fitter(TrainingSettings(random_state=0), Objective(), verbose=False),
        TimeSeries.from_dataframe(y),
    )
    fits = (
        lambda: fitter.fit(network, network.Settings(), data, 512, 96),
        lambda: accuracy.fit_sktime(name, case, random_state=0),
        lambda: model(512, 96, random_state=0).fit(series, verbose=False),
    )
    fit_times = np.min([[seconds(fit) for fit in fits] for _ in range(2)], axis=0)

    y, many = make_data(10_000, 100, 1)
    ours = forecaster(context_length=48, **FIT).fit(y, fh=range(1, 13))
    theirs = model(48, 12, **FIT).fit(many[:100])
    data = training_set(ours._history)

    def core():
        panel = data.to_panel(ours._model.spec.task, (0, 12))
        batches = forecast_batches(ours._model, panel, torch.from_numpy(panel.layout.stops), 12)
        return torch.cat([found.point for found in batches])

    predict_times = side_by_side(core, ours.predict, lambda: theirs.predict(12, many), warm_up=1)
    for work, (own, *adapters) in (("ETTh1 fit", fit_times), ("10,000 forecasts", predict_times)):
        added = (
            f"{k} {t:.3f} s ({t / own - 1:+.0%})"
            for k, t in zip(("sktime", "darts"), adapters, strict=True)
        )
        print(f"{name}, {work}: core {own:.3f} s,", ", ".join(added), flush=True)


def main():
    parts = ["imports", "shapes", "variants", "overhead"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="folder with ETTh1.csv")
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--models", nargs="+", default=NETWORKS, choices=NETWORKS)
    args = parser.parse_args()
    for module in ("", ".sktime", ".darts") if "imports" in args.parts else ():
        command = [sys.executable, "-c", f"import tsformer_plugins{module}"]
        print(f"{command[-1]}: {seconds(lambda c=command: subprocess.run(c, check=True)):.2f} s")
    tsformer_plugins.darts.InformerModel(8, 2, **FIT).fit(make_data(1, 50, 1)[1])  # warms up
    for name in args.models:
        for label in SHAPES if "shapes" in args.parts else ():
            time_shape(label, name, {})
        for variant, params in VARIANTS if "variants" in args.parts else ():
            if variant == name:
                time_shape("30 columns", name, params)
        if "overhead" in args.parts:
            overhead(name, args.data)


if __name__ == "__main__":
    main()
