"""A folder of forecasting tasks, and their scores.

The folder has `tasks.json`, with each task's protocol; `data/NAME.parquet`, with the columns id,
time, y and any covariates; and `peers.csv`, with published scores.
"""

import json
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

DECILES = np.linspace(0.1, 0.9, 9).round(1)


@dataclass
class Task:
    name: str
    freq: str
    horizon: int
    season: int
    n_windows: int
    window_step: int
    known_covariates: list
    past_covariates: list
    static_covariates: list
    metric_group_column: str | None
    published_as: dict | None
    rows: pd.DataFrame

    @property
    def known(self):
        return self.known_covariates + self.static_covariates

    @cached_property
    def age(self):
        """How many rows of its series follow each row."""
        return self.rows.groupby("id", sort=False).cumcount(ascending=False)

    def cutoffs(self):
        """The rows before each cutoff and those to forecast, of series with an observation."""
        for last in self.window_step * np.arange(self.n_windows)[::-1]:
            before = self.age >= last + self.horizon
            started = (before & self.rows["y"].notna()).groupby(self.rows["id"]).transform("any")
            yield self.rows[started & before], self.rows[started & ~before & (self.age >= last)]

    def earlier(self):
        """The same task on what precedes its test period, for choosing defaults."""
        rows, _ = next(self.cutoffs())
        fitting = int(rows["id"].value_counts().median()) // (3 * self.window_step)
        return replace(self, rows=rows, n_windows=int(np.clip(fitting, 1, self.n_windows)))

    @property
    def pools_by_cutoff(self):
        """fev-bench averages over cutoffs and groups; the other publishers pool all errors."""
        return self.published_as is None or self.published_as["benchmark"] == "fev_bench"

    def errors(self, past, future, deciles, point):
        """A row for each observed value of `future`, given deciles [row, 9] and point [row]."""
        history, truth = past.groupby("id")["y"], future["y"].to_numpy()
        unit = history.diff(self.season).abs().groupby(past["id"]).mean()
        if not self.pools_by_cutoff:
            steps = history.diff().abs().groupby(past["id"]).mean()
            unit = unit.mask(history.size() <= self.season, steps)
        above = truth[:, None] - deciles
        grouped = self.pools_by_cutoff and self.metric_group_column
        never_negative = future["id"].map(history.min() >= 0).to_numpy(bool)
        table = {
            "group": future[self.metric_group_column].to_numpy() if grouped else "all",
            "scaled": np.abs(above[:, 4]) / future["id"].map(unit.mask(unit <= 0)).to_numpy(float),
            "pinball": 2 * (above * (DECILES - (above < 0))).mean(1),
            "size": np.abs(truth),
            "inside": (above[:, 0] >= 0) & (above[:, -1] <= 0),
            "negative": never_negative & ((point < 0) | (deciles[:, 0] < 0)),
            "excess": point - truth,
        }
        return pd.DataFrame(table)[~np.isnan(truth)]

    def scores(self, errors):
        """From the `errors` of each cutoff."""
        errors = pd.concat(dict(enumerate(errors)), names=["cutoff", "row"]).reset_index()
        pools = errors.groupby(["cutoff", "group"] if self.pools_by_cutoff else "group")
        sizes = np.maximum(pools["size"].sum(), pools.size() * self.pools_by_cutoff)
        return {
            "mase": pools["scaled"].mean().mean(),
            "wql": (pools["pinball"].sum() / sizes).mean(),
            "cover80": 100 * errors["inside"].mean(),
            "negative": 100 * errors["negative"].mean(),
            "bias": 100 * errors["excess"].sum() / errors["size"].sum(),
        }


def load(folder, patterns=("*",), skipped=()):
    wanted = {field.name for field in fields(Task)}
    for protocol in json.loads((Path(folder) / "tasks.json").read_text()):
        name = protocol["name"]
        if any(fnmatch(name, pattern) for pattern in patterns) and name not in skipped:
            rows = pd.read_parquet(Path(folder) / "data" / f"{name}.parquet").astype({"y": float})
            yield Task(**{k: v for k, v in protocol.items() if k in wanted}, rows=rows)
