"""Informer and Pyraformer at their papers' set-ups on ETTh1, with every addition switched off."""

import argparse

import numpy as np

from . import accuracy, datasets

PAPER = {
    "d_model": 512,
    "dropout": 0.05,
    "patch_length": 1,
    "channels": "mixed",
    "scaling": "global",
    "linear_path": False,
    "nonnegative": False,
    "recipe": "paper",
    "loss": "mse",
    "learning_rate": 1e-4,
    "batch_size": 32,
    "precision": "float32",
    "max_steps": 6 * 265,  # six passes
    # The papers train on 8,640 rows and stop early on the next 2,880.
    "validation_fraction": 0.25,
}
# The context, the horizon, the paper's MSE, and the model's own parameters.
SET_UPS = {
    "Informer": (48, 24, 0.577, {"n_heads": 8, "d_ff": 2048, "factor": 3, "label_length": 48}),
    "Pyraformer": (
        168,
        168,
        0.808,
        {"n_heads": 6, "d_head": 128, "d_ff": 512, "n_layers": 4, "n_children": 4},
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="folder with ETTh1.csv")
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    for model, (context, horizon, published, own) in SET_UPS.items():
        case = datasets.etth1(args.data, horizon, context)
        case.n_train = case.first_test
        days = case.windows(case.first_test - 48, 48).reshape(-1, 2, 24, case.frame.shape[1])
        simple = {
            "last value": case.repeat_last(1),
            "last day": case.repeat_last(24),
            "mean of the last two days": days.mean(1)[:, np.arange(horizon) % 24],
        }
        print(
            f"Horizon {horizon}:", ", ".join(f"{k} {case.score(v):.3f}" for k, v in simple.items())
        )
        for seed in range(args.seeds):
            fitted = accuracy.fit_sktime(model, case, random_state=seed, **PAPER | own)
            error = case.score(accuracy.sktime_forecasts(fitted, case))
            print(f"{model}, seed {seed}: MSE {error:.3f}, published {published}", flush=True)


if __name__ == "__main__":
    main()
