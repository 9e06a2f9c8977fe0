"""What an exported file says about itself."""

import json
from typing import Any

import numpy as np

from .graph import Graph, OneHot
from .timetable import Timeline


def describe(graph: Graph, timeline: Timeline) -> dict[str, str]:
    """Each value is JSON. A label that JSON lacks, such as a date, becomes its text."""
    task, inputs = graph.task, graph.inputs()
    targets = list(graph.model.columns.targets or range(task.n_targets))
    parts: dict[str, OneHot] = {
        "past_covariates": graph.past,
        "historic_future_covariates": graph.future,
        "future_covariates": graph.future,
        "static_covariates": graph.static,
    }
    described: dict[str, Any] = {
        "network": graph.model.spec.network,
        "context_length": task.context_length,
        "horizon": task.horizon,
        "shift": task.shift,
        "columns": {"past_target": targets} | {k: p.names for k, p in parts.items() if k in inputs},
        "categories": {str(k): v for part in parts.values() for k, v in part.categories.items()},
        "point": task.point,
        "quantiles": graph.levels.tolist(),
        "time": describe_time(graph, timeline),
    }
    return {key: json.dumps(value, default=plain) for key, value in described.items()}


def describe_time(graph: Graph, timeline: Timeline) -> dict[str, Any] | None:
    if graph.time is None or graph.task.clock is None:
        return None
    since = "microseconds since 1970" + (", in UTC" if timeline.zone else "")
    return {
        "unit": "integer index" if graph.task.clock.unit == "integer" else since,
        "zone": timeline.zone and str(timeline.zone),
        "steps": str(graph.task.clock),
        "first_cutoff": graph.time.first,
        "last_cutoff": graph.time.last,
    }


def plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else str(label)
