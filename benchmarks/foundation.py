"""CPU time and accuracy beside Chronos-2, which darts downloads from huggingface.co."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from . import suite, tasks
from .tasks import DECILES


def with_chronos(_model, task, _params):
    """Like `suite.with_darts`, with up to 1,024 steps of context as ours have."""
    from darts.models import Chronos2Model
    from darts.utils.likelihood_models import QuantileRegression

    quiet = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False}
    answer = estimator = None
    while True:
        past, future = yield answer
        inputs = suite.darts_inputs(task, past, future)
        inputs = {
            name: [part.astype(np.float32) for part in parts] for name, parts in inputs.items()
        }
        if estimator is None:
            context = min(min(map(len, inputs["series"])) - task.horizon, 1024)
            likelihood = QuantileRegression(DECILES.tolist())
            estimator = Chronos2Model(
                context, task.horizon, likelihood=likelihood, pl_trainer_kwargs=quiet
            )
            estimator.fit(**inputs)
        forecasts = estimator.predict(task.horizon, **inputs, predict_likelihood_parameters=True)
        deciles = np.concatenate([forecast.values() for forecast in forecasts])
        answer = deciles, deciles[:, 4]


def plot(table, path):
    from matplotlib import pyplot

    by_task = table.groupby(level="task", sort=False)
    figure, axes = pyplot.subplots(
        1, len(by_task), figsize=(10, 3), layout="constrained", squeeze=False
    )
    for ax, (task, rows) in zip(axes[0], by_task, strict=True):
        for name, runs in rows.groupby(level="model", sort=False):
            ax.plot(runs["cpu_s"], runs["wql"], marker="o", label=name)
        ax.set(title=task, xscale="log", xlabel="CPU seconds")
        ax.spines[["top", "right"]].set_visible(False)
    axes[0, 0].set_ylabel("Weighted quantile loss")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="see benchmarks/tasks.py")
    parser.add_argument("--tasks", nargs="+", default=["epf_np", "nn5_daily", "m4_hourly"])
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    chosen = list(tasks.load(args.folder, args.tasks))
    # Neither side is charged for its imports.
    import darts.models  # noqa: F401

    import tsformer_plugins.sktime  # noqa: F401

    runs = {("Chronos-2", "untrained"): suite.score_all(chosen, None, via=with_chronos)}
    for model in suite.MODELS:
        runs[model, "untrained"] = suite.score_all(chosen, model, {"max_steps": 0})
        runs[model, "tuned"] = suite.score_all(chosen, model)
    table = pd.concat(runs, names=["model", "fit", "task"])[["mase", "wql", "cpu_s"]]
    table["times faster"] = (
        runs["Chronos-2", "untrained"]["cpu_s"].rename_axis("task") / table["cpu_s"]
    )
    print(table.round(4).to_string())
    if args.plot:
        plot(table, args.plot)


if __name__ == "__main__":
    main()
