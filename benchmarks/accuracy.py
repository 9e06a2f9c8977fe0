"""Accuracy and interval coverage of the default settings, through the public estimators."""

import argparse
from functools import partial

import numpy as np
from darts import TimeSeries
from sktime.split import ExpandingWindowSplitter

import tsformer_plugins.darts
import tsformer_plugins.sktime

from . import datasets

MODELS = ("Informer", "Pyraformer", "Time2VecLSTM")
VARIANTS = {"untrained": {"max_steps": 0}, "scratch": {"pretrained": False}}
LEVELS = [0.8, 0.9]
# Coprime with a day, so that the origins for coverage fall on every hour.
COVERAGE_STRIDE = 13


def fit_sktime(model, case, **params):
    forecaster = getattr(tsformer_plugins.sktime, f"{model}Forecaster")(verbose=False, **params)
    steps = np.arange(1, case.horizon + 1)
    if isinstance(case, datasets.LastHorizon):
        return forecaster.fit(case.panel(), fh=steps)
    return forecaster.set_params(context_length=case.context).fit(
        case.frame[: case.n_train], fh=steps
    )


def sktime_forecasts(forecaster, case):
    if isinstance(case, datasets.LastHorizon):
        return forecaster.predict().to_numpy().reshape(case.test.shape)
    steps, parts = np.arange(1, case.horizon + 1), []
    last = len(case.frame) - case.horizon
    # In parts, since sktime's answer has a column for each cutoff and a row for each time.
    for first in range(case.first_test, last + 1, 256):
        y = case.frame[first - case.context : min(first + 255, last) + case.horizon]
        cv = ExpandingWindowSplitter(steps, initial_window=case.context)
        wide = forecaster.update_predict(y, cv, update_params=False).to_numpy()
        wide = wide.reshape(len(wide), -1, case.frame.shape[1])
        parts += [wide[i : i + case.horizon, i] for i in range(wide.shape[1])]
    return np.array(parts)


def darts_forecasts(model, case, context, **params):
    estimator = getattr(tsformer_plugins.darts, f"{model}Model")(context, case.horizon, **params)
    if isinstance(case, datasets.LastHorizon):
        series = [TimeSeries.from_series(y) for y in case.train]
        forecasts = estimator.fit(series, verbose=False).predict(case.horizon, series)
        return np.array([forecast.values()[:, 0] for forecast in forecasts])
    series = TimeSeries.from_dataframe(case.frame)
    forecasts = estimator.fit(series[: case.n_train], verbose=False).historical_forecasts(
        series,
        start=case.first_test,
        start_format="position",
        forecast_horizon=case.horizon,
        retrain=False,
        last_points_only=False,
    )
    return np.array([forecast.values() for forecast in forecasts])


def coverage(forecaster, case):
    """The percentage of test values inside the intervals, for each of LEVELS."""
    truth = case.truth()
    if isinstance(case, datasets.LastHorizon):
        bounds = forecaster.predict_interval(coverage=LEVELS).to_numpy()
    else:
        truth, bounds = truth[::COVERAGE_STRIDE], []
        for origin in case.first_test + COVERAGE_STRIDE * np.arange(len(truth)):
            forecaster.update(case.frame[origin - case.context : origin], update_params=False)
            bounds.append(forecaster.predict_interval(coverage=LEVELS).to_numpy())
    lower, upper = np.reshape(bounds, (truth.size, len(LEVELS), 2)).T
    return 100 * np.mean((lower <= truth.ravel()) & (truth.ravel() <= upper), axis=1)


def measure(name, case, model, seed, columns):
    scores = {}
    forecaster = fit_sktime(model, case, random_state=seed)
    scores["sktime"] = case.score(sktime_forecasts(forecaster, case))
    if "darts" in columns:
        context = forecaster.get_fitted_params()["context_length"]
        scores["darts"] = case.score(darts_forecasts(model, case, context, random_state=seed))
    for column, params in VARIANTS.items():
        if column in columns:
            part = fit_sktime(model, case, random_state=seed, **params)
            scores[column] = case.score(sktime_forecasts(part, case))
    if "coverage" in columns and name != "airline":
        scores["80%"], scores["90%"] = coverage(forecaster, case)
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="folder with ETTh1.csv and the taxi file")
    parser.add_argument("--cases", nargs="+", help="default: all")
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    parser.add_argument("--columns", nargs="*", default=["darts", *VARIANTS, "coverage"])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    cases = {f"etth1-{h}": partial(datasets.etth1, args.data, h) for h in (96, 192, 336, 720)}
    cases["taxi"] = partial(datasets.taxi, args.data)
    cases["tourism"] = partial(datasets.competition, "Tourism")
    cases["m3"] = partial(datasets.competition, "M3")
    cases["airline"] = datasets.airline
    for name in args.cases or cases:
        case = cases[name]()
        naive, last = (case.score(case.repeat_last(season)) for season in (case.season, 1))
        print(f"{name}: seasonal naive {naive:.4g}, last value {last:.4g}")
        seeds = range(args.seed, args.seed + (3 if name in ("airline", "taxi") else 1))
        for model in args.models:
            runs = [measure(name, case, model, seed, args.columns) for seed in seeds]
            means = (f"{column} {np.mean([run[column] for run in runs]):.4g}" for column in runs[0])
            print(f"  {model:<13}", ", ".join(means), flush=True)


if __name__ == "__main__":
    main()
