"""Brings what format 1 saved to the current format, which alone the rest can read."""

from typing import Any

import numpy as np

Packed = dict[str, Any]


def model(packed: Packed) -> Packed:
    """Upgrade a packed model, whose weights may be arrays or tensors."""
    if packed["spec"]["format"] == 1:
        packed = model_from_1(packed)
    return packed


def model_from_1(packed: Packed) -> Packed:
    """Format 1 had one untyped report, in which darts alone kept names, and sktime alone a
    calibration."""
    record = dict(packed["report"])
    names, calibration = record.pop("names", {}), record.pop("calibration", {})
    kinds = {
        "targets": "series",
        "past": "past_covariates",
        "future": "future_covariates",
        "static": "static_covariates",
    }
    spec, task = packed["spec"], dict(packed["spec"]["task"])
    season, n_outputs = task.pop("season"), task.pop("n_outputs")
    task |= {
        "clock": clock_from_1(task["clock"]),
        "seasons": (season,) * (season > 1),
        "point": "median",
    }
    return {
        "spec": spec
        | {
            "format": 2,
            "settings": spec["settings"] | {"pretrained": False, "nonnegative": False},
            "task": task,
            "ridge": True,
            "n_outputs": n_outputs,
            "ridge_error": record.pop("ridge_error", 0.7),
        },
        "columns": {new: names.get(old, ()) for new, old in kinds.items()},
        "calibration": calibration and calibration_from_1(calibration, task["horizon"]),
        "record": record,
        "weights": {
            name.replace("embedding.context.", "embedding.conditions.").replace(
                "network.readout", "readout"
            ): weights
            for name, weights in packed["weights"].items()
        },
    }


def calibration_from_1(calibration: Packed, horizon: int) -> Packed:
    """Widths ended with the last step measured, and then grew as they had over their last half."""
    widths, growth = [], []
    for measured in map(np.array, calibration["widths"]):
        n, half = len(measured), max(len(measured) // 2, 1)
        power = np.log(measured[-1] / measured[half - 1]) / np.log(n / half) if n > 1 else 0.5
        growth.append(float(np.clip(power, 0.5, 1)))
        later = measured[-1] * (np.arange(n + 1, horizon + 1) / n) ** growth[-1]
        widths.append(np.r_[measured, later].tolist())
    return {"widths": widths, "growth": growth, "tails": calibration["degrees_of_freedom"]}


def clock_from_1(clock: Packed | None) -> Packed | None:
    """Business days were a unit of their own."""
    if clock and clock["unit"] == "business day":
        return clock | {"unit": "day", "sessions": ((0, 2), (4, 7))}
    return clock


def history_from_1(history: Packed) -> Packed:
    """Categories were kept one-hot."""
    columns, (series, ticks, values) = history["columns"], history["covariates"]
    names, row = [*columns["past"], *columns["future"]], 0
    codes = np.empty((len(names), len(ticks)))
    for i, name in enumerate(names):
        width = len(columns["categories"].get(name, [name]))
        codes[i] = np.arange(1, width + 1) @ values[row : row + width]
        row += width
    return history | {"clock": clock_from_1(history["clock"]), "covariates": (series, ticks, codes)}


def forecaster(state: Packed) -> Packed:
    """Upgrade an sktime forecaster's attributes. Format 1 kept columns beside the model."""
    state = dict(state)
    if state["_format"] == 1:
        if "_history" in state:
            state["_model"] = model(state["_model"]) | {"columns": state["_history"]["columns"]}
            state["_history"] = history_from_1(state["_history"])
        if pretrained := state.get("pretrained_"):
            state["pretrained_"] = model(pretrained["model"]) | {"columns": pretrained["columns"]}
    return state
