"""How the cost of a short fit grows with covariates, and what doing without oneDNN costs."""

import argparse

import numpy as np
import pandas as pd
import torch

import tsformer_plugins.sktime

from .measure import noisy_wave, side_by_side
from .suite import MODELS

HOURS = pd.date_range("2024", periods=3000, freq="h")


def fit(model, n_known=0, n_past=0, n_targets=1, **params):
    y = pd.DataFrame(noisy_wave(n_targets, len(HOURS)).T, HOURS)
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(len(HOURS), n_known + n_past)), HOURS)
    make = getattr(tsformer_plugins.sktime, f"{model}Forecaster")
    forecaster = make(past_covariates=list(range(n_past)), random_state=0, verbose=False, **params)
    return lambda: forecaster.fit(y, X if X.shape[1] else None, fh=range(1, 25))


def without_onednn(call):
    def limited():
        with torch.backends.mkldnn.flags(enabled=False):
            call()

    return limited


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    for model in parser.parse_args().models:
        short = {"max_steps": 10}
        pairs = {
            "100 known over 10": (fit(model, 100, **short), fit(model, 10, **short)),
            "10 past over none": (fit(model, 0, 10, **short), fit(model, **short)),
            "300 columns, one past over none": (
                fit(model, 0, 1, 300, **short),
                fit(model, 0, 0, 300, **short),
            ),
            "a default fit without oneDNN over with it": (without_onednn(fit(model)), fit(model)),
        }
        for name, calls in pairs.items():
            first, second = side_by_side(*calls, budget=0, warm_up=1, rounds=3)
            print(
                f"{model}, {name}: {first:.2f} s / {second:.2f} s = {first / second:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
