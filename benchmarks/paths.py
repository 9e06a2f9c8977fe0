"""Every public path in both frameworks, at a usual size and at ten times that.

Fits take a fixed 20 steps here, so that the figures show what surrounds the training.
"""

import argparse
import pickle
import tempfile

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.utils.likelihood_models import QuantileRegression
from sktime.split import ExpandingWindowSplitter

import tsformer_plugins.darts
import tsformer_plugins.sktime

from .measure import NETWORKS, noisy_wave, seconds

USUAL = {"n_series": 1, "length": 2000, "n_columns": 1, "context": 96}
# What each row changes of the usual shape. The first of these is then made ten times as large.
SHAPES = {
    "series": {"n_series": 500, "length": 200, "context": 48},
    "length": {"length": 50_000, "context": 512},
    "columns": {"n_columns": 30},
    "context": {"context": 1000, "length": 30_000},
}
HORIZON, CUTOFFS = 24, 10
FIT = {"max_steps": 20, "random_state": 0}


def make_data(n_series, length, n_columns, context):
    """A target and a known covariate. One series in a hundred has nothing in its last context."""
    times = pd.date_range("1990", periods=length + HORIZON, freq="h")
    values = noisy_wave(n_series, n_columns, length).transpose(0, 2, 1)
    values[99::100, -2 * context :] = np.nan
    known = np.random.default_rng(1).normal(size=(n_series, len(times), 1))
    return (times[:length], values), (times, known)


def as_table(times, values):
    index = pd.MultiIndex.from_product([range(len(values)), times]) if len(values) > 1 else times
    return pd.DataFrame(values.reshape(len(index), -1), index)


def sktime_paths(name, shape):
    y, X = (as_table(*part) for part in make_data(**shape))
    make = getattr(tsformer_plugins.sktime, f"{name}Forecaster")
    forecaster, fh = (
        make(context_length=shape["context"], verbose=False, **FIT),
        range(1, HORIZON + 1),
    )
    times = y.index.get_level_values(-1)
    recent = times > times[-1] - pd.Timedelta(hours=HORIZON + CUTOFFS)
    yield "fit", lambda: forecaster.fit(y[~recent], X, fh)
    yield "predict", forecaster.predict
    yield "intervals", forecaster.predict_interval
    yield "explain", forecaster.explain
    cv = ExpandingWindowSplitter(fh, initial_window=1)
    yield "backtest", lambda: forecaster.update_predict(y[recent], cv, update_params=False)
    yield "update", lambda: forecaster.update(y[recent])
    yield "save", lambda: pickle.loads(pickle.dumps(forecaster))


def darts_paths(name, shape):
    series, known = (
        [TimeSeries.from_times_and_values(times, own) for own in values]
        for times, values in make_data(**shape)
    )
    given = {"series": series, "future_covariates": known}
    make = getattr(tsformer_plugins.darts, f"{name}Model")
    model = make(shape["context"], HORIZON, likelihood=QuantileRegression(), **FIT)
    start = {"start": -HORIZON - CUTOFFS, "start_format": "position", "forecast_horizon": HORIZON}

    def save_and_load():
        with tempfile.TemporaryDirectory() as folder:
            model.save(f"{folder}/model.pt")
            model.load(f"{folder}/model.pt")

    yield "fit", lambda: model.fit(**given, verbose=False)
    yield "predict", lambda: model.predict(HORIZON, **given)
    yield "intervals", lambda: model.predict(HORIZON, **given, num_samples=100)
    yield "explain", lambda: model.explain(HORIZON, **given)
    yield "backtest", lambda: model.historical_forecasts(**given, retrain=False, **start)
    yield "save", save_and_load


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=NETWORKS, choices=NETWORKS)
    parser.add_argument("--shapes", nargs="+", default=SHAPES, choices=SHAPES)
    args = parser.parse_args()
    for name in args.models:
        for paths in (sktime_paths, darts_paths):
            for _, call in paths(name, USUAL | {"length": 200}):  # pays for the imports
                call()
            for label in args.shapes:
                usual, grown = USUAL | SHAPES[label], next(iter(SHAPES[label]))
                small, large = (
                    {path: seconds(call) for path, call in paths(name, shape)}
                    for shape in (usual, usual | {grown: 10 * usual[grown]})
                )
                figures = (f"{k} {t:.3f} s x{large[k] / t:.1f}" for k, t in small.items())
                print(f"{name}, {paths.__name__}, {label}:", ", ".join(figures), flush=True)


if __name__ == "__main__":
    main()
