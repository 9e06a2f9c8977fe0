"""Brings what earlier versions saved to the current format, which alone the rest can read."""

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
    task = packed["spec"]["task"]
    task = task | {"clock": clock_from_1(task["clock"])}
    return {
        "spec": packed["spec"] | {"format": 2, "task": task},
        "columns": {new: names.get(old, ()) for new, old in kinds.items()},
        "calibration": calibration,
        "record": record,
        "weights": {
            name.replace("embedding.context.", "embedding.conditions."): weights
            for name, weights in packed["weights"].items()
        },
    }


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
