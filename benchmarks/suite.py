"""Scores the default forecasters on a folder of real tasks, beside their published peers."""

import argparse
import ast
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from . import tasks
from .tasks import DECILES

MODELS = ("Informer", "Pyraformer", "Time2VecLSTM")
# A model is fitted again once its history has grown by this factor.
REFIT = 1.25


def with_sktime(model, task, params):
    """Yields deciles [row, 9] and points [row] at each cutoff that it is sent."""
    import tsformer_plugins.sktime

    unknown, covariates = task.past_covariates, task.known + task.past_covariates
    make = getattr(tsformer_plugins.sktime, f"{model}Forecaster")
    answer, fitted_rows, seen = None, 0, None
    while True:
        past, future = (rows.set_index(["id", "time"]) for rows in (yield answer))
        refit = len(past) > REFIT * fitted_rows
        new = past if refit else past[~past.index.isin(seen)]
        y, X, seen = new[["y"]], new[covariates] if covariates else None, past.index
        if refit:
            forecaster = make(random_state=0, verbose=False, past_covariates=unknown or None)
            forecaster.set_params(**params).fit(y, X, fh=range(1, task.horizon + 1))
            fitted_rows = len(past)
        else:
            forecaster.update(y, X, update_params=False)
        X = future[task.known] if task.known else None
        found = forecaster.predict_quantiles(X=X, alpha=DECILES.tolist()), forecaster.predict(X=X)
        deciles, point = (table.loc[future.index].to_numpy() for table in found)
        answer = deciles, point[:, 0]


def as_series(rows, columns, freq):
    from darts import TimeSeries

    numbers = pd.get_dummies(rows.set_index(["id", "time"])[columns], dtype=float).astype(float)
    parts = numbers.groupby(level="id", sort=False)
    return [TimeSeries.from_dataframe(part.droplevel("id"), freq=freq) for _, part in parts]


def darts_inputs(task, past, future):
    inputs = {"series": as_series(past, ["y"], task.freq)}
    if task.known:
        inputs["future_covariates"] = as_series(pd.concat([past, future]), task.known, task.freq)
    if task.past_covariates:
        inputs["past_covariates"] = as_series(past, task.past_covariates, task.freq)
    return inputs


def with_darts(model, task, params):
    """Like `with_sktime`. The context is one that a user might choose, and the point the median."""
    from darts.utils.likelihood_models import QuantileRegression

    import tsformer_plugins.darts

    make = getattr(tsformer_plugins.darts, f"{model}Model")
    answer, fitted_rows = None, 0
    while True:
        past, future = yield answer
        inputs = darts_inputs(task, past, future)
        if len(past) > REFIT * fitted_rows:
            length = int(past["id"].value_counts().median())
            wanted = max(4 * task.horizon, 4 * task.season, length // 12)
            own = {"likelihood": QuantileRegression(DECILES.tolist()), "random_state": 0} | params
            estimator = make(max(min(wanted, length // 2, 1024), 2), task.horizon, **own)
            estimator.fit(**inputs, verbose=False)
            fitted_rows = len(past)
        forecasts = estimator.predict(task.horizon, **inputs, predict_likelihood_parameters=True)
        deciles = np.concatenate([forecast.values() for forecast in forecasts])
        answer = deciles, deciles[:, 4]


def score(task, forecaster):
    """The task's scores, and the CPU time of all fits and forecasts."""
    next(forecaster)
    errors, seconds = [], 0.0
    for past, future in task.cutoffs():
        hidden = future.assign(**dict.fromkeys(["y", *task.past_covariates], np.nan))
        start = time.process_time()
        answer = forecaster.send((past, hidden))
        seconds += time.process_time() - start
        errors.append(task.errors(past, future, *answer))
    return task.scores(errors) | {"cpu_s": seconds, "covariates": bool(task.known)}


def score_all(all_tasks, model, params=None, via=with_sktime):
    with warnings.catch_warnings(action="ignore"):
        scores = {task.name: score(task, via(model, task, params or {})) for task in all_tasks}
    return pd.DataFrame.from_dict(scores, orient="index")


def summary(table, baseline):
    """Geometric means of the scores over the `baseline`'s, on the tasks that it has."""
    logs = np.log(table[["mase", "wql"]] / baseline[["mase", "wql"]]).dropna()
    with_covariates = logs["wql"][table["covariates"].reindex(logs.index)]
    return np.exp(logs.mean()).to_dict() | {
        "wql, covariates": np.exp(with_covariates.mean()),
        "coverage miss": (table["cover80"] - 80).abs().median(),
        "cpu_s": table["cpu_s"].sum(),
    }


def assignments(texts):
    return {name: ast.literal_eval(value) for name, value in (text.split("=") for text in texts)}


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument("model", choices=MODELS)
    result.add_argument("--folder", type=Path, required=True, help="see benchmarks/tasks.py")
    result.add_argument("--tasks", nargs="+", default=["*"], help="names or patterns")
    result.add_argument("--skip", nargs="+", default=[], help="names")
    result.add_argument("--set", nargs="+", default=[], metavar="PARAMETER=VALUE")
    return result


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--darts", action="store_true", help="through darts, not sktime")
    arguments.add_argument("--csv", type=Path, help="also write each task's scores here")
    args = arguments.parse_args()
    via = with_darts if args.darts else with_sktime
    chosen = tasks.load(args.folder, args.tasks, args.skip)
    table = score_all(chosen, args.model, assignments(args.set), via)
    peers = dict(list(pd.read_csv(args.folder / "peers.csv", index_col="task").groupby("peer")))
    for peer, scores in peers.items():
        table[f"wql/{peer}"] = table["wql"] / scores["wql"]
    if args.csv:
        table.to_csv(args.csv)
    print(table.round(3).to_string(), end="\n\n")
    print(
        pd.DataFrame({f"over {k}": summary(table, v) for k, v in peers.items()})
        .T.round(3)
        .to_string()
    )


if __name__ == "__main__":
    main()
