"""Brings what earlier versions saved to the current format, which alone the rest can read."""

from typing import Any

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
    return {
        "spec": packed["spec"] | {"format": 2},
        "columns": {new: names.get(old, ()) for new, old in kinds.items()},
        "calibration": calibration,
        "record": record,
        "weights": {
            name.replace("embedding.context.", "embedding.conditions."): weights
            for name, weights in packed["weights"].items()
        },
    }


def forecaster(state: Packed) -> Packed:
    """Upgrade an sktime forecaster's attributes. Format 1 kept columns beside the model."""
    state = dict(state)
    if state["_format"] == 1:
        if "_history" in state:
            state["_model"] = model(state["_model"]) | {"columns": state["_history"]["columns"]}
        if pretrained := state.get("pretrained_"):
            state["pretrained_"] = model(pretrained["model"]) | {"columns": pretrained["columns"]}
    return state
