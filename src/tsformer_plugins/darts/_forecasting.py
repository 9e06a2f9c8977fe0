"""darts' `predict` and `historical_forecasts`, on the core's windows."""

from functools import cache
from typing import Any

import numpy as np
from darts import TimeSeries
from darts.models.forecasting.torch_forecasting_model import MixedCovariatesTorchModel
from darts.utils.data import SequentialTorchInferenceDataset
from darts.utils.utils import generate_index

from .._core.limits import check_forecast_size
from .._core.rollout import windows_per_batch
from ._queries import Queries, can_gather, check_covariate_order, collate
from ._trainer import no_banner, on_one_device


class Forecasting(MixedCovariatesTorchModel):
    """Sizes the batches, and has them gathered whole where it can."""

    def _setup_for_predict_from_dataset(self, n: int, **kwargs: Any) -> dict[str, Any]:
        check_forecast_size(n, kwargs.get("num_samples", 1))
        return super()._setup_for_predict_from_dataset(n, **kwargs)

    def _build_inference_dataset(self, n: int, **inputs: Any) -> SequentialTorchInferenceDataset:
        return SequentialTorchInferenceDataset(
            n=n,
            input_chunk_length=(1, self.input_chunk_length),
            output_chunk_length=self.output_chunk_length,
            output_chunk_shift=self.output_chunk_shift,
            use_static_covariates=self.uses_static_covariates,
            **inputs,
        )

    def _setup_for_predict(self, **kwargs: Any) -> dict[str, Any]:
        if (
            self.model_created
            and not kwargs.get("batch_size")
            and not self.model_params.get("batch_size")
        ):
            core = self.model.core
            size = windows_per_batch(core.spec, self.model.n_targets, core.device)
            kwargs["batch_size"] = 2 * size  # Lightning adds its own cost to each batch
        kwargs["dataloader_kwargs"] = {"pin_memory": False} | (
            kwargs.get("dataloader_kwargs") or {}
        )
        if kwargs.get("trainer") is None and (single := on_one_device(self.trainer_params)):
            kwargs["trainer"] = self._init_trainer(single)
        params = super()._setup_for_predict(**kwargs)
        data, core = params["datamodule"], self.model.core
        per_target = self.model.pred_num_samples
        if self.likelihood and self.model.predict_likelihood_parameters:
            per_target *= self.likelihood.num_parameters
        n_columns = len(data.predict_dataset) * self.model.n_targets * per_target
        check_forecast_size(kwargs["n"], n_columns)
        collates = "collate_fn" in kwargs["dataloader_kwargs"]
        if can_gather(data.predict_dataset, core.spec.task) and not collates:
            data.predict_dataset = Queries(data.predict_dataset, core, kwargs["n"])
            data.dataloader_kwargs["collate_fn"] = collate
        else:
            check_covariate_order(data.predict_dataset, core.columns)
        return params

    def _predict(self, values_only: bool = False, **kwargs: Any) -> Any:
        """darts would make each forecast's time index anew, which costs more than the network."""
        left_to_darts = values_only or kwargs.get("predict_likelihood_parameters")
        with no_banner():
            found = super()._predict(values_only=values_only or not left_to_darts, **kwargs)
        return found if left_to_darts else as_series(*found)


def as_series(forecasts: np.ndarray, schemas: list[dict], starts: list) -> list[TimeSeries]:
    """`forecasts` are [series, step, component, sample]."""

    @cache
    def times(start: Any, unit: str | None, frequency: Any, name: str) -> Any:
        """`unit` tells apart starts that are equal."""
        return generate_index(start, length=forecasts.shape[1], freq=frequency, name=name)

    return [
        TimeSeries(
            times(
                start, getattr(start, "unit", None), schema["time_freq"], schema["time_name"]
            ).view(),
            values,
            components=schema["columns"],
            static_covariates=schema["static_covariates"],
            hierarchy=schema["hierarchy"],
            metadata=schema["metadata"],
            copy=False,
        )
        for values, schema, start in zip(forecasts, schemas, starts, strict=True)
    ]
