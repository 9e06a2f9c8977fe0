"""darts' conventions for an ONNX file."""

import json
from dataclasses import asdict
from typing import Any

from darts.models.forecasting.torch_forecasting_model import MixedCovariatesTorchModel
from darts.utils.onnx.inference import ONNX_SPEC_METADATA_KEY, OnnxModelSpec

from .._core.serving.graph import Graph
from .._core.serving.methods import Serving
from .._core.serving.timetable import Timeline


class DartsServing(Serving, MixedCovariatesTorchModel):
    """Takes darts' default path, and lets its `prepare_onnx_inputs` cut all inputs but `cutoff`."""

    def to_onnx(self, path: Any = None, **options: Any) -> None:
        super().to_onnx(self._default_save_path() + ".onnx" if path is None else path, **options)

    to_onnx.__doc__ = Serving.to_onnx.__doc__

    def _timeline(self) -> Timeline:
        if getattr(frequency := getattr(self.training_series, "freq", None), "holidays", None):
            raise ValueError(
                f"The frequency {frequency} skips holidays, which an exported file cannot. "
                "Fit on a frequency without them, with NaN on those days."
            )
        return Timeline()

    def _onnx_metadata(self, graph: Graph) -> dict[str, str]:
        inputs = list(graph.inputs())
        spec = OnnxModelSpec(
            input_chunk_length=graph.task.context_length,
            output_chunk_length=graph.task.horizon,
            output_chunk_shift=graph.task.shift,
            uses_past_covariates="past_covariates" in inputs,
            uses_future_covariates="future_covariates" in inputs,
            uses_static_covariates="static_covariates" in inputs,
            likelihood_parameter_names=None,  # `prediction` is the point, whatever the likelihood
            feature_input_names=[name for name in inputs if name != "cutoff"],
            input_names=inputs,
            output_names=list(graph.outputs()),
        )
        return {ONNX_SPEC_METADATA_KEY: json.dumps(asdict(spec))}
