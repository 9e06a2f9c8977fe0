"""The method for exporting a fitted model, which all estimators share."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._extras import require
from ..model.distribution import LEVELS
from ..model.whole import ForecastModel, Model
from .graph import Graph
from .metadata import describe
from .timetable import Timeline, stamps_for


class Serving:
    """The export that all six estimators have, once fitted."""

    def _fitted_model(self) -> Model:
        raise NotImplementedError

    def _timeline(self) -> Timeline:
        return Timeline()

    def _onnx_metadata(self, graph: Graph) -> dict[str, str]:
        """What the framework's own tools look for in a file."""
        return {}

    def to_onnx(
        self,
        path: str | os.PathLike,
        *,
        quantiles: Sequence[float] = LEVELS,
        cutoffs: tuple[Any, Any] = (None, None),
    ) -> None:
        """Write the model to an ONNX file, which forecasts one horizon from raw values.

        The file maps `past_target` [batch, time, target], any covariates and `cutoff` [batch] to
        `prediction` [batch, horizon, target, 1] and `quantiles` [batch, horizon, target, level].
        Its metadata name the columns, the categories and the unit of time.

        Parameters
        ----------
        path : str or path
        quantiles : sequence of float, optional
            The levels of the `quantiles` output. By default 15, from 0.01 to 0.99.
        cutoffs : pair of time stamps, optional
            The first and the last cutoff that the file's calendar serves. Either may be None:
            the start of the data, and ten years or 524,288 steps after their end, if that is less.
        """
        require("onnx", "onnx", "onnxruntime")
        from .export import export

        model, levels = self._fitted_model(), checked_levels(quantiles)
        if not isinstance(model, ForecastModel):
            raise ValueError(
                "This model was saved in format 1, which cannot be exported. Fit a new one."
            )
        if not (folder := Path(path).parent).is_dir():
            raise FileNotFoundError(f"There is no folder {str(folder)!r}. Create it first.")
        timeline = self._timeline()
        graph = Graph(model, stamps_for(model.spec.task, timeline, cutoffs), levels)
        export(graph, describe(graph, timeline) | self._onnx_metadata(graph), Path(path))


def checked_levels(quantiles: Sequence[float]) -> np.ndarray:
    levels = np.atleast_1d(quantiles)
    numbers = levels.ndim == 1 and levels.size and levels.dtype.kind == "f"
    if not numbers or not ((levels > 0) & (levels < 1)).all():
        raise ValueError(
            f"quantiles={quantiles!r} is not valid. Give levels between 0 and 1, as in (0.1, 0.9)."
        )
    return levels.astype(np.float64)
